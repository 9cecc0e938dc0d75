/*
 * Placement goes through the waiting jobs in order, and then fills the gaps, as EASY++ does.
 *
 * Room. A job with a cap fits on a GPU that no job has to itself when
 *
 *     booked + foreign + cap <= usable
 *
 * where booked counts caps, not use, so a job that is slow to start keeps its room. A job without
 * a cap needs a GPU with no job and no foreign compute process. A job gets all its GPUs at once,
 * all of one type, and the CPUs and RAM that it books.
 *
 * Choice. Among GPUs with room, a job takes those with the least load, since jobs share time, and
 * then the best connected. Among busy ones it takes the tightest fit, and among idle ones the
 * largest. But a job that can share leaves an idle GPU alone when a job further back needs it
 * whole.
 *
 * Passing. The first job that cannot start reserves room; see reservation.c. So does each later one
 * that finds GPUs which are not reserved yet. None reserves GPUs that lasting foreign processes
 * deny it: they may never leave. In the first round, jobs start in order on what is unreserved or
 * spare. In the second, jobs that end in time take reserved room too, the shortest first, and so do
 * jobs that can yield it.
 *
 * Promises. Room that moves are freeing goes to the job that they were made for, before all else.
 * Until then no job starts on those GPUs, and that job starts nowhere else.
 *
 * Rules keep a job off some GPUs, or off all; see rules.h. One that they leave too few reserves
 * nothing. A job takes the GPUs that are booked for its user before any others.
 *
 * Quotas. A job that a quota stops reserves nothing, but its user's later jobs may not take the
 * GPUs that it lacks. A job with a reservation counts against the quota of those behind it.
 */
#include <math.h>

#include "policy/merit.h"
#include "policy/order.h"
#include "policy/pass.h"
#include "policy/ranking.h"

/* What a user's quota leaves to one job. */
typedef struct {
    Gang gang;
    bool may_run;
    int64_t kept_for; /* an earlier job of the user's that was counted, or 0 */
} Allowance;

static int64_t need_on(const Pass *pass, const Waiter *waiter, unsigned gpu)
{
    return (int64_t)demand_need_bytes(waiter->demand, &pass->snapshot->gpus[gpu]);
}

static bool is_enough(const Pass *pass, GpuSet set, Gang gang)
{
    return gang.count == 0 || !gpu_set_is_empty(choice_in_numbers(pass, set, gang));
}

static bool exceeds(uint64_t need, int64_t left)
{
    return need > 0 && (int64_t)need > left;
}

static Allowance find_allowance(const Pass *pass, size_t position)
{
    const Waiter *waiters = pass->snapshot->waiters, *waiter = &waiters[position];
    const Quota *quota = &pass->snapshot->quotas[waiter->user];
    const Holdings *holdings = &pass->users[waiter->user];
    int64_t n_gpus = (int64_t)quota->max_gpus - gpu_set_size(holdings->gpus);
    int64_t n_jobs = (int64_t)quota->max_running - holdings->n_running;
    Allowance allowance = {.gang = {waiter->demand->n_gpus, holdings->gpus}};

    for (unsigned i = 0; i < pass->n_claims && pass->claims[i].position < position; i++) {
        const Waiter *claimant = &waiters[pass->claims[i].position];

        if (claimant->user == waiter->user) {
            n_gpus -= claimant->demand->n_gpus;
            n_jobs--;
            allowance.kept_for = claimant->job;
        }
    }
    allowance.gang.n_new = (unsigned)MAX(n_gpus, 0);
    allowance.may_run = n_jobs > 0;
    /* A move books both of its ends. A job that joined the end that is left would keep both. */
    if (gpu_set_size(holdings->gpus) > quota->max_gpus)
        allowance.gang.own = GPU_SET_NONE;
    if (position >= holdings->open_until && waiter->demand->n_gpus > 0) {
        allowance.gang = (Gang){.count = waiter->demand->n_gpus};
        allowance.kept_for = waiters[holdings->open_until - 1].job;
    }
    return allowance;
}

