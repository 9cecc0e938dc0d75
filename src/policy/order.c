/*
 * The next place in the queue goes to the next job of the user with the lowest
 *
 *     (usage + held * outlook) / weight
 *
 * where held is the GPUs' worth of the user's running jobs and of those that already have a place.
 * Counting them for the outlook, an hour, makes users with long queues alternate before any usage
 * has built up. A job is worth its share of GPU memory, or of the host's CPUs or RAM if that is
 * more.
 *
 * Three things go before that, the strongest first. An administrator's urgency. A firm reservation,
 * since room has stood idle for it; only a higher priority among its user's own jobs undoes that.
 * And a job that has been its user's next for a whole half-life, which bounds the wait of even the
 * heaviest user.
 *
 * Where shares are followed, a user who is owed more than they hold goes before one who is not.
 *
 * With preemption on, a user's own jobs of one priority go by their size in merit.h, after the new
 * ones that need a sampling run. But the one that has waited longest goes first, among all users
 * too, once it is overdue.
 */
#include "policy/order.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#include "policy/merit.h"

#define OUTLOOK_S 3600.0
/* So that users also alternate with jobs that book nothing. */
#define LEAST_WORTH 1e-6

/* One user's jobs that have no place yet. */
typedef struct {
    const Waiter *next;
    const Waiter *end;
    double held;
    double score;
    double overdue_s; /* 0 once the user's first job has a place */
    double owed;      /* of all types, if shares are followed */
} Cursor;

typedef enum {
    CLASS_OVERDUE,
    CLASS_NEW,
    CLASS_OTHER,
} Class;

/* What a job is sorted by among its user's. */
typedef struct {
    const Waiter *waiter;
    Class class;
    double size;
} Key;

int order_compare_own(const void *a, const void *b)
{
    const Waiter *first = a, *second = b;

    if (first->urgency != second->urgency)
        return first->urgency > second->urgency ? -1 : 1;
    if (first->priority != second->priority)
        return first->priority > second->priority ? -1 : 1;
    return (first->job > second->job) - (first->job < second->job);
}

static int by_key(const void *a, const void *b)
{
    const Key *first = a, *second = b;
    const Waiter *one = first->waiter, *other = second->waiter;

    if (one->urgency != other->urgency || one->priority != other->priority)
        return order_compare_own(one, other);
    if (first->class != second->class)
        return first->class < second->class ? -1 : 1;
    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return order_compare_own(one, other);
}

/* Copies the jobs of @cursor to @sorted, short ones first, and turns the cursor to those. */
static void sort_own(const Tuning *tuning, Cursor *cursor, Key *keys, Waiter *sorted)
{
    size_t n_jobs = (size_t)(cursor->end - cursor->next);
    Key *eldest = keys;

    for (size_t i = 0; i < n_jobs; i++) {
        const Waiter *waiter = &cursor->next[i];

        keys[i] =
            (Key){waiter, merit_needs_sample(tuning, &waiter->profile) ? CLASS_NEW : CLASS_OTHER,
                  merit_size(tuning, waiter->demand, &waiter->profile, waiter->run_s)};
        if (waiter->priority == cursor->next->priority &&
            waiter->waiting_s > eldest->waiter->waiting_s)
            eldest = &keys[i];
    }
    if (merit_is_overdue(tuning, eldest->waiter)) {
        eldest->class = CLASS_OVERDUE;
        cursor->overdue_s = eldest->waiter->waiting_s;
    }
    qsort(keys, n_jobs, sizeof *keys, by_key);
    for (size_t i = 0; i < n_jobs; i++)
        sorted[i] = *keys[i].waiter;
    cursor->next = sorted;
    cursor->end = sorted + n_jobs;
}

static double worth(const Snapshot *snapshot, double gpus, HostShare host)
{
    double cpus = (double)host.n_cpus / MAX(snapshot->host.n_cpus, 1);
    double mem = (double)host.mem_bytes / (double)MAX(snapshot->host.mem_bytes, 1);

    return fmax(fmax(gpus, LEAST_WORTH), fmax(cpus, mem));
}

static double share_of(const PlacementGpu *gpu, uint64_t bytes)
{
    return fmin((double)bytes / (double)MAX(gpu->usable_bytes, 1), 1);
}

static double waiter_worth(const Snapshot *snapshot, const Waiter *waiter)
{
    const Demand *demand = waiter->demand;
    double share = 0;

    for (unsigned i = 0; demand->n_gpus > 0 && share == 0 && i < snapshot->n_gpus; i++) {
        const PlacementGpu *gpu = &snapshot->gpus[i];

        if (demand_obstacle_on(demand, gpu) == OBSTACLE_NONE)
            share = share_of(gpu, demand_need_bytes(demand, gpu));
    }
    return worth(snapshot, share * demand->n_gpus, waiter->host);
}

