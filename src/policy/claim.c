/*
 * A claimant takes the place where it gains most and others lose least. Only jobs that stand in its
 * way are stopped, and only if it then fits. A running job yields
 *
 *  - to a more urgent job, or to the firm reservation whose gap it filled, at once;
 *  - and once it has had its turn: to an overdue job; to a user who lacks what its own user has too
 *    much of; or to a job of its own user's with a higher priority, that needs a sampling run, or
 *    that makes more of the place.
 *
 * The last is a matter of merit.h: merit * rate, summed over the jobs, must rise by a margin beyond
 * the cost of the moves. No cycle of moves can do that at every step, so steady load comes to rest.
 */
#include <math.h>

#include "policy/contest.h"
#include "policy/merit.h"

#define CAUSE_NONE N_CAUSES

typedef struct {
    size_t holder;
    Cause cause;
    double loss; /* of merit * rate */
    bool swaps;  /* it could go on in the claimant's place */
} Victim;

/* A GPU that could be cleared, and what that would net. */
typedef struct {
    unsigned gpu;
    double net;
} Offer;

typedef struct {
    Contest *contest;
    const Snapshot *snapshot;
    const Claimant *claimant;
    const Tenure *tenure; /* NULL for a waiter */
    double size;
    double merit;
    double length_s;
    double margin;
    uint64_t juniors_since; /* of its firm reservation */
    GpuSet barred;

    /* On the type in hand. */
    unsigned kind;
    double speed;
    double gpus;
} Search;

/* A GPU without the jobs that are taken. */
typedef struct {
    int64_t free_bytes;
    unsigned n_jobs;
    double load;
} Room;

static double score_of(const Standing *standing)
{
    return standing->usage_gpu_s / standing->weight;
}

static Cause cause_across_users(const Search *search, const Holder *holder)
{
    const Snapshot *snapshot = search->snapshot;
    const Portions *portions = search->contest->portions;
    unsigned user = search->claimant->job.user;
    double lack = portions_lack(portions, user, search->kind);
    bool is_within = lack + PORTIONS_SLACK >= search->gpus;

    if (portions_lack(portions, holder->user, search->kind) > -PORTIONS_SLACK)
        return CAUSE_NONE;
    if (merit_follows_shares(snapshot))
        return is_within ? CAUSE_TYPE_SHARE : CAUSE_NONE;
    if (search->tenure || lack < PORTIONS_SLACK || !tuning_uses(snapshot->tuning, METHOD_PREEMPT))
        return CAUSE_NONE;

    /* A job larger than what its user lacks gets turns, as their usage falls behind. */
    double margin = is_within ? 1 : snapshot->tuning->fair_margin;
    return margin * score_of(&snapshot->standings[user]) <
                   score_of(&snapshot->standings[holder->user])
               ? CAUSE_FAIR_SHARE
               : CAUSE_NONE;
}

static Cause cause_within_user(const Search *search, const Holder *holder, const Tenure *tenure)
{
    const Tuning *tuning = search->snapshot->tuning;
    const Holder *job = &search->claimant->job;

    if (holder->priority > job->priority)
        return CAUSE_NONE;
    if (search->tenure)
        return search->claimant->measures ? CAUSE_MEASURE : CAUSE_FASTER;
    if (!tuning_uses(tuning, METHOD_PREEMPT))
        return CAUSE_NONE;
    if (holder->priority < job->priority)
        return CAUSE_PRIORITY;
    if (search->claimant->is_overdue)
        return CAUSE_AGEING;
    if (merit_needs_sample(tuning, &job->profile) &&
        holder->profile.work_s >=
            tuning->cost_factor * (tuning->sample_s + holder->profile.cost_s[tenure->way]))
        return CAUSE_SAMPLE;
    /* A job of unknown length that can never be stopped would be too great a bet. */
    if (!profile_can_yield(&job->profile) && isinf(job->remaining_s))
        return CAUSE_NONE;
    return tenure->size > search->size ? CAUSE_SHORTER : CAUSE_FASTER;
}

static bool is_by_merit(Cause cause)
{
    return cause == CAUSE_SHORTER || cause == CAUSE_FASTER;
}

