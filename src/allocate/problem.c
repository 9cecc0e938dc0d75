/* What can be said of a problem without solving it. */
#include <math.h>
#include <string.h>

#include "allocate/allocate.h"
#include "util/error.h"

static const char *const NAMES[ALLOCATE_N_POLICIES + 1] = {
    [ALLOCATE_OEF_COOP] = "oef-coop", [ALLOCATE_OEF_NONCOOP] = "oef-noncoop",
    [ALLOCATE_MIXTRAN] = "mixtran",   [ALLOCATE_MARKET] = "market",
    [ALLOCATE_MAX_MIN] = "max-min",   [ALLOCATE_EQUAL] = "equal",
};

const char *allocate_policy_name(AllocatePolicy policy)
{
    return policy == ALLOCATE_TRADING ? "trading" : NAMES[policy];
}

bool allocate_policy_parse(const char *name, AllocatePolicy *policy, GError **error)
{
    for (AllocatePolicy each = 0; each < ALLOCATE_N_POLICIES; each++) {
        if (g_ascii_strcasecmp(name, NAMES[each]) == 0) {
            *policy = each;
            return true;
        }
    }

    g_autofree char *names = g_strjoinv(", ", (char **)NAMES);
    return fail(error, ERROR_USAGE, "'%s' is not a policy; the policies are %s", name, names);
}

void allocate_speedups(const AllocateProblem *problem, unsigned row, double *speedups)
{
    const double *speeds = problem->speeds + row * problem->n_types;
    double slowest = INFINITY;

    for (unsigned j = 0; j < problem->n_types; j++) {
        if (speeds[j] > 0 && problem->gpus[j] > 0)
            slowest = MIN(slowest, speeds[j]);
    }
    for (unsigned j = 0; j < problem->n_types; j++)
        speedups[j] = problem->gpus[j] > 0 ? speeds[j] / slowest : 0;
}

void allocation_free(Allocation *allocation)
{
    g_free(allocation->gpus);
    g_free(allocation->throughputs);
    g_free(allocation);
}
