/* Rounds of users' shares of each type. A round in which nothing has changed keeps the last. */
#include <math.h>

#include "simulate/real/real.h"

static bool solve(Real *real, GError **error)
{
    size_t n_types = real->cluster->n_types, n_jobs = 0;
    g_autofree SharesUser *users = g_new(SharesUser, real->active->len);
    g_autofree SharesJob *jobs = g_new(SharesJob, real->residents.length);
    g_autofree double *speeds = g_new(double, n_types * real->residents.length);
    double gpus[CLUSTER_MAX_TYPES];

    for (unsigned type = 0; type < n_types; type++)
        gpus[type] = real->cluster->types[type].n_gpus;
    for (unsigned user = 0; user < real->active->len; user++)
        users[user] = (SharesUser){.weight = 1};
    for (const GList *link = real->residents.head; link; link = link->next, n_jobs++) {
        const Resident *resident = link->data;
        double *row = &speeds[n_jobs * n_types];

        samples_for_shares(resident->speeds, resident->job, (unsigned)n_types, row);
        jobs[n_jobs] = (SharesJob){member_of(real, resident)->number, resident->job->n_gpus, row,
                                   SHARES_NONE, false};
    }

    SharesInput input = {
        ALLOCATE_OEF_COOP,
        (unsigned)n_types,
        real->active->len,
        (unsigned)n_jobs,
        gpus,
        users,
        jobs,
    };
    g_autoptr(Shares) shares = shares_solve(&input, real->warm, error);
    if (!shares)
        return false;
    for (unsigned user = 0; user < real->active->len; user++) {
        Member *member = real->active->pdata[user];

        memcpy(member->owed, &shares->owed[user * n_types], n_types * sizeof(double));
    }
    return true;
}

static bool needs_shares(const Real *real)
{
    return real->cluster->n_types > 1 && real->active->len > 1 &&
           tuning_uses(&real->tuning, METHOD_SHARES);
}

double owed_due_s(const Real *real)
{
    return needs_shares(real) && real->shares_are_stale ? real->next_round_s : INFINITY;
}

bool owed_update(Real *real, GError **error)
{
    double now_s = world_now_s(real->world);

    real->has_shares &= needs_shares(real);
    if (now_s < owed_due_s(real))
        return true;
    real->shares_are_stale = false;
    real->has_shares = true;
    real->next_round_s = now_s + SHARES_ROUND_S;
    return solve(real, error);
}
