/*
 * A job that cannot start reserves the GPUs, CPUs and RAM that should be free first. The time at
 * which they will be is its shadow. As in EASY backfilling, a later job may use that room if it
 * ends in time, or if it takes no more of each resource than
 *
 *     spare = capacity - need - what the jobs that outlast the shadow hold
 *
 * Predictions can be wrong, or be extended for ever, so they only count while the job's seniors,
 * which ran before the reservation was made, are in its way. "In time" means by the horizon: when
 * the seniors should have left. Where the shadow is unknown, every job but the seniors is taken to
 * outlast it. Once the seniors are out of the way the reservation is due: there is no horizon,
 * every job is taken to outlast the shadow, and a GPU is given up only for one that has room now.
 *
 * Seniors only become fewer, and nothing that starts under a due reservation is in its way. So
 * whatever is predicted, the job starts at most one run after its seniors have made room.
 */
#include <math.h>

#include "policy/pass.h"

/* How the running jobs stand in the way of one waiter, for each resource. */
typedef struct {
    int64_t room[N_RESOURCES]; /* the most that others may hold if it is to fit */
    int64_t held[N_RESOURCES];
    int64_t held_by_seniors[N_RESOURCES];
    double ready_s[N_RESOURCES];        /* until it fits */
    double senior_ready_s[N_RESOURCES]; /* likewise, if there were only the seniors */
} Outlook;

static int by_falling_remainder(const void *a, const void *b)
{
    double a_s = ((const Hold *)a)->remaining_s, b_s = ((const Hold *)b)->remaining_s;

    return (a_s < b_s) - (a_s > b_s);
}

static int64_t room_on(const Demand *demand, const PlacementGpu *gpu)
{
    if (demand_is_whole(demand))
        return gpu->has_foreign_compute ? -1 : 0;
    return (int64_t)gpu->usable_bytes - (int64_t)gpu->foreign_bytes -
           (int64_t)demand_cap_bytes(demand, gpu);
}

/* Holds come longest first, so the one that fills the room is the last that must leave. */
static void count_hold(const Hold *hold, int64_t room, int64_t *held, double *ready_s)
{
    *held += hold->amount;
    if (*held > room && *ready_s == 0)
        *ready_s = hold->remaining_s;
}

static void look_ahead(Pass *pass, const Waiter *waiter, uint64_t since, Outlook *outlook)
{
    const Snapshot *snapshot = pass->snapshot;
    const HostShare *host = &waiter->host;

    *outlook = (Outlook){0};
    for (unsigned i = 0; i < snapshot->n_gpus; i++)
        outlook->room[i] = room_on(waiter->demand, &snapshot->gpus[i]);
    outlook->room[RESOURCE_CPUS] =
        host->n_cpus ? (int64_t)snapshot->host.n_cpus - host->n_cpus : INT64_MAX;
    outlook->room[RESOURCE_HOST_MEM] =
        host->mem_bytes ? (int64_t)snapshot->host.mem_bytes - (int64_t)host->mem_bytes : INT64_MAX;
    for (unsigned r = 0; r < N_RESOURCES; r++) {
        if (outlook->room[r] < 0)
            outlook->ready_s[r] = outlook->senior_ready_s[r] = INFINITY;
    }

    if (!pass->holds_are_sorted)
        g_array_sort(pass->holds, by_falling_remainder);
    pass->holds_are_sorted = true;
    for (unsigned i = 0; i < pass->holds->len; i++) {
        const Hold *hold = &g_array_index(pass->holds, Hold, i);
        unsigned r = hold->resource;

        count_hold(hold, outlook->room[r], &outlook->held[r], &outlook->ready_s[r]);
        if (hold->serial < since)
            count_hold(hold, outlook->room[r], &outlook->held_by_seniors[r],
                       &outlook->senior_ready_s[r]);
    }
}

/* Returns the latest of the times for @gpus and the host, leaving out those above @most_s. */
static double latest(const double *times_s, GpuSet gpus, double most_s)
{
    double latest_s = 0;

    for (unsigned r = 0; r < N_RESOURCES; r++) {
        if ((r >= PLACEMENT_MAX_GPUS || gpus & only(r)) && times_s[r] <= most_s)
            latest_s = MAX(latest_s, times_s[r]);
    }
    return latest_s;
}

static GpuSet ready_by(const Outlook *outlook, GpuSet set, double time_s)
{
    GpuSet ready = 0;

    FOR_EACH_GPU (i, set)
        ready |= outlook->ready_s[i] <= time_s ? only(i) : 0;
    return ready;
}