/* Returns the rate that @holder would have in the claimant's place, or 0 if it cannot go there. */
static double rate_in_exchange(const Search *search, const Holder *holder)
{
    const Scene *scene = search->contest->scene;
    const Claimant *claimant = search->claimant;
    double load = 0;

    if (!search->tenure || !profile_can(&holder->profile, WAY_RESTART) ||
        holder->demand->n_gpus > claimant->job.demand->n_gpus)
        return 0;

    const SceneJob *job = &scene->jobs[claimant->holder];
    for (const Booking *own = job->bookings; own < job->bookings + job->n_bookings; own++) {
        const PlacementGpu *gpu = &search->snapshot->gpus[own->gpu];
        const SceneGpu *books = &scene->gpus[own->gpu];

        if (gpu->is_unavailable || demand_obstacle_on(holder->demand, gpu) != OBSTACLE_NONE ||
            (demand_is_whole(holder->demand) && (books->n_jobs > 1 || gpu->has_foreign_compute)) ||
            (int64_t)demand_need_bytes(holder->demand, gpu) >
                books->free_bytes + (int64_t)own->bytes)
            return 0;
        load = MAX(load, books->load - profile_load(&claimant->job.profile));
    }
    load += profile_load(&holder->profile);
    if (load > scene->tuning->full_load)
        return 0;
    return merit_speed(search->snapshot, &holder->profile, search->tenure->kind) / MAX(load, 1);
}

/* Returns whether the holder at @index yields to the claimant, and on what terms. */
static bool yields(const Search *search, size_t index, Victim *victim)
{
    const Tuning *tuning = search->snapshot->tuning;
    const Holder *holder = &search->snapshot->holders[index], *job = &search->claimant->job;

    if (!profile_can_yield(&holder->profile) || holder->urgency > job->urgency ||
        holder->demand->n_gpus == 0 || search->contest->scene->jobs[index].is_moving)
        return false;

    const Tenure *tenure = contest_tenure(search->contest, index);
    double cost_s = tuning->cost_factor * holder->profile.cost_s[tenure->way];
    double exchanged = rate_in_exchange(search, holder);
    double horizon_s = search->tenure ? MIN(tenure->length_s, search->length_s) : tenure->length_s;
    bool preempts = !search->tenure && tuning_uses(tuning, METHOD_PREEMPT);

    *victim = (Victim){index, CAUSE_NONE, .swaps = exchanged > 0};
    victim->loss = tenure->merit * (tenure->rate * (1 + cost_s / MAX(horizon_s, 1)) - exchanged);
    if (preempts && holder->urgency < job->urgency)
        victim->cause = CAUSE_URGENT;
    else if (preempts && holder->serial >= search->juniors_since)
        victim->cause = CAUSE_RESERVATION;
    if (victim->cause != CAUSE_NONE)
        return true;

    if (holder->user == job->user)
        victim->cause = cause_within_user(search, holder, tenure);
    else if (preempts && search->claimant->is_overdue)
        victim->cause = CAUSE_AGEING;
    else
        victim->cause = cause_across_users(search, holder);
    /* Two users' jobs change places if both gain. */
    if (victim->cause == CAUSE_NONE && victim->loss < 0 && !search->claimant->measures &&
        holder->demand->n_gpus == job->demand->n_gpus && !merit_follows_shares(search->snapshot))
        victim->cause = CAUSE_FASTER;
    if (victim->cause == CAUSE_NONE || (victim->cause == CAUSE_MEASURE && !victim->swaps))
        return false;
    if (is_by_merit(victim->cause) &&
        search->margin * victim->loss >= search->merit * search->speed)
        return false;
    /* One that is about to end is waited for. */
    if (holder->profile.work_s > 0 && tenure->length_s < cost_s * tenure->rate &&
        victim->cause != CAUSE_AGEING)
        return false;
    return contest_has_had_turn(search->contest, index);
}

static void mark(Search *search, size_t index, bool is_taken)
{
    Contest *contest = search->contest;
    Tenure *tenure = &contest->tenures[index];

    tenure->is_taken = is_taken;
    if (contest->portions)
        portions_add(contest->portions, search->snapshot->holders[index].user, tenure->kind,
                     is_taken ? -tenure->gpus : tenure->gpus);
}

static Victim *victim_at(const GArray *victims, unsigned i)
{
    return &g_array_index(victims, Victim, i);
}

static void spare_from(Search *search, unsigned first)
{
    GArray *victims = search->contest->victims;

    for (unsigned i = first; i < victims->len; i++)
        mark(search, victim_at(victims, i)->holder, false);
    if (victims->len > first)
        g_array_set_size(victims, first);
}

