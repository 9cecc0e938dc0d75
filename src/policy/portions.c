#include "policy/portions.h"

#include "policy/division.h"
#include "policy/merit.h"

struct Portions {
    unsigned n_users;
    unsigned n_columns; /* one for each type, or one for all */
    double *lack;
};

static double *cell(const Portions *portions, unsigned user, unsigned kind)
{
    return &portions->lack[user * portions->n_columns + (portions->n_columns > 1 ? kind : 0)];
}

static void count_holders(Portions *portions, const Snapshot *snapshot)
{
    g_autofree bool *is_counted = g_new0(bool, snapshot->n_holders + 1);

    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        const Booking *booking = &snapshot->bookings[i];
        const Holder *holder = &snapshot->holders[booking->holder];
        const PlacementGpu *gpu = &snapshot->gpus[booking->gpu];

        if (!is_counted[booking->holder] && holder->transit != TRANSIT_OUT)
            portions_add(portions, holder->user, gpu->kind,
                         merit_gpus(holder->demand, &holder->profile, gpu));
        is_counted[booking->holder] = true;
    }
}

static void divide_by_weight(Portions *portions, const Snapshot *snapshot)
{
    g_autofree Stake *stakes = g_new0(Stake, snapshot->n_users + 1);
    g_autofree double *dues = g_new0(double, snapshot->n_users + 1);
    double gpus = 0;

    for (unsigned user = 0; user < snapshot->n_users; user++)
        stakes[user] =
            (Stake){user, snapshot->standings[user].weight, 1, -portions->lack[user], &dues[user]};
    for (size_t i = 0; snapshot->n_gpus > 0 && i < snapshot->n_waiters; i++) {
        const Waiter *waiter = &snapshot->waiters[i];

        stakes[waiter->user].want += merit_gpus(waiter->demand, &waiter->profile, snapshot->gpus);
    }
    for (unsigned user = 0; user < snapshot->n_users; user++)
        stakes[user].want = MIN(stakes[user].want, snapshot->quotas[user].max_gpus);
    for (unsigned i = 0; i < snapshot->n_gpus; i++)
        gpus += !snapshot->gpus[i].is_unavailable;
    division_share_out(stakes, snapshot->n_users, gpus);
    for (unsigned user = 0; user < snapshot->n_users; user++)
        portions->lack[user] += dues[user];
}

Portions *portions_new(const Snapshot *snapshot)
{
    bool has_shares = merit_follows_shares(snapshot);
    Portions *portions = g_new(Portions, 1);

    *portions = (Portions){snapshot->n_users, has_shares ? snapshot->n_kinds : 1, NULL};

    size_t n_cells = (size_t)portions->n_users * portions->n_columns;
    portions->lack = g_new0(double, n_cells + 1);
    count_holders(portions, snapshot);
    for (size_t i = 0; has_shares && i < n_cells; i++)
        portions->lack[i] += snapshot->owed[i];
    if (!has_shares)
        divide_by_weight(portions, snapshot);
    return portions;
}

void portions_free(Portions *portions)
{
    g_free(portions->lack);
    g_free(portions);
}

void portions_add(Portions *portions, unsigned user, unsigned kind, double gpus)
{
    *cell(portions, user, kind) -= gpus;
}

double portions_lack(const Portions *portions, unsigned user, unsigned kind)
{
    return *cell(portions, user, kind);
}

double portions_others_lack(const Portions *portions, unsigned user, unsigned kind)
{
    double lack = 0;

    for (unsigned other = 0; other < portions->n_users; other++)
        lack += other == user ? 0 : MAX(*cell(portions, other, kind), 0);
    return lack;
}
