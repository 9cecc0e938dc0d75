/*
 * One turn: placement, then moves, carried out as the daemon's schedule.c and mover would.
 *
 * Placement runs whenever a job may start. The running jobs are reviewed for moves at once if a new
 * job finds no room. Otherwise reviews keep a distance that grows with their number, so that their
 * cost for each job does not.
 */
#include <math.h>

#include "policy/balance.h"
#include "simulate/real/real.h"
#include "util/config.h"

#define REVIEW_S_PER_JOB 2.0

static unsigned methods_without(unsigned features)
{
    unsigned methods = TUNING_DEFAULT.methods;

    if (features & FEATURE_CHUNG)
        methods &= ~METHOD_BIT(METHOD_PREEMPT);
    if (features & FEATURE_GCFS)
        methods &= ~METHOD_BIT(METHOD_ROTATE);
    if (features & FEATURE_DCUDA)
        methods &= ~(METHOD_BIT(METHOD_BALANCE) | METHOD_BIT(METHOD_GATHER));
    if (features & FEATURE_MIXTRAN)
        methods &= ~METHOD_BIT(METHOD_TYPES);
    if (features & FEATURE_OEF)
        methods &= ~METHOD_BIT(METHOD_SHARES);
    return methods;
}

static bool can_migrate(const Real *real, const EngineOptions *options)
{
    bool has_one_node = false;

    for (unsigned type = 0; type < real->cluster->n_types; type++)
        has_one_node |= type_has_one_node(real->cluster, type);
    return has_one_node && options->movable > 0 && !(options->without & FEATURE_PREEMPTION);
}

#define ARRAY_OF(type) g_array_new(FALSE, FALSE, sizeof(type))

static void *create(World *world, Policy policy, const EngineOptions *options)
{
    g_autoptr(Config) config = config_new();
    Real *real = g_new0(Real, 1);

    real->world = world;
    real->cluster = world_cluster(world);
    real->without = options->without;
    real->tuning = TUNING_DEFAULT;
    real->tuning.methods = methods_without(options->without);
    real->half_life_s = config->usage_half_life_s;
    real->type_lists = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    real->samples = samples_new();
    real->members = g_new0(Member, world_n_users(world));
    real->active = g_ptr_array_new();
    real->running = g_ptr_array_new();
    real->agenda.n_starts = 1;
    real->reviewed_s = -INFINITY;
    real->warm = allocate_warm_new();
    real->balance = can_migrate(real, options) ? balance_new() : NULL;
    real->quotas = ARRAY_OF(Quota);
    real->standings = ARRAY_OF(Standing);
    real->owed = ARRAY_OF(double);
    real->holders = ARRAY_OF(Holder);
    real->bookings = ARRAY_OF(Booking);
    real->by_user = ARRAY_OF(Waiter);
    real->ordered = ARRAY_OF(Waiter);
    real->decisions = ARRAY_OF(Decision);
    real->moves = ARRAY_OF(Move);
    describe_gpus(real);
    return real;
}

static void destroy(void *state)
{
    Real *real = state;
    GArray *arrays[] = {real->quotas,  real->standings, real->owed,
                        real->holders, real->bookings,  real->by_user,
                        real->ordered, real->decisions, real->moves};

    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    for (unsigned user = 0; user < world_n_users(real->world); user++)
        g_clear_pointer(&real->members[user].line, line_free);
    while (real->residents.head)
        resident_free(real, real->residents.head->data);
    g_ptr_array_unref(real->active);
    g_ptr_array_unref(real->running);
    g_hash_table_unref(real->type_lists);
    allocate_warm_free(real->warm);
    g_clear_pointer(&real->balance, balance_free);
    samples_free(real->samples);
    g_free(real->members);
    g_free(real->gpus);
    g_free(real);
}

static void on_event(void *state, SimJob *job, JobEvent event)
{
    residents_on_event(state, job, event);
}

static SimJob *job_of(const Real *real, const Move *move)
{
    return resident_of(real->snapshot.holders[move->holder].demand)->job;
}

static void migrate(Real *real, const Move *move)
{
    SimJob *job = job_of(real, move);
    g_autofree unsigned *target = g_new(unsigned, job->n_gpus);
    unsigned n_gpus = 0;

    g_assert(gpu_set_size(move->to) == job->n_gpus);
    FOR_EACH_GPU (gpu, move->to)
        target[n_gpus++] = gpu;
    world_migrate(real->world, job, target);
    for (const Move *earlier = (const Move *)real->moves->data; earlier < move; earlier++) {
        if (earlier->job == move->partner && earlier->way == WAY_MIGRATE)
            world_pair_migrations(real->world, job_of(real, earlier), job);
    }
}