static Room room_on(const Search *search, unsigned gpu)
{
    const SceneGpu *books = &search->contest->scene->gpus[gpu];
    Room room = {books->free_bytes, books->n_jobs, books->load};

    for (unsigned i = 0; i < books->n_bookings; i++) {
        const Booking *booking = &search->snapshot->bookings[books->bookings[i]];

        if (search->contest->tenures[booking->holder].is_taken) {
            room.free_bytes += (int64_t)booking->bytes;
            room.n_jobs--;
            room.load -= profile_load(&search->snapshot->holders[booking->holder].profile);
        }
    }
    return room;
}

static bool fits(const Search *search, unsigned gpu)
{
    const Holder *job = &search->claimant->job;
    Room room = room_on(search, gpu);

    if (demand_is_whole(job->demand))
        return room.n_jobs == 0;
    if (search->claimant->minds_load && room.n_jobs > 0 &&
        room.load + profile_load(&job->profile) > search->snapshot->tuning->full_load)
        return false;
    return (int64_t)demand_cap_bytes(job->demand, &search->snapshot->gpus[gpu]) <= room.free_bytes;
}

static bool take_cheapest(Search *search, unsigned gpu)
{
    const SceneGpu *books = &search->contest->scene->gpus[gpu];
    Victim best = {.cause = CAUSE_NONE}, victim;

    for (unsigned i = 0; i < books->n_bookings; i++) {
        size_t index = search->snapshot->bookings[books->bookings[i]].holder;

        if (!search->contest->tenures[index].is_taken && yields(search, index, &victim) &&
            (best.cause == CAUSE_NONE || victim.loss < best.loss))
            best = victim;
    }
    if (best.cause == CAUSE_NONE)
        return false;
    mark(search, best.holder, true);
    g_array_append_val(search->contest->victims, best);
    return true;
}

/* Takes jobs off @gpu until the claimant fits there, and no more; or else takes none. */
static bool clear(Search *search, unsigned gpu)
{
    GArray *victims = search->contest->victims;
    unsigned first = victims->len;

    while (!fits(search, gpu)) {
        if (!take_cheapest(search, gpu)) {
            spare_from(search, first);
            return false;
        }
    }
    for (unsigned i = victims->len; i-- > first + 1;) {
        size_t index = victim_at(victims, i - 1)->holder;

        mark(search, index, false);
        if (fits(search, gpu))
            g_array_remove_index(victims, i - 1);
        else
            mark(search, index, true);
    }
    return true;
}

static double rate_on(const Search *search, unsigned gpu)
{
    double load = room_on(search, gpu).load + profile_load(&search->claimant->job.profile);

    return search->speed / MAX(load, 1);
}

static int by_falling_net(const void *a, const void *b)
{
    const Offer *first = a, *second = b;

    if (first->net != second->net)
        return first->net > second->net ? -1 : 1;
    return (first->gpu > second->gpu) - (first->gpu < second->gpu);
}

/* Lists the GPUs of the type in hand that could each be cleared, the best first. */
static void gather_offers(Search *search)
{
    Contest *contest = search->contest;
    const Demand *demand = search->claimant->job.demand;
    Offer best = {.net = -INFINITY};

    g_array_set_size(contest->offers, 0);
    FOR_EACH_GPU (gpu, gpu_set_without(contest->scene->of_kind[search->kind], search->barred)) {
        const PlacementGpu *target = &search->snapshot->gpus[gpu];

        contest->n_looks++;
        if (contest->scene->gpus[gpu].is_unsettled || target->is_unavailable ||
            (demand_is_whole(demand) && target->has_foreign_compute) || !clear(search, gpu))
            continue;

        Offer offer = {gpu, search->merit * rate_on(search, gpu) / demand->n_gpus};
        for (unsigned i = 0; i < contest->victims->len; i++) {
            const Victim *victim = victim_at(contest->victims, i);
            unsigned n_gpus = search->snapshot->holders[victim->holder].demand->n_gpus;

            offer.net -= victim->loss / MIN(n_gpus, demand->n_gpus);
        }
        spare_from(search, 0);
        if (demand_obstacle_on(demand, target) != OBSTACLE_NONE)
            continue;
        if (demand->n_gpus > 1)
            g_array_append_val(contest->offers, offer);
        else if (offer.net > best.net)
            best = offer;
    }
    if (isfinite(best.net))
        g_array_append_val(contest->offers, best);
    else if (contest->offers->len >= demand->n_gpus)
        g_array_sort(contest->offers, by_falling_net);
}

