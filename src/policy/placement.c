/*
 * Placement goes through the waiting jobs in order.
 *
 * Room. A job with a cap fits on a GPU that no job has to itself when
 *
 *     booked + foreign + cap <= usable
 *
 * where booked counts caps, not use, so a job that is slow to start keeps its room. A job without
 * a cap needs a GPU with no job and no foreign compute process. All GPUs of a job have one type.
 *
 * Choice. Among GPUs with room, a job takes those with the fewest jobs, since they share time.
 * Among busy ones it takes the tightest fit, and among idle ones the largest. But a job that can
 * share leaves an idle GPU alone when a job further back needs that GPU whole.
 *
 * Passing. A job that cannot start claims the GPUs it will wait for. Later jobs may start there
 * only within
 *
 *     spare = usable - foreign - cap - what later jobs already hold there
 *
 * which is nothing if it waits for whole GPUs. So it starts, at the latest, when the jobs that
 * came before it have ended. It claims the GPUs on which later jobs hold the least beyond that
 * bound. That amount cannot grow under a claim, so the claim never moves to a worse GPU. It does
 * not claim GPUs that lasting foreign processes deny it: they may never leave.
 */
#include "policy/placement.h"

#include <assert.h>
#include <string.h>

#define N_RANKS 3
#define N_PRECEDENTS 16
#define UNCLAIMED INT64_MAX

/* One GPU's books, as they stand after the decisions made so far. */
typedef struct {
    GpuSet same_type;
    int64_t free_bytes;
    int64_t spare_bytes; /* the least that any claim leaves, or UNCLAIMED */
    int64_t claimant;    /* the order of the job whose claim that is */
    size_t wanted_until; /* waiters before this one have one behind them that needs it whole */
    unsigned n_jobs;
    bool is_whole;
} Books;

/* A decision that changed no books. A long queue holds few kinds of job, so most reuse one. */
typedef struct {
    const Demand *demand;
    Decision decision;
    int64_t holds_until; /* the order of the next running job, past which a claim may differ */
} Precedent;

typedef struct {
    const Snapshot *snapshot;
    Books books[PLACEMENT_MAX_GPUS];
    Precedent precedents[N_PRECEDENTS]; /* since the books last changed */
    unsigned n_precedents;
} Pass;

/* How much a job likes a GPU. Ranks are compared in turn, and lower is better. */
typedef struct {
    int64_t ranks[N_RANKS];
} Score;

/* The GPUs that suit one job, by what stands in its way. Each set lies within the one before. */
typedef struct {
    GpuSet working;
    GpuSet attainable; /* lasting foreign processes leave it room */
    GpuSet unhindered; /* no foreign process is in the way */
    GpuSet roomy;      /* nor any running job */
    GpuSet open;       /* nor any claim */
} Options;

static GpuSet only(unsigned gpu)
{
    return (GpuSet)1 << gpu;
}

static unsigned first_of(GpuSet set)
{
    return (unsigned)__builtin_ctzll(set);
}

/* Loops over a set, with the GPU's number in @gpu. */
#define FOR_EACH_GPU(gpu, set)                                                                     \
    for (GpuSet left = (set), (gpu) = 0; left && ((gpu) = first_of(left), true); left &= left - 1)

/* Returns the memory that the job takes from others: all of it, if it wants whole GPUs. */
static int64_t need_bytes(const Demand *demand, const PlacementGpu *gpu)
{
    return (int64_t)(demand_is_whole(demand) ? gpu->usable_bytes : demand_cap_bytes(demand, gpu));
}

static void book(Books *books, int64_t bytes, bool is_whole)
{
    books->n_jobs++;
    books->free_bytes -= bytes;
    books->is_whole |= is_whole;
    if (books->spare_bytes != UNCLAIMED)
        books->spare_bytes -= bytes;
}

static Options find_options(const Pass *pass, const Demand *demand)
{
    bool whole = demand_is_whole(demand);
    Options options = {0};

    for (unsigned i = 0; i < pass->snapshot->n_gpus; i++) {
        const PlacementGpu *gpu = &pass->snapshot->gpus[i];
        const Books *books = &pass->books[i];

        if (gpu->is_unavailable || demand_obstacle_on(demand, gpu) != OBSTACLE_NONE)
            continue;
        options.working |= only(i);

        int64_t need = need_bytes(demand, gpu);
        bool hindered = whole ? gpu->has_foreign_compute
                              : (uint64_t)need + gpu->foreign_bytes > gpu->usable_bytes;
        if (!hindered || !gpu->foreign_is_lasting)
            options.attainable |= only(i);
        if (hindered)
            continue;
        options.unhindered |= only(i);

        if (whole ? books->n_jobs > 0 : books->is_whole || need > books->free_bytes)
            continue;
        options.roomy |= only(i);
        if (whole ? books->spare_bytes == UNCLAIMED : need <= books->spare_bytes)
            options.open |= only(i);
    }
    return options;
}