static void count_running(const Snapshot *snapshot, Cursor *cursors)
{
    g_autofree double *gpus = g_new0(double, snapshot->n_holders + 1);

    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        const Booking *booking = &snapshot->bookings[i];

        gpus[booking->holder] += share_of(&snapshot->gpus[booking->gpu], booking->bytes);
    }
    for (size_t i = 0; i < snapshot->n_holders; i++)
        cursors[snapshot->holders[i].user].held +=
            worth(snapshot, gpus[i], snapshot->holders[i].host);
}

static const Waiter *find_firm(const Waiter *waiters, size_t n_waiters, const Agenda *agenda,
                               const Cursor *cursors)
{
    for (size_t i = 0; agenda->is_firm && i < n_waiters; i++) {
        const Waiter *waiter = &waiters[i];

        if (waiter->job == agenda->reservations[0].job)
            return cursors[waiter->user].next->priority > waiter->priority ? NULL : waiter;
    }
    return NULL;
}

static bool is_owed_more(const Cursor *cursor)
{
    return cursor->owed > cursor->held + 0.5;
}

static bool goes_before(const Cursor *a, const Cursor *b)
{
    if (a->next->urgency != b->next->urgency)
        return a->next->urgency > b->next->urgency;
    if (a->overdue_s != b->overdue_s)
        return a->overdue_s > b->overdue_s;
    if (is_owed_more(a) != is_owed_more(b))
        return is_owed_more(a);
    if (a->score != b->score)
        return a->score < b->score;
    return a->next->job < b->next->job;
}

/* Returns the user whose job comes next, passing over @firm; or NULL if no other job is left. */
static Cursor *find_next(Cursor *cursors, unsigned n_users, const Waiter *firm)
{
    Cursor *best = NULL;

    for (Cursor *cursor = cursors; cursor < cursors + n_users; cursor++) {
        if (cursor->next < cursor->end && cursor->next == firm)
            cursor->next++;
        if (cursor->next < cursor->end && (!best || goes_before(cursor, best)))
            best = cursor;
    }
    return best;
}

static void rescore(Cursor *cursor, const Standing *standing, double half_life_s)
{
    cursor->score =
        (standing->usage_gpu_s + cursor->held * fmin(OUTLOOK_S, half_life_s)) / standing->weight;
}

void order_waiters(const Snapshot *snapshot, const Standing *standings, const Agenda *agenda,
                   double half_life_s, Waiter *ordered, Turn *turns)
{
    bool sorts = tuning_uses(snapshot->tuning, METHOD_PREEMPT);
    g_autofree Cursor *cursors = g_new0(Cursor, snapshot->n_users + 1);
    g_autofree Key *keys = sorts ? g_new(Key, snapshot->n_waiters + 1) : NULL;
    g_autofree Waiter *sorted = sorts ? g_new(Waiter, snapshot->n_waiters + 1) : NULL;

    for (size_t i = 0; i < snapshot->n_waiters; i++) {
        Cursor *cursor = &cursors[snapshot->waiters[i].user];

        cursor->next = cursor->next ? cursor->next : &snapshot->waiters[i];
        cursor->end = &snapshot->waiters[i + 1];
    }
    if (snapshot->n_waiters > 1 && snapshot->n_users > 1)
        count_running(snapshot, cursors);
    for (unsigned user = 0; user < snapshot->n_users; user++) {
        Cursor *cursor = &cursors[user];

        rescore(cursor, &standings[user], half_life_s);
        if (sorts && cursor->next)
            sort_own(snapshot->tuning, cursor, keys, sorted + (cursor->next - snapshot->waiters));
        if (standings[user].stalled_s >= half_life_s)
            cursor->overdue_s = fmax(cursor->overdue_s, standings[user].stalled_s);
        for (unsigned kind = 0; merit_follows_shares(snapshot) && kind < snapshot->n_kinds; kind++)
            cursor->owed += snapshot->owed[user * snapshot->n_kinds + kind];
    }

    const Waiter *firm =
        find_firm(sorts ? sorted : snapshot->waiters, snapshot->n_waiters, agenda, cursors);
    const Waiter *unplaced_firm = firm;
    for (size_t place = 0; place < snapshot->n_waiters; place++) {
        Cursor *best = find_next(cursors, snapshot->n_users, firm);
        const Waiter *waiter = NULL;

        if (unplaced_firm && (!best || best->next->urgency <= unplaced_firm->urgency))
            waiter = g_steal_pointer(&unplaced_firm);
        else if (best)
            waiter = best->next++;
        g_assert(waiter);

        Cursor *cursor = &cursors[waiter->user];
        ordered[place] = *waiter;
        if (turns)
            turns[place] = waiter == firm          ? TURN_FIRM
                           : cursor->overdue_s > 0 ? TURN_OVERDUE
                                                   : TURN_FAIR;
        cursor->overdue_s = 0;
        if (snapshot->n_users > 1)
            cursor->held += waiter_worth(snapshot, waiter);
        rescore(cursor, &standings[waiter->user], half_life_s);
    }
}
