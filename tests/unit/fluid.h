/* Shared GPUs as a fluid, for the tests of balancing: each GPU is divided by weight at once. */
#pragma once

#include <math.h>

#include "policy/balance.h"
#include "policy/division.h"

#define GIB (INT64_C(1) << 30)
#define FLUID_GPUS 16
#define FLUID_JOBS 64
#define FLUID_USERS 3
#define FLUID_STEP_S 0.5

typedef struct {
    unsigned gpu;
    double load;
    double weight; /* 0 for 1 */
    unsigned user;
    int64_t gib;      /* 0 for 1 */
    double ends_at_s; /* as predicted; 0 for unknown */
    bool is_fixed;
    bool is_unmeasured;
    bool is_dormant;

    Demand demand;
    unsigned target;
    double arrives_at_s; /* 0 unless it is moving */
    bool has_partner;
    double placed_at_s;
    double gpu_time_s;
    double stopped_s;
    unsigned n_moves;
} FluidJob;

typedef struct {
    PlacementGpu gpus[FLUID_GPUS];
    unsigned n_gpus;
    Quota quotas[FLUID_USERS];
    Standing standings[FLUID_USERS];
    Tuning tuning;
    Agenda agenda;
    Balance *balance;
    FluidJob jobs[FLUID_JOBS];
    unsigned n_jobs;
    double now_s;
    double again_s;
    unsigned n_moves[N_CAUSES];
    unsigned n_swapped;
} Fluid;

static inline Fluid *fluid_new(unsigned n_gpus)
{
    Fluid *fluid = g_new(Fluid, 1);

    *fluid = (Fluid){.n_gpus = n_gpus, .tuning = TUNING_DEFAULT, .balance = balance_new()};
    for (unsigned i = 0; i < n_gpus; i++)
        fluid->gpus[i] = (PlacementGpu){
            .type = "v100", .model = "v100", .total_bytes = 16 * GIB, .usable_bytes = 16 * GIB};
    for (unsigned user = 0; user < FLUID_USERS; user++) {
        fluid->quotas[user] = (Quota){QUOTA_NONE, QUOTA_NONE};
        fluid->standings[user].weight = 1;
    }
    return fluid;
}

static inline void fluid_free(Fluid *fluid)
{
    balance_free(fluid->balance);
    g_free(fluid);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fluid, fluid_free)

static inline FluidJob *fluid_add(Fluid *fluid, FluidJob job)
{
    job.gib = MAX(job.gib, 1);
    job.weight = job.weight > 0 ? job.weight : 1;
    job.demand = (Demand){.n_gpus = 1, .mem_bytes = (uint64_t)(job.gib * GIB)};
    job.placed_at_s = fluid->now_s;
    fluid->jobs[fluid->n_jobs] = job;
    return &fluid->jobs[fluid->n_jobs++];
}

static inline double fluid_cost_s(const FluidJob *job)
{
    return 2 * (1 + (double)(job->gib * GIB) / 3e9);
}

static inline Holder fluid_holder(const Fluid *fluid, unsigned number)
{
    const FluidJob *job = &fluid->jobs[number];

    return (Holder){
        .job = number + 1,
        .user = job->user,
        .remaining_s = job->ends_at_s > 0 ? job->ends_at_s - fluid->now_s : INFINITY,
        .demand = &job->demand,
        .profile = {.ways = job->is_fixed ? 0 : WAY_BIT(WAY_MIGRATE),
                    .cost_s = {[WAY_MIGRATE] = fluid_cost_s(job)},
                    .knows_load = !job->is_unmeasured,
                    .load = job->load,
                    .weight = job->weight,
                    .served_s = fluid->now_s},
        .transit = job->arrives_at_s > 0 ? TRANSIT_IN : TRANSIT_NONE,
        .placed_s = fluid->now_s - job->placed_at_s,
        .idle_s = job->is_dormant ? fluid->now_s : 0,
    };
}

static inline void fluid_send(Fluid *fluid, FluidJob *job, unsigned target)
{
    g_assert_false(job->is_fixed || job->arrives_at_s > 0 || target == job->gpu);
    job->target = target;
    job->arrives_at_s = fluid->now_s + fluid_cost_s(job);
    job->has_partner = false;
    job->n_moves++;
}