/* Returns those of @set that belong to a type of which @set has at least @count. */
static GpuSet in_numbers(const Pass *pass, GpuSet set, unsigned count)
{
    GpuSet enough = 0;

    while (set) {
        GpuSet of_type = set & pass->books[first_of(set)].same_type;

        if ((unsigned)__builtin_popcountll(of_type) >= count)
            enough |= of_type;
        set &= ~of_type;
    }
    return enough;
}

static bool is_better(const Score *a, const Score *b)
{
    for (int i = 0; i < N_RANKS; i++) {
        if (a->ranks[i] != b->ranks[i])
            return a->ranks[i] < b->ranks[i];
    }
    return false;
}

/* Returns the best @count of @set, which has that many, and adds their scores to @sum. */
static GpuSet take_best(GpuSet set, unsigned count, const Score *scores, Score *sum)
{
    GpuSet taken = 0;

    for (; count > 0; count--) {
        unsigned best = first_of(set & ~taken);

        FOR_EACH_GPU (i, set & ~taken) {
            if (is_better(&scores[i], &scores[best]))
                best = (unsigned)i;
        }
        taken |= only(best);
        for (int rank = 0; rank < N_RANKS; rank++)
            sum->ranks[rank] += scores[best].ranks[rank];
    }
    return taken;
}

/* Returns the best @count GPUs of one type among @set, or none. */
static GpuSet choose(const Pass *pass, GpuSet set, unsigned count, const Score *scores)
{
    GpuSet best = 0;
    Score best_sum = {{0}};

    for (set = in_numbers(pass, set, count); set;) {
        GpuSet of_type = set & pass->books[first_of(set)].same_type;
        Score sum = {{0}};
        GpuSet taken = take_best(of_type, count, scores, &sum);

        if (!best || is_better(&sum, &best_sum)) {
            best = taken;
            best_sum = sum;
        }
        set &= ~of_type;
    }
    return best;
}

static GpuSet try_to_start(Pass *pass, size_t position, GpuSet open)
{
    const Demand *demand = pass->snapshot->waiters[position].demand;
    Score scores[PLACEMENT_MAX_GPUS];

    FOR_EACH_GPU (i, open) {
        const Books *books = &pass->books[i];
        bool is_idle = books->n_jobs == 0;

        scores[i] = (Score){{
            is_idle && position + 1 < books->wanted_until,
            books->n_jobs + pass->snapshot->gpus[i].has_foreign_compute,
            is_idle ? -books->free_bytes : books->free_bytes,
        }};
    }

    GpuSet chosen = choose(pass, open, demand->n_gpus, scores);
    FOR_EACH_GPU (i, chosen)
        book(&pass->books[i], need_bytes(demand, &pass->snapshot->gpus[i]),
             demand_is_whole(demand));
    return chosen;
}

/* Returns whether that leaves later jobs less than they had. */
static bool claim(Pass *pass, const Waiter *waiter, GpuSet attainable)
{
    const Snapshot *snapshot = pass->snapshot;
    int64_t spare_bytes[PLACEMENT_MAX_GPUS] = {0};
    Score scores[PLACEMENT_MAX_GPUS];
    bool tightened = false;

    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        if (snapshot->bookings[i].order > waiter->order)
            spare_bytes[snapshot->bookings[i].gpu] -= (int64_t)snapshot->bookings[i].bytes;
    }
    FOR_EACH_GPU (i, attainable) {
        const PlacementGpu *gpu = &snapshot->gpus[i];

        if (!demand_is_whole(waiter->demand))
            spare_bytes[i] += (int64_t)gpu->usable_bytes - (int64_t)gpu->foreign_bytes -
                              need_bytes(waiter->demand, gpu);
        scores[i] = (Score){{
            spare_bytes[i] < 0 ? -spare_bytes[i] : 0,
            pass->books[i].spare_bytes != UNCLAIMED,
            (int64_t)gpu->usable_bytes - pass->books[i].free_bytes,
        }};
    }
    FOR_EACH_GPU (i, choose(pass, attainable, waiter->demand->n_gpus, scores)) {
        if (spare_bytes[i] < pass->books[i].spare_bytes) {
            pass->books[i].spare_bytes = spare_bytes[i];
            pass->books[i].claimant = waiter->order;
            tightened = true;
        }
    }
    return tightened;
}