/* Returns VERDICT_START if only reservations could stop the job. */
static Decision check_room(const Pass *pass, const Waiter *waiter, const Options *options,
                           const Allowance *allowance)
{
    Gang gang = allowance->gang, any = any_gang(gang.count);

    if (!is_enough(pass, options->working, any))
        return (Decision){.verdict = VERDICT_UNAVAILABLE};
    if (!allowance->may_run)
        return (Decision){.verdict = VERDICT_JOB_QUOTA, .ahead = allowance->kept_for};
    if (gang.n_new < gang.count &&
        !is_enough(pass, gpu_set_or(options->roomy, gpu_set_without(options->working, gang.own)),
                   gang))
        return (Decision){.verdict = VERDICT_GPU_QUOTA, .ahead = allowance->kept_for};
    if (!is_enough(pass, options->unhindered, any))
        return (Decision){.verdict = VERDICT_FOREIGN,
                          .gpus = gpu_set_without(choice_in_numbers(pass, options->working, any),
                                                  options->unhindered)};
    if (!is_enough(pass, options->roomy, gang))
        return (Decision){.verdict = VERDICT_NO_ROOM};
    if (exceeds(waiter->host.n_cpus, pass->free_cpus))
        return (Decision){.verdict = VERDICT_NO_CPUS};
    if (exceeds(waiter->host.mem_bytes, pass->free_host_bytes))
        return (Decision){.verdict = VERDICT_NO_HOST_MEM};
    return (Decision){.verdict = VERDICT_START};
}

static bool ends_in_time(const Waiter *waiter, const Claim *claim)
{
    return claim->horizon_s > 0 && waiter->run_s <= claim->horizon_s;
}

/* Takes from @open what earlier jobs have reserved. Returns one that leaves too little, or 0. */
static int64_t respect_claims(const Pass *pass, size_t position, Gang gang, bool fills_gaps,
                              GpuSet *open)
{
    const Waiter *waiter = &pass->snapshot->waiters[position];

    for (unsigned c = 0; c < pass->n_claims && pass->claims[c].position < position; c++) {
        const Claim *claim = &pass->claims[c];

        if (fills_gaps && ends_in_time(waiter, claim))
            continue;

        bool borrows = fills_gaps && steer_may_borrow(pass, waiter, claim);
        FOR_EACH_GPU (i, borrows ? GPU_SET_NONE : gpu_set_and(*open, claim->reservation.gpus)) {
            if (need_on(pass, waiter, i) > pass->books[i].spare_bytes)
                gpu_set_remove(open, i);
        }
        if (!is_enough(pass, *open, gang) || exceeds(waiter->host.n_cpus, claim->spare_cpus) ||
            exceeds(waiter->host.mem_bytes, claim->spare_host_bytes))
            return claim->reservation.job;
    }
    return 0;
}

static void use_up_spare(Pass *pass, const Waiter *waiter, GpuSet gpus)
{
    for (unsigned c = 0; c < pass->n_claims; c++) {
        Claim *claim = &pass->claims[c];

        if (ends_in_time(waiter, claim))
            continue;
        claim->spare_cpus -= waiter->host.n_cpus;
        claim->spare_host_bytes -= (int64_t)waiter->host.mem_bytes;
        FOR_EACH_GPU (i, gpu_set_and(gpus, claim->reservation.gpus)) {
            pass->books[i].spare_bytes -= need_on(pass, waiter, i);
            pass->has_lent |= c == 0 && pass->books[i].spare_bytes < 0 &&
                              waiter > &pass->snapshot->waiters[claim->position];
        }
    }
}

/* With @closes, no other job is let onto @gpus. */
static void book(Pass *pass, const Holder *job, GpuSet gpus, bool closes)
{
    const PlacementGpu *gpu = NULL;

    books_add_holder(pass, job);
    FOR_EACH_GPU (i, gpus) {
        gpu = &pass->snapshot->gpus[i];
        books_add_booking(pass, job, i, (int64_t)demand_need_bytes(job->demand, gpu),
                          closes || demand_is_whole(job->demand));
    }
    if (gpu && pass->portions)
        portions_add(pass->portions, job->user, gpu->kind,
                     merit_gpus(job->demand, &job->profile, gpu));
}

static Decision start(Pass *pass, size_t position, GpuSet open, Gang gang)
{
    const Waiter *waiter = &pass->snapshot->waiters[position];
    Holder holder = holder_of_waiter(waiter);

    holder.serial = pass->n_starts++;
    steer_scores(pass, position, open);

    GpuSet chosen = choice_best(pass, open, gang);
    book(pass, &holder, chosen, false);
    use_up_spare(pass, waiter, chosen);
    return (Decision){.verdict = VERDICT_START, .gpus = chosen, .serial = holder.serial};
}

