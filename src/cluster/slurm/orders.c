#include "cluster/slurm/orders.h"

#include <stdio.h>

#include "cluster/slurm/commands.h"
#include "util/error.h"
#include "util/text.h"

#define JOBS_PER_CALL 500

struct Orders {
    GHashTable *jobs[N_ORDER_KINDS]; /* from a detail to an array of ids */
};

Orders *orders_new(void)
{
    Orders *orders = g_new(Orders, 1);

    for (int kind = 0; kind < N_ORDER_KINDS; kind++)
        orders->jobs[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                   (GDestroyNotify)g_ptr_array_unref);
    return orders;
}

void orders_free(Orders *orders)
{
    for (int kind = 0; kind < N_ORDER_KINDS; kind++)
        g_hash_table_unref(orders->jobs[kind]);
    g_free(orders);
}

void orders_add(Orders *orders, OrderKind kind, const char *detail, const char *job)
{
    GPtrArray *jobs = g_hash_table_lookup(orders->jobs[kind], detail);

    if (!jobs) {
        jobs = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(orders->jobs[kind], g_strdup(detail), jobs);
    }
    g_ptr_array_add(jobs, g_strdup(job));
}

static bool give(OrderKind kind, const char *detail, const char *ids, bool only_prints)
{
    g_autofree char *jobs = g_strconcat("JobId=", ids, NULL);
    g_autofree char *setting =
        g_strconcat(kind == ORDER_SIGNAL ? "--signal=" : "Features=", detail, NULL);
    const char *const commands[N_ORDER_KINDS][5] = {
        [ORDER_HOLD] = {"scontrol", "hold", ids},
        [ORDER_SIGNAL] = {"scancel", "--full", setting, ids},
        [ORDER_REQUEUE] = {"scontrol", "requeuehold", ids},
        [ORDER_FEATURES] = {"scontrol", "update", jobs, setting},
        [ORDER_START_NOW] = {"scontrol", "update", jobs, "StartTime=now"},
        [ORDER_RELEASE] = {"scontrol", "release", ids},
    };
    g_autoptr(GError) error = NULL;

    if (only_prints) {
        g_autofree char *line = g_strjoinv(" ", (char **)commands[kind]), *safe = text_safe(line);

        puts(safe);
        return true;
    }
    g_free(slurm_run(commands[kind], &error));
    if (error)
        say("%s", error->message);
    return !error;
}

static bool give_in_batches(OrderKind kind, const char *detail, const GPtrArray *jobs,
                            bool only_prints)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    bool has_worked = true;

    for (unsigned i = 1; i <= jobs->len; i++) {
        g_string_append_printf(ids, "%s%s", ids->len ? "," : "", (char *)jobs->pdata[i - 1]);
        if (i % JOBS_PER_CALL == 0 || i == jobs->len) {
            has_worked &= give(kind, detail, ids->str, only_prints);
            g_string_truncate(ids, 0);
        }
    }
    return has_worked;
}

bool orders_give(const Orders *orders, bool only_prints)
{
    bool has_worked = true;

    for (OrderKind kind = 0; kind < N_ORDER_KINDS; kind++) {
        GHashTableIter each;
        void *detail, *jobs;

        g_hash_table_iter_init(&each, orders->jobs[kind]);
        while (g_hash_table_iter_next(&each, &detail, &jobs))
            has_worked &= give_in_batches(kind, detail, jobs, only_prints);
    }
    return has_worked;
}