static inline void fluid_decide(Fluid *fluid)
{
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));
    Holder holders[FLUID_JOBS];
    Booking bookings[2 * FLUID_JOBS];
    Snapshot snapshot = {
        .gpus = fluid->gpus,
        .n_gpus = fluid->n_gpus,
        .quotas = fluid->quotas,
        .n_users = FLUID_USERS,
        .holders = holders,
        .n_holders = fluid->n_jobs,
        .bookings = bookings,
        .tuning = &fluid->tuning,
        .standings = fluid->standings,
        .now_s = fluid->now_s,
        .n_kinds = 2,
    };

    for (unsigned i = 0; i < fluid->n_jobs; i++) {
        const FluidJob *job = &fluid->jobs[i];

        holders[i] = fluid_holder(fluid, i);
        bookings[snapshot.n_bookings++] = (Booking){i, job->gpu, job->demand.mem_bytes, false};
        if (job->arrives_at_s > 0)
            bookings[snapshot.n_bookings++] =
                (Booking){i, job->target, job->demand.mem_bytes, false};
    }

    g_autoptr(Scene) scene = scene_new(&snapshot, NULL, &fluid->agenda, moves);
    balance_decide(scene, fluid->balance);
    fluid->again_s = scene->again_s;
    for (unsigned i = 0; i < moves->len; i++) {
        const Move *move = &g_array_index(moves, Move, i);

        fluid_send(fluid, &fluid->jobs[move->holder], gpu_set_first(move->to));
        fluid->jobs[move->holder].has_partner = move->partner != 0;
        fluid->n_moves[move->cause]++;
        fluid->n_swapped += move->partner != 0;
    }
}

static inline void fluid_serve(Fluid *fluid, unsigned gpu, double seconds)
{
    Stake stakes[FLUID_JOBS];
    double shares[FLUID_JOBS] = {0};
    size_t n_stakes = 0;
    int64_t gib = 0;

    for (unsigned i = 0; i < fluid->n_jobs; i++) {
        const FluidJob *job = &fluid->jobs[i];
        bool is_moving = job->arrives_at_s > 0;

        if ((is_moving && job->target == gpu) ||
            (job->gpu == gpu && !(is_moving && job->has_partner)))
            gib += job->gib;
        if (job->gpu == gpu && !is_moving)
            stakes[n_stakes++] = (Stake){job->user, fluid->standings[job->user].weight, job->weight,
                                         job->load, &shares[i]};
    }
    g_assert_cmpint(gib * GIB, <=, (int64_t)fluid->gpus[gpu].usable_bytes);
    division_share_out(stakes, n_stakes, 1);
    for (unsigned i = 0; i < fluid->n_jobs; i++)
        fluid->jobs[i].gpu_time_s += shares[i] * seconds;
}

static inline void fluid_pass(Fluid *fluid, double seconds)
{
    for (unsigned gpu = 0; gpu < fluid->n_gpus; gpu++)
        fluid_serve(fluid, gpu, seconds);
    fluid->now_s += seconds;
    for (FluidJob *job = fluid->jobs; job < fluid->jobs + fluid->n_jobs; job++) {
        job->stopped_s += job->arrives_at_s > 0 ? seconds : 0;
        if (job->arrives_at_s > 0 && job->arrives_at_s <= fluid->now_s + 1e-9) {
            job->gpu = job->target;
            job->arrives_at_s = 0;
            job->placed_at_s = fluid->now_s;
        }
    }
}

/* Runs for @seconds, with a decision at least every @step_s. Returns how many moves began. */
static inline unsigned fluid_run_by(Fluid *fluid, double seconds, double step_s)
{
    unsigned n_moves = 0;

    for (unsigned i = 0; i < N_CAUSES; i++)
        n_moves -= fluid->n_moves[i];
    for (double until_s = fluid->now_s + seconds; fluid->now_s < until_s - 1e-9;) {
        fluid_decide(fluid);

        double next_s = MIN(MIN(step_s, fluid->again_s), until_s - fluid->now_s);
        for (unsigned i = 0; i < fluid->n_jobs; i++) {
            if (fluid->jobs[i].arrives_at_s > 0)
                next_s = MIN(next_s, fluid->jobs[i].arrives_at_s - fluid->now_s);
        }
        fluid_pass(fluid, next_s);
    }
    for (unsigned i = 0; i < N_CAUSES; i++)
        n_moves += fluid->n_moves[i];
    return n_moves;
}

static inline unsigned fluid_run(Fluid *fluid, double seconds)
{
    return fluid_run_by(fluid, seconds, FLUID_STEP_S);
}

static inline unsigned fluid_count(const Fluid *fluid, unsigned gpu)
{
    unsigned count = 0;

    for (unsigned i = 0; i < fluid->n_jobs; i++)
        count += fluid->jobs[i].gpu == gpu;
    return count;
}