/* Amends a @decision that was made among the GPUs which the rules leave the waiter. */
static void account_for_rules(Pass *pass, const Waiter *waiter, Decision *decision)
{
    GpuSet usable = waiter->only_on ? *waiter->only_on : gpu_set_all(pass->snapshot->n_gpus);
    const Options *all = books_options(pass, waiter->demand);
    GpuSet working = gpu_set_and(all->working, usable), roomy = gpu_set_and(all->roomy, usable);
    Gang any = any_gang(waiter->demand->n_gpus);
    Holder job = holder_of_waiter(waiter);

    if (pass->bars.is_closed ||
        (decision->verdict == VERDICT_UNAVAILABLE && is_enough(pass, working, any))) {
        *decision = (Decision){.verdict = VERDICT_BARRED};
        rules_blame(pass->snapshot, &job, &pass->bars, working, decision);
    } else if (decision->verdict == VERDICT_NO_ROOM && gpu_set_overlaps(roomy, pass->bars.all) &&
               is_enough(pass, roomy, any)) {
        rules_blame(pass->snapshot, &job, &pass->bars, roomy, decision);
    }
}

static Decision try_to_start(Pass *pass, size_t position, const Options *options, bool fills_gaps)
{
    const Waiter *waiter = &pass->snapshot->waiters[position];
    Allowance allowance = find_allowance(pass, position);
    Decision decision = check_room(pass, waiter, options, &allowance);
    GpuSet open = options->roomy;

    if (pass->snapshot->rules)
        account_for_rules(pass, waiter, &decision);
    if (decision.verdict != VERDICT_START)
        return decision;

    int64_t ahead = respect_claims(pass, position, allowance.gang, fills_gaps, &open);
    if (ahead)
        return (Decision){.verdict = VERDICT_BEHIND, .ahead = ahead};
    if (pass->snapshot->rules && is_enough(pass, gpu_set_and(open, pass->bars.own), allowance.gang))
        open = gpu_set_and(open, pass->bars.own);
    return start(pass, position, open, allowance.gang);
}

static Decision take_turn(Pass *pass, size_t position)
{
    const Snapshot *snapshot = pass->snapshot;
    const Waiter *waiter = &snapshot->waiters[position];
    bool minds_load = merit_minds_load(snapshot, waiter);
    const Options *options = steer_options(pass, waiter, minds_load);
    Decision decision = try_to_start(pass, position, options, false);
    Holdings *holdings = &pass->users[waiter->user];

    if (decision.verdict == VERDICT_NO_ROOM)
        decision.gpus = steer_clashes(pass, waiter);
    switch (decision.verdict) {
    case VERDICT_START:
    case VERDICT_UNAVAILABLE:
    case VERDICT_JOB_QUOTA:
    case VERDICT_BARRED:
        break;
    case VERDICT_GPU_QUOTA:
        /* One that is larger than the quota, since that was lowered, holds nothing up. */
        if (waiter->demand->n_gpus <= snapshot->quotas[waiter->user].max_gpus)
            holdings->open_until = MIN(holdings->open_until, position + 1);
        break;
    default:
        /* Likewise one that is larger than the host, or that any gap in the load will do for. */
        if (minds_load && waiter->profile.load <= snapshot->tuning->full_load / 2)
            break;
        if (waiter->host.n_cpus <= snapshot->host.n_cpus &&
            waiter->host.mem_bytes <= snapshot->host.mem_bytes)
            reservation_make(pass, position, options->attainable,
                             minds_load || (decision.verdict == VERDICT_NO_ROOM &&
                                            !gpu_set_is_empty(decision.gpus)));
    }
    return decision;
}

static void fill_gaps(Pass *pass, Decision *decisions)
{
    const Snapshot *snapshot = pass->snapshot;
    g_autofree Ranked *candidates = g_new(Ranked, snapshot->n_waiters + 1);
    size_t n_candidates = 0;

    for (size_t i = 0; i < snapshot->n_waiters; i++) {
        const Waiter *waiter = &snapshot->waiters[i];

        if (decisions[i].verdict == VERDICT_BEHIND &&
            (isfinite(waiter->run_s) || profile_can_yield(&waiter->profile)))
            candidates[n_candidates++] = (Ranked){waiter->run_s, i};
    }
    ranking_sort(candidates, n_candidates);
    for (size_t i = 0; i < n_candidates; i++) {
        size_t position = candidates[i].index;
        const Waiter *waiter = &snapshot->waiters[position];
        const Options *options = steer_options(pass, waiter, merit_minds_load(snapshot, waiter));

        decisions[position] = try_to_start(pass, position, options, true);
    }
}