static Decision explain_wait(const Pass *pass, const Options *options, unsigned count)
{
    GpuSet working = in_numbers(pass, options->working, count);
    GpuSet claimed = in_numbers(pass, options->roomy, count) & ~options->open;

    if (!working)
        return (Decision){.verdict = VERDICT_UNAVAILABLE};
    if (!in_numbers(pass, options->unhindered, count))
        return (Decision){.verdict = VERDICT_FOREIGN, .gpus = working & ~options->unhindered};
    if (!claimed)
        return (Decision){.verdict = VERDICT_NO_ROOM};
    return (Decision){.verdict = VERDICT_BEHIND, .ahead = pass->books[first_of(claimed)].claimant};
}

static void set_precedent(Pass *pass, const Waiter *waiter, Decision decision)
{
    Precedent precedent = {waiter->demand, decision, INT64_MAX};

    for (size_t i = 0; i < pass->snapshot->n_bookings; i++) {
        int64_t order = pass->snapshot->bookings[i].order;

        if (order > waiter->order && order < precedent.holds_until)
            precedent.holds_until = order;
    }
    pass->precedents[pass->n_precedents++ % N_PRECEDENTS] = precedent;
}

static const Precedent *find_precedent(const Pass *pass, const Waiter *waiter)
{
    for (unsigned i = 0; i < pass->n_precedents && i < N_PRECEDENTS; i++) {
        const Precedent *precedent = &pass->precedents[i];

        if (waiter->order < precedent->holds_until &&
            demand_equal(waiter->demand, precedent->demand))
            return precedent;
    }
    return NULL;
}

static Decision decide(Pass *pass, size_t position)
{
    const Waiter *waiter = &pass->snapshot->waiters[position];

    if (waiter->demand->n_gpus == 0)
        return (Decision){.verdict = VERDICT_START};

    Options options = find_options(pass, waiter->demand);
    GpuSet chosen = try_to_start(pass, position, options.open);
    if (chosen) {
        pass->n_precedents = 0;
        return (Decision){.verdict = VERDICT_START, .gpus = chosen};
    }

    Decision decision = explain_wait(pass, &options, waiter->demand->n_gpus);
    if (claim(pass, waiter, options.attainable))
        pass->n_precedents = 0;
    else
        set_precedent(pass, waiter, decision);
    return decision;
}

static void open_books(Pass *pass)
{
    const Snapshot *snapshot = pass->snapshot;

    for (unsigned i = 0; i < snapshot->n_gpus; i++) {
        const PlacementGpu *gpu = &snapshot->gpus[i];
        Books *books = &pass->books[i];

        books->free_bytes = (int64_t)gpu->usable_bytes - (int64_t)gpu->foreign_bytes;
        books->spare_bytes = UNCLAIMED;
        for (unsigned other = 0; other < snapshot->n_gpus; other++) {
            if (strcmp(gpu->type, snapshot->gpus[other].type) == 0)
                books->same_type |= only(other);
        }
    }
    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        const Booking *booking = &snapshot->bookings[i];

        assert(booking->gpu < snapshot->n_gpus);
        book(&pass->books[booking->gpu], (int64_t)booking->bytes, booking->is_whole);
    }
}

static void note_wanted_gpus(Pass *pass)
{
    const Demand *previous = NULL;

    for (size_t end = pass->snapshot->n_waiters; end > 0; end--) {
        const Demand *demand = pass->snapshot->waiters[end - 1].demand;

        if (demand->n_gpus == 0 || !demand_is_whole(demand) ||
            (previous && demand_equal(demand, previous)))
            continue;
        previous = demand;
        FOR_EACH_GPU (i, in_numbers(pass, find_options(pass, demand).attainable, demand->n_gpus)) {
            if (pass->books[i].wanted_until == 0)
                pass->books[i].wanted_until = end;
        }
    }
}

void placement_decide(const Snapshot *snapshot, Decision *decisions)
{
    Pass pass = {.snapshot = snapshot};

    assert(snapshot->n_gpus <= PLACEMENT_MAX_GPUS);
    open_books(&pass);
    note_wanted_gpus(&pass);
    for (size_t position = 0; position < snapshot->n_waiters; position++) {
        const Waiter *waiter = &snapshot->waiters[position];
        const Precedent *precedent = find_precedent(&pass, waiter);

        decisions[position] = precedent ? precedent->decision : decide(&pass, position);
    }
}
