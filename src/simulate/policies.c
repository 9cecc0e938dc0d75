/* The table of policies, and the names of features. */
#include "simulate/policies.h"

#include "simulate/scheduler.h"
#include "util/error.h"

#define MAX_REAL_GPUS 8192

static const struct {
    const char *name;
    const char *summary;
    const Scheduler *scheduler;
} POLICIES[N_POLICIES] = {
    [POLICY_FAIRSLICE] = {"fairslice", "what the daemon runs by default", &REAL_SCHEDULER_8192},
    [POLICY_FIFO] = {"fifo", "whole GPUs, strict order, the fastest free type", &FIFO_SCHEDULER},
    [POLICY_SJF] = {"sjf", "whole GPUs, the shortest job that fits first", &SJF_SCHEDULER},
    [POLICY_EASY] = {"easy", "fifo with backfilling by users' estimates", &FIFO_SCHEDULER},
    [POLICY_STATIC] = {"static", "shared, placed once on the least loaded GPU", &STATIC_SCHEDULER},
    [POLICY_GAVEL] = {"gavel", "max-min fairness between jobs, in rounds", &GAVEL_SCHEDULER},
    [POLICY_MIXTRAN] = {"mixtran", "users' tickets, allocated and traded, in rounds",
                        &TENANTS_SCHEDULER},
    [POLICY_OEF_COOP] = {"oef-coop", "envy-free shares for users, in rounds", &TENANTS_SCHEDULER},
    [POLICY_OEF_NONCOOP] = {"oef-noncoop", "equal throughput for users, in rounds",
                            &TENANTS_SCHEDULER},
    [POLICY_GAVEL_BLIND] = {"gavel-blind", "gavel, taking all types to be equally fast",
                            &GAVEL_SCHEDULER},
    [POLICY_GAVEL_FIFO] = {"gavel-fifo", "Gavel's own FIFO, in rounds", &GAVEL_SCHEDULER},
    [POLICY_TRADING] = {"trading", "equal shares for users, then trades, in rounds",
                        &TENANTS_SCHEDULER},
    [POLICY_EQUAL] = {"equal", "equal shares for users, blind to speeds, in rounds",
                      &TENANTS_SCHEDULER},
};

static const char *const FEATURES[] = {"sharing", "preemption", "chung", "gcfs",
                                       "dcuda",   "mixtran",    "oef",   NULL};

const char *policy_name(Policy policy)
{
    return POLICIES[policy].name;
}

const char *policy_summary(Policy policy)
{
    return POLICIES[policy].summary;
}

const char *policy_privilege(Policy policy)
{
    const Scheduler *scheduler = POLICIES[policy].scheduler;

    if (scheduler->is_told_lengths)
        return "knows true lengths and speeds";
    return scheduler->is_told_speeds && policy != POLICY_GAVEL_BLIND
               ? "knows speeds without sampling"
               : NULL;
}

/* Returns the index of @name in @names, or -1 with @error set. */
static int find_name(const char *const *names, const char *name, const char *what, GError **error)
{
    for (int i = 0; names[i]; i++) {
        if (g_ascii_strcasecmp(name, names[i]) == 0)
            return i;
    }

    g_autofree char *list = g_strjoinv(", ", (char **)names);
    error_set(error, ERROR_USAGE, "there is no %s '%s'; choose from %s", what, name, list);
    return -1;
}

bool policy_parse(const char *name, Policy *policy, GError **error)
{
    const char *names[N_POLICIES + 1] = {0};

    for (int i = 0; i < N_POLICIES; i++)
        names[i] = POLICIES[i].name;

    int found = find_name(names, name, "policy", error);
    if (found >= 0)
        *policy = (Policy)found;
    return found >= 0;
}

bool features_parse(const char *names, unsigned *features, GError **error)
{
    g_auto(GStrv) list = g_strsplit(names, ",", -1);

    for (char **name = list; *name; name++) {
        int found = find_name(FEATURES, g_strstrip(*name), "feature", error);

        if (found < 0)
            return false;
        *features |= 1u << found;
    }
    return true;
}

const char *feature_name(Feature feature)
{
    for (unsigned i = 0; FEATURES[i]; i++) {
        if (feature == 1u << i)
            return FEATURES[i];
    }
    return NULL;
}

const Scheduler *scheduler_find(Policy policy, unsigned n_gpus, GError **error)
{
    if (policy != POLICY_FAIRSLICE)
        return POLICIES[policy].scheduler;
    if (n_gpus > MAX_REAL_GPUS) {
        error_set(error, ERROR_USAGE, "the fairslice policy handles at most %d GPUs, not %u",
                  MAX_REAL_GPUS, n_gpus);
        return NULL;
    }
    if (n_gpus > 1024)
        return &REAL_SCHEDULER_8192;
    if (n_gpus > 128)
        return &REAL_SCHEDULER_1024;
    return n_gpus > 64 ? &REAL_SCHEDULER_128 : &REAL_SCHEDULER_64;
}