/* Goes from the back, so each GPU is noted once. */
static void note_wanted_gpus(Pass *pass)
{
    const Snapshot *snapshot = pass->snapshot;
    GpuSet unnoted = pass->idle;

    for (size_t end = snapshot->n_waiters; end > 0 && !gpu_set_is_empty(unnoted); end--) {
        const Demand *demand = snapshot->waiters[end - 1].demand;

        if (demand->n_gpus == 0 || !demand_is_whole(demand))
            continue;

        GpuSet wanted = choice_in_numbers(pass, books_options(pass, demand)->attainable,
                                          any_gang(demand->n_gpus));
        FOR_EACH_GPU (i, gpu_set_and(wanted, unnoted))
            pass->wanted_until[i] = end;
        unnoted = gpu_set_without(unnoted, wanted);
    }
}

static bool is_in_transit(const Snapshot *snapshot, const GpuSet *gpus)
{
    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        const Booking *booking = &snapshot->bookings[i];

        if (gpu_set_has(gpus, booking->gpu) &&
            snapshot->holders[booking->holder].transit != TRANSIT_NONE)
            return true;
    }
    return false;
}

/* Returns whether the promise stands. It marks its job in @is_settled, if that has its decision. */
static bool keep_promise(Pass *pass, const Promise *promise, Decision *decisions, bool *is_settled)
{
    const Snapshot *snapshot = pass->snapshot;
    size_t position = SIZE_MAX;
    Holder job;

    if (!promise_find_job(snapshot, promise, &job, &position) || !job.demand)
        return false;
    if (position != SIZE_MAX) {
        Options options = *steer_options(pass, &snapshot->waiters[position], false);

        options.roomy = gpu_set_and(options.roomy, promise->gpus);
        decisions[position] = try_to_start(pass, position, &options, false);
        is_settled[position] = decisions[position].verdict == VERDICT_START;
        if (is_settled[position] || !is_in_transit(snapshot, &promise->gpus))
            return false;
        is_settled[position] = true;
    }
    job.serial = pass->n_starts;
    job.transit = TRANSIT_NONE;
    job.profile.ways = 0;
    book(pass, &job, promise->gpus, true);
    return true;
}

/*
 * A job that cannot yield has no way to win its turn back from its user's jobs that went first for
 * their sampling runs. So they count as having borrowed its room.
 */
static bool is_overtaken(const Pass *pass, const Decision *decisions)
{
    const Snapshot *snapshot = pass->snapshot;
    const Claim *claim = &pass->claims[0];
    const Waiter *claimant = &snapshot->waiters[claim->position];

    for (size_t i = 0; i < claim->position && !profile_can_yield(&claimant->profile); i++) {
        const Waiter *waiter = &snapshot->waiters[i];

        if (decisions[i].verdict == VERDICT_START && waiter->user == claimant->user &&
            order_compare_own(claimant, waiter) < 0 && profile_can_yield(&waiter->profile) &&
            gpu_set_overlaps(decisions[i].gpus, claim->reservation.gpus))
            return true;
    }
    return false;
}

static void write_agenda(const Pass *pass, const Decision *decisions, Agenda *agenda)
{
    int64_t first = pass->n_claims > 0 ? pass->claims[0].reservation.job : 0;

    agenda->is_firm &= agenda->reservations[0].job == first;
    agenda->is_firm |= pass->has_lent || (first && is_overtaken(pass, decisions));
    for (size_t i = 0; i < pass->snapshot->n_waiters; i++)
        agenda->is_firm |= decisions[i].verdict == VERDICT_BEHIND && decisions[i].ahead == first;
    agenda->n_starts = pass->n_starts;
    agenda->n_reservations = 0;
    for (unsigned i = 0; i < pass->n_claims; i++) {
        if (decisions[pass->claims[i].position].verdict != VERDICT_START)
            agenda->reservations[agenda->n_reservations++] = pass->claims[i].reservation;
    }
}

void placement_decide(const Snapshot *snapshot, Agenda *agenda, Decision *decisions)
{
    g_autofree bool *is_settled = g_new0(bool, snapshot->n_waiters + 1);
    unsigned n_promises = 0;
    Pass pass;

    books_open(&pass, snapshot, agenda);
    for (unsigned i = 0; i < agenda->n_promises; i++) {
        if (keep_promise(&pass, &agenda->promises[i], decisions, is_settled))
            agenda->promises[n_promises++] = agenda->promises[i];
    }
    agenda->n_promises = n_promises;
    note_wanted_gpus(&pass);
    for (size_t position = 0; position < snapshot->n_waiters; position++) {
        if (!is_settled[position])
            decisions[position] = take_turn(&pass, position);
    }
    fill_gaps(&pass, decisions);
    write_agenda(&pass, decisions, agenda);
    books_close(&pass);
}
