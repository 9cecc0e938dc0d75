#include "cluster/slurm/control.h"

#include <signal.h>
#include <stdio.h>

#include "cluster/slurm/nodes.h"
#include "cluster/slurm/steering.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/text.h"

#define LONGEST_BACK_OFF_S 120.0
/* Beyond the grace period: Slurm's own KillWait, and then some. */
#define LET_GO_PATIENCE_S 120.0
#define LET_GO_REST_NS (500 * NS_PER_MS)

static volatile sig_atomic_t is_stopping;

static void on_stop_signal(int number)
{
    is_stopping = true;
}

static double wall_clock(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

static void print_shares(json_t *books)
{
    const char *tenant, *type;
    json_t *types, *entry;

    json_object_foreach (books, tenant, types) {
        g_autofree char *safe = text_safe(tenant);

        json_object_foreach (types, type, entry) {
            double owed = json_get_number(entry, "owed_gpus"),
                   held = json_get_number(entry, "held_gpus");

            if (owed > 0 || held > 0)
                printf("# %s is owed %.2f %s, and holds %.2f\n", safe, owed, type, held);
        }
    }
}

/* If Slurm cannot be read or the ledger written, nothing is done. */
static bool look(Steering *steering, bool is_dry_run, GError **error)
{
    g_autoptr(GHashTable) nodes = slurm_nodes(NULL, error);
    g_auto(SlurmQueue) queue = {0};
    g_autoptr(Orders) orders = orders_new();
    double now = wall_clock();

    if (!nodes || !slurm_queue_read(&queue, error))
        return false;
    steering->elapsed_s = steering->now > 0 ? CLAMP(now - steering->now, 0, steering->round_s) : 0;
    steering->now = now;
    if (!steering_decide(steering, nodes, &queue, orders, error))
        return false;
    if (is_dry_run)
        print_shares(fair_round_books(steering->round));
    else if (!ledger_save(steering->ledger, fair_round_books(steering->round), error))
        return false;
    orders_give(orders, is_dry_run);
    return true;
}

static bool let_go(Steering *steering, bool is_dry_run, GError **error)
{
    double deadline = wall_clock() + steering->grace_s + LET_GO_PATIENCE_S;

    for (;; clock_sleep_ns(LET_GO_REST_NS)) {
        g_auto(SlurmQueue) queue = {0};
        g_autoptr(Orders) orders = orders_new();

        steering->now = wall_clock();
        if (!slurm_queue_read(&queue, error))
            break;

        unsigned n_left = steering_let_go(steering, &queue, orders);
        orders_give(orders, is_dry_run);
        if (n_left == 0 || is_dry_run)
            return is_dry_run ||
                   ledger_save(steering->ledger, fair_round_books(steering->round), error);
        if (steering->now > deadline) {
            error_set(error, ERROR_FAILED, "Slurm did not give back %u of them", n_left);
            break;
        }
    }
    g_prefix_error(
        error, "jobs may still be held, so run 'fairslice slurm --release' once this is mended: ");
    return false;
}

static void serve(Steering *steering, double poll_s)
{
    double rest_s = poll_s;

    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_stop_signal}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_stop_signal}, NULL);
    say("steering the jobs whose comment has the word 'fairslice'");
    while (!is_stopping) {
        g_autoptr(GError) error = NULL;

        rest_s = look(steering, false, &error) ? poll_s
                                               : MIN(2 * rest_s, MAX(LONGEST_BACK_OFF_S, poll_s));
        if (error)
            say("%s; trying again in %.1f s", error->message, rest_s);
        for (int64_t until_ns = clock_now_ns() + (int64_t)(rest_s * NS_PER_S);
             !is_stopping && clock_now_ns() < until_ns;)
            clock_sleep_ns(50 * NS_PER_MS);
    }
    say("stopping, and releasing the jobs that it holds");
}

bool control_run(const ControlOptions *options, GError **error)
{
    const ShareOptions *shares = &options->shares;
    g_autoptr(Tenants) tenants = tenants_load(shares->tenants_path, error);
    g_auto(Ledger) ledger = {0};

    if (!tenants || !ledger_open(&ledger, options->state_dir, options->is_dry_run, error))
        return false;

    g_autoptr(FairRound) round =
        fair_round_new(shares->policy, shares->round_s, tenants, ledger.books);
    Steering steering = {round, &ledger, shares->round_s, options->grace_s, 0, 0};
    if (options->is_dry_run && !options->only_releases)
        return look(&steering, true, error);
    if (!options->only_releases)
        serve(&steering, options->poll_s);
    return let_go(&steering, options->is_dry_run, error);
}