static void carry_out(Real *real, const Move *move)
{
    g_assert(profile_can(&real->snapshot.holders[move->holder].profile, move->way));
    real->is_outdated = true;
    if (move->way == WAY_MIGRATE)
        migrate(real, move);
    else
        world_stop(real->world, job_of(real, move),
                   move->way == WAY_SUSPEND ? STOP_SUSPEND : STOP_RESTART);
}

static unsigned n_waiting(const Real *real)
{
    return real->residents.length - real->running->len;
}

static bool has_agenda(const Real *real)
{
    return real->agenda.n_reservations > 0 || real->agenda.n_promises > 0;
}

static Decision *place(Real *real, bool is_hasty)
{
    describe_moment(real, is_hasty);
    g_array_set_size(real->decisions, (unsigned)real->snapshot.n_waiters);
    placement_decide(&real->snapshot, &real->agenda, (Decision *)real->decisions->data);
    return (Decision *)real->decisions->data;
}

static void start_jobs(Real *real, const Decision *decisions)
{
    real->may_start = real->has_arrival = false;
    for (size_t i = 0; i < real->snapshot.n_waiters; i++) {
        const Waiter *waiter = &real->snapshot.waiters[i];

        if (decisions[i].verdict != VERDICT_START)
            continue;
        resident_start(real, resident_of(waiter->demand), &decisions[i], waiter->run_s);
        /* The daemon plans again after a start, and then sees what waited out of view. */
        real->may_start |= waiter->hides_more;
    }
}

/* Where a lone waiter finds room, the running jobs' times have no say in where it starts. */
static bool start_lone_job(Real *real)
{
    if (n_waiting(real) != 1 || real->is_outdated || has_agenda(real))
        return false;

    const Decision *decision = place(real, true);
    if (decision->verdict == VERDICT_START)
        start_jobs(real, decision);
    real->agenda.n_reservations = 0;
    return n_waiting(real) == 0;
}

static double next_review_s(const Real *real)
{
    if (real->n_movable == 0 && n_waiting(real) == 0)
        return INFINITY;
    return MAX(real->reviewed_s + REVIEW_S_PER_JOB * (real->running->len + 1),
               real->has_news ? 0 : real->review_at_s);
}

static bool blocks_arrival(const Real *real, const Decision *decisions)
{
    for (size_t i = 0; real->has_arrival && i < real->snapshot.n_waiters; i++) {
        if (real->snapshot.waiters[i].waiting_s == 0 && decisions[i].verdict != VERDICT_START)
            return true;
    }
    return false;
}

static void take_turn(Real *real, bool reviews)
{
    const Snapshot *snapshot = &real->snapshot;
    const Decision *decisions = place(real, false);

    g_array_set_size(real->moves, 0);
    if (reviews || blocks_arrival(real, decisions)) {
        double rest_s =
            moves_decide(snapshot, decisions, &real->agenda, real->balance, real->moves);

        real->has_news = false;
        real->reviewed_s = snapshot->now_s;
        real->review_at_s = MIN(snapshot->now_s + rest_s, owed_due_s(real));
    }
    /* Moves go first, since a start changes the snapshot's holders. */
    for (unsigned i = 0; i < real->moves->len; i++)
        carry_out(real, &g_array_index(real->moves, Move, i));
    start_jobs(real, decisions);
}

static bool decide(void *state, double *again_s, GError **error)
{
    Real *real = state;
    double now_s = world_now_s(real->world);
    bool reviews = now_s >= next_review_s(real);
    bool places = real->may_start && (n_waiting(real) > 0 || has_agenda(real));

    if (reviews || places) {
        if (!owed_update(real, error))
            return false;
        if (reviews || !start_lone_job(real))
            take_turn(real, reviews);
    }
    *again_s = real->may_start && n_waiting(real) > 0 ? now_s : next_review_s(real);
    return true;
}

const Scheduler G_PASTE(REAL_SCHEDULER_, PLACEMENT_MAX_GPUS) = {
    .needs_samples = true,
    .uses_weights = true,
    .create = create,
    .destroy = destroy,
    .on_event = on_event,
    .decide = decide,
};