static double find_shadow(const Pass *pass, const Outlook *outlook, GpuSet set, unsigned count)
{
    double gpus_s = count > 0 ? INFINITY : 0;

    FOR_EACH_GPU (i, set) {
        double time_s = outlook->ready_s[i];

        if (time_s < gpus_s &&
            size_of(ready_by(outlook, set & pass->books[i].same_type, time_s)) >= count)
            gpus_s = time_s;
    }
    return MAX(gpus_s, latest(outlook->ready_s, 0, INFINITY));
}

/* With no shadow to go by, it takes the GPUs that are nearest to having room. */
static Score score_of(const Outlook *outlook, unsigned gpu, bool is_kept, bool trusts_shadow)
{
    double ready_s = outlook->ready_s[gpu];
    int64_t excess = outlook->held[gpu] - outlook->held_by_seniors[gpu] - outlook->room[gpu];
    Score score = {.ranks[RANK_LAST] = is_kept ? -1 : outlook->held[gpu]};

    if (!trusts_shadow) {
        score.ranks[RANK_FIRST] = (ready_s > 0) + (ready_s == INFINITY);
        score.ranks[RANK_SECOND] = MAX(excess, 0);
    }
    return score;
}

static void choose_gpus(const Pass *pass, const Outlook *outlook, GpuSet set, unsigned count,
                        Reservation *reservation)
{
    GpuSet kept = reservation->gpus;
    bool is_due = kept && !(kept & ~set) && size_of(kept) == count &&
                  latest(outlook->senior_ready_s, kept, INFINITY) == 0;
    Score scores[PLACEMENT_MAX_GPUS];

    if (is_due)
        set = kept | (ready_by(outlook, set, 0) & pass->books[first_of(kept)].same_type);

    double shadow_s = find_shadow(pass, outlook, set, count);
    FOR_EACH_GPU (i, set)
        scores[i] = score_of(outlook, (unsigned)i, kept & only(i), !is_due && isfinite(shadow_s));
    reservation->gpus =
        choice_best(pass, ready_by(outlook, set, shadow_s), any_gang(count), scores);
    reservation->shadow_s = latest(outlook->ready_s, reservation->gpus, INFINITY);
}

static void set_terms(Pass *pass, Outlook *outlook, Claim *claim)
{
    const Reservation *reservation = &claim->reservation;
    bool is_due = latest(outlook->senior_ready_s, reservation->gpus, INFINITY) == 0;
    int64_t *spare = outlook->room;

    for (unsigned i = 0; i < pass->holds->len; i++) {
        const Hold *hold = &g_array_index(pass->holds, Hold, i);
        bool outlasts = isfinite(reservation->shadow_s) ? hold->remaining_s > reservation->shadow_s
                                                        : hold->serial >= reservation->since;

        if (is_due || outlasts)
            spare[hold->resource] -= hold->amount;
    }
    FOR_EACH_GPU (i, reservation->gpus)
        pass->books[i].spare_bytes = spare[i];
    claim->spare_cpus = spare[RESOURCE_CPUS];
    claim->spare_host_bytes = spare[RESOURCE_HOST_MEM];
    claim->horizon_s = latest(outlook->senior_ready_s, reservation->gpus, G_MAXDOUBLE);
}

static bool has_claim_without_gpus(const Pass *pass)
{
    for (unsigned i = 0; i < pass->n_claims; i++) {
        if (!pass->claims[i].reservation.gpus)
            return true;
    }
    return false;
}

const Reservation *agenda_find(const Agenda *agenda, int64_t job)
{
    for (unsigned i = 0; i < agenda->n_reservations; i++) {
        if (agenda->reservations[i].job == job)
            return &agenda->reservations[i];
    }
    return NULL;
}

void reservation_make(Pass *pass, size_t position, GpuSet attainable)
{
    const Waiter *waiter = &pass->snapshot->waiters[position];
    unsigned count = waiter->demand->n_gpus;
    GpuSet set = choice_in_numbers(pass, attainable & ~pass->claimed, any_gang(count));

    if (count > 0 ? !set : has_claim_without_gpus(pass))
        return;

    Claim claim = {{.job = waiter->job, .since = pass->n_starts}, .position = position};
    const Reservation *earlier = agenda_find(pass->previous, waiter->job);
    /* One that moves up to first place starts afresh, since it had only what others left. */
    if (earlier && (pass->n_claims > 0 || earlier == pass->previous->reservations))
        claim.reservation = *earlier;

    Outlook outlook;
    look_ahead(pass, waiter, claim.reservation.since, &outlook);
    choose_gpus(pass, &outlook, set, count, &claim.reservation);
    /* Then no running job is in its way, but an earlier reservation or a quota. */
    if (claim.reservation.shadow_s == 0)
        return;
    set_terms(pass, &outlook, &claim);
    pass->claimed |= claim.reservation.gpus;
    pass->claims[pass->n_claims++] = claim;
}
