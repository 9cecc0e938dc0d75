/* The event loop: all that happens at one moment, ends before arrivals, then the scheduler's turn.
 */
#include "simulate/engine.h"

#include <math.h>

#include "simulate/engine/state.h"
#include "util/error.h"

/* So that a scheduler cannot hold the clock still. */
#define LEAST_REST_S 0.001
/* With every GPU idle and no arrival to come. */
#define MAX_IDLE_TURNS 10000

static double next_due_s(const World *world)
{
    return world->heap->len > 0 ? ((const Run *)world->heap->pdata[0])->due_s : INFINITY;
}

static double next_arrival_s(const World *world, size_t n_arrived)
{
    return n_arrived < world->trace->n_jobs ? world->trace->jobs[n_arrived].submit_s : INFINITY;
}

static void pass_moment(World *world, void *state, size_t *n_arrived)
{
    while (next_due_s(world) <= world->now_s) {
        Run *run = world->heap->pdata[0];
        JobEvent event = run_advance(world, run);

        world->scheduler->on_event(state, &run->job, event);
        if (event == EVENT_ENDED)
            run_free(world, run);
    }
    while (next_arrival_s(world, *n_arrived) <= world->now_s)
        world->scheduler->on_event(state, &run_new(world, (*n_arrived)++)->job, EVENT_ARRIVED);
    contention_settle(world);
}

static bool play(World *world, void *state, GError **error)
{
    double again_s = INFINITY;
    unsigned n_idle_turns = 0;

    for (size_t n_arrived = 0; n_arrived < world->trace->n_jobs || world->live.length > 0;) {
        double event_s = MIN(next_due_s(world), next_arrival_s(world, n_arrived));

        n_idle_turns = isfinite(event_s) ? 0 : n_idle_turns + 1;
        if (!isfinite(MIN(event_s, again_s)) || n_idle_turns > MAX_IDLE_TURNS)
            return fail(error, ERROR_FAILED,
                        "job %" G_GINT64_FORMAT " of the trace is never started, though every GPU "
                        "is idle",
                        ((const Run *)world->live.head->data)->job.id);
        world->now_s = MIN(event_s, again_s);
        pass_moment(world, state, &n_arrived);
        again_s = INFINITY;
        if (!world->scheduler->decide(state, &again_s, error))
            return false;
        contention_settle(world);
        again_s = MAX(again_s, nextafter(world->now_s + LEAST_REST_S, INFINITY));
    }
    return true;
}

/* The GPUs' books and the jobs' are kept apart, and must agree. */
static void check_books(const World *world)
{
    double busy_s = 0;

    for (unsigned type = 0; type < world->cluster->n_types; type++) {
        g_assert(world->n_idle[type] == world->cluster->types[type].n_gpus);
        busy_s += world->outcome->totals[type].busy_s;
    }
    g_assert(fabs(busy_s - world->busy_s) <= 1e-6 * busy_s);
}

bool engine_run(Policy policy, const EngineOptions *options, Outcome *outcome, GError **error)
{
    World world = {
        .trace = outcome->trace,
        .cluster = outcome->cluster,
        .options = options,
        .scheduler = scheduler_find(policy, outcome->cluster->n_gpus, error),
        .outcome = outcome,
    };

    if (!world.scheduler)
        return false;
    world.heap = g_ptr_array_new();
    devices_open(&world);

    void *state = world.scheduler->create(&world, policy, options);
    bool has_finished = play(&world, state, error);
    if (has_finished)
        check_books(&world);
    else
        g_prefix_error(error, "under %s, ", policy_name(policy));
    world.scheduler->destroy(state);
    while (world.live.head)
        run_free(&world, world.live.head->data);
    devices_close(&world);
    g_ptr_array_unref(world.heap);
    return has_finished;
}