/* Returns whether a running claimant gains enough at @rate to pay for its restart. */
static bool is_worth_restart(const Search *search, double rate)
{
    const Tuning *tuning = search->snapshot->tuning;
    double cost_s = search->claimant->job.profile.cost_s[WAY_RESTART], now = search->tenure->rate;

    return rate >= tuning->faster_by * now &&
           search->length_s * (1 / now - 1 / rate) >= tuning->cost_factor * cost_s;
}

/* Returns whether the claimant is within the host and its quota, once the victims have left. */
static bool is_allowed(const Search *search, GpuSet gpus)
{
    Contest after = *search->contest;
    Holder job = search->claimant->job;

    if (search->tenure)
        job.host = (HostShare){0};
    for (unsigned i = 0; i < after.victims->len; i++) {
        size_t index = victim_at(after.victims, i)->holder;
        HostShare share = search->snapshot->holders[index].host;

        after.host.n_cpus += share.n_cpus;
        after.host.mem_bytes += after.tenures[index].way == WAY_RESTART ? share.mem_bytes : 0;
    }
    return contest_is_allowed(&after, &job, gpus);
}

/* Returns what it nets to take @gpus from the present victims, or -INFINITY if it may not. */
static double judge(const Search *search, GpuSet gpus)
{
    const GArray *victims = search->contest->victims;
    double rate = search->speed, loss = 0, loss_by_merit = 0;

    FOR_EACH_GPU (gpu, gpus)
        rate = MIN(rate, rate_on(search, gpu));
    for (unsigned i = 0; i < victims->len; i++) {
        const Victim *victim = victim_at(victims, i);

        loss += victim->loss;
        loss_by_merit += is_by_merit(victim->cause) ? victim->loss : 0;
    }

    double gain = search->merit * (rate - (search->tenure ? search->tenure->rate : 0));
    if (!search->tenure && victims->len == 0)
        return -INFINITY;
    if (search->tenure && search->tenure->kind == search->kind && victims->len > 0)
        return -INFINITY;
    if (!search->claimant->measures && ((search->tenure && !is_worth_restart(search, rate)) ||
                                        gain <= search->margin * loss_by_merit))
        return -INFINITY;
    return is_allowed(search, gpus) ? gain - loss : -INFINITY;
}

static bool wants_kind(const Search *search)
{
    const Snapshot *snapshot = search->snapshot;
    const Profile *profile = &search->claimant->job.profile;

    if (!search->tenure)
        return true;
    if (search->claimant->measures)
        return !merit_knows_speed(profile, search->kind);
    if (search->kind == search->tenure->kind
            ? profile_can(profile, WAY_MIGRATE) || !tuning_uses(snapshot->tuning, METHOD_BALANCE)
            : !merit_chooses_types(snapshot) || !merit_knows_speed(profile, search->kind) ||
                  !merit_knows_speed(profile, search->tenure->kind))
        return false;
    return is_worth_restart(search, search->speed);
}

/* Leaves the victims on @kind taken, and returns as judge() does. */
static double bid_on(Search *search, unsigned kind, GpuSet *gpus)
{
    Contest *contest = search->contest;
    const Holder *job = &search->claimant->job;
    GpuSet of_kind = contest->scene->of_kind[kind];
    unsigned n_cleared = 0;

    search->kind = kind;
    search->speed = merit_speed(search->snapshot, &job->profile, kind);
    if (gpu_set_is_empty(of_kind) || !wants_kind(search))
        return -INFINITY;
    search->gpus =
        merit_gpus(job->demand, &job->profile, &search->snapshot->gpus[gpu_set_first(of_kind)]);
    gather_offers(search);
    *gpus = GPU_SET_NONE;
    for (unsigned i = 0; n_cleared < job->demand->n_gpus; i++) {
        if (n_cleared + contest->offers->len - i < job->demand->n_gpus)
            return -INFINITY;

        unsigned gpu = g_array_index(contest->offers, Offer, i).gpu;
        if (clear(search, gpu)) {
            gpu_set_add(gpus, gpu);
            n_cleared++;
        }
    }
    return judge(search, *gpus);
}

/* Bars the GPUs that the claimant cannot use, and those on which it would delay a reservation. */
static void bar_gpus(Search *search)
{
    const Scene *scene = search->contest->scene;
    const Claimant *claimant = search->claimant;
    const Agenda *agenda = scene->agenda;
    const Profile *profile = &claimant->job.profile;
    double turn_s = merit_turn_s(scene->tuning, profile, merit_way_out(scene->snapshot, profile));

    if (claimant->only_on)
        search->barred = gpu_set_without(gpu_set_all(scene->snapshot->n_gpus), *claimant->only_on);
    if (search->tenure)
        search->barred = scene_gpus_of(scene, claimant->holder);
    for (unsigned i = 0; claimant->job.urgency == 0 && i < agenda->n_reservations; i++) {
        const Reservation *reservation = &agenda->reservations[i];
        bool is_firm = i == 0 && agenda->is_firm;

        if (reservation->job == claimant->job.job) {
            search->juniors_since = is_firm ? reservation->since : UINT64_MAX;
            break;
        }
        if (profile_can_yield(profile) ? is_firm && reservation->shadow_s < turn_s : i == 0)
            search->barred = gpu_set_or(search->barred, reservation->gpus);
    }
}

static void carry_out(const Search *search, GpuSet gpus)
{
    Contest *contest = search->contest;
    const Claimant *claimant = search->claimant;
    const GArray *victims = contest->best_victims;
    Cause own_cause = claimant->measures ? CAUSE_MEASURE : CAUSE_FASTER;

    for (unsigned i = 0; i < victims->len; i++) {
        const Victim *victim = victim_at(victims, i);
        const Holder *holder = &search->snapshot->holders[victim->holder];
        bool swaps = victim->swaps && victims->len == 1 && victim->cause != CAUSE_TYPE_SHARE &&
                     holder->demand->n_gpus == claimant->job.demand->n_gpus;

        contest_evict(contest, victim->holder, victim->cause, claimant->job.job,
                      swaps ? scene_gpus_of(contest->scene, claimant->holder) : GPU_SET_NONE);
        if (victim->cause == CAUSE_TYPE_SHARE && !claimant->measures)
            own_cause = CAUSE_TYPE_SHARE;
    }
    if (!search->tenure)
        contest_promise(contest, &claimant->job, gpus);
    else if (search->snapshot->gpus[gpu_set_first(gpus)].kind == search->tenure->kind)
        contest_evict(contest, claimant->holder, CAUSE_OVERLOAD, 0, gpus);
    else
        contest_evict(contest, claimant->holder, own_cause, 0, gpus);
}

bool contest_claim(Contest *contest, const Claimant *claimant)
{
    const Snapshot *snapshot = contest->scene->snapshot;
    const Tuning *tuning = snapshot->tuning;
    const Holder *job = &claimant->job;
    bool waits = claimant->holder == CLAIMANT_WAITS;
    Search search = {
        .contest = contest,
        .snapshot = snapshot,
        .claimant = claimant,
        .tenure = waits ? NULL : contest_tenure(contest, claimant->holder),
        .size = merit_size(tuning, job->demand, &job->profile, job->remaining_s),
        .length_s = merit_length_s(tuning, &job->profile, job->remaining_s),
        .margin = waits ? contest->margin : tuning->faster_by,
        .juniors_since = UINT64_MAX,
    };
    GpuSet gpus = GPU_SET_NONE, best_gpus = GPU_SET_NONE;
    double best_net = -INFINITY;

    if (!contest->victims) {
        contest->victims = g_array_new(FALSE, FALSE, sizeof(Victim));
        contest->best_victims = g_array_new(FALSE, FALSE, sizeof(Victim));
        contest->offers = g_array_new(FALSE, FALSE, sizeof(Offer));
    }
    search.merit = waits ? merit_of(tuning, job->demand, search.size) : search.tenure->merit;
    bar_gpus(&search);
    for (unsigned kind = 0; kind < snapshot->n_kinds; kind++) {
        double net = bid_on(&search, kind, &gpus);

        if (net > best_net) {
            best_net = net;
            best_gpus = gpus;
            g_array_set_size(contest->best_victims, 0);
            g_array_append_vals(contest->best_victims, contest->victims->data,
                                contest->victims->len);
        }
        spare_from(&search, 0);
    }
    if (isfinite(best_net))
        carry_out(&search, best_gpus);
    return isfinite(best_net);
}
