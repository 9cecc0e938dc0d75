/*
 * A job's life: its phases, what each change costs, and what can be measured of it. A job does no
 * work while it enters, leaves or migrates, and holds its GPUs all the same.
 */
#include <math.h>
#include <string.h>

#include "simulate/engine/state.h"

/* Of the driver's checkpoint, and of its restore. */
#define CHECKPOINT_S 1.0
#define CHECKPOINT_BYTES_PER_S 3e9

typedef enum {
    DRAW_RESTARTABLE,
    DRAW_MOVABLE,
    DRAW_PROGRESS,
    N_DRAWS,
} Draw;

/* SplitMix64's mixing, so that a job's lot depends on neither the policy nor the other jobs. */
static bool is_drawn(const World *world, size_t index, Draw draw, double fraction)
{
    uint64_t bits = world->options->seed * UINT64_C(0xd1342543de82ef95) +
                    (index * N_DRAWS + draw + 1) * UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53 < fraction;
}

Run *run_new(World *world, size_t index)
{
    const TraceJob *truth = &world->trace->jobs[index];
    const EngineOptions *options = world->options;
    bool may_stop = !(options->without & FEATURE_PREEMPTION);
    bool may_share = !(options->without & FEATURE_SHARING);
    Run *run = g_new(Run, 1);
    SimJob job = {
        .id = (int64_t)index + 1,
        .name = truth->name,
        .user = truth->user,
        .n_gpus = truth->n_gpus,
        .types = truth->types,
        .submit_s = truth->submit_s,
        .estimate_s = truth->estimate_s,
        .weight = truth->weight,
        .mem_bytes = may_share ? (uint64_t)truth->mem_mib << 20 : 0,
        .mem_fraction = may_share && !truth->mem_mib ? truth->mem_fraction : 0,
        .is_restartable =
            may_stop && is_drawn(world, index, DRAW_RESTARTABLE, options->restartable),
        .is_movable = may_stop && is_drawn(world, index, DRAW_MOVABLE, options->movable),
        .type = WORLD_NO_TYPE,
        .gpus = g_new(unsigned, truth->n_gpus),
    };

    *run = (Run){
        .job = job,
        .truth = truth,
        .reports_progress = is_drawn(world, index, DRAW_PROGRESS, options->progress),
        .offers = g_new(double, truth->n_gpus),
        .heap_index = HEAP_NOWHERE,
        .link.data = run,
    };
    g_queue_push_tail_link(&world->live, &run->link);
    return run;
}

void run_free(World *world, Run *run)
{
    g_queue_unlink(&world->live, &run->link);
    g_free(run->job.gpus);
    g_free(run->job.target);
    g_free(run->offers);
    g_free(run);
}

static JobOutcome *outcome_of(const World *world, const Run *run)
{
    return &world->outcome->jobs[run->job.id - 1];
}

void run_count(World *world, Run *run)
{
    double span_s = run->job.phase == PHASE_WAITING ? 0 : world->now_s - run->counted_at_s;

    run->counted_at_s = world->now_s;
    run->held_s += span_s;
    if (run->job.phase != PHASE_RUNNING) {
        world->outcome->moving_s += span_s * run->job.n_gpus;
        return;
    }
    run->done_s += span_s * run->part * run->speed;
    run->busy_s += span_s * run->part * run->truth->utilisation;
    run->sampled_s += span_s;
}

static double end_in_s(const Run *run)
{
    return MAX(run->truth->duration_s - run->done_s, 0) / (run->part * run->speed);
}

static bool is_sampled(const Run *run)
{
    return run->job.type != WORLD_NO_TYPE && run->sampled_types >> run->job.type & 1;
}

void run_plan(World *world, Run *run)
{
    double next_s = end_in_s(run), sample_s = MAX(WORLD_SAMPLE_S - run->sampled_s, 0);

    run->awaits_sample = world->scheduler->needs_samples && !is_sampled(run) && sample_s < next_s;
    heap_put(world->heap, run, world->now_s + (run->awaits_sample ? sample_s : next_s));
}

/* A running job gets its pace, and with that its event, when the contention is settled. */
static void set_phase(World *world, Run *run, Phase phase, double lasts_s)
{
    run_count(world, run);
    run->job.phase = phase;
    run->part = 0;
    devices_touch(world, run);
    if (phase == PHASE_WAITING)
        heap_remove(world->heap, run);
    else
        heap_put(world->heap, run, world->now_s + lasts_s);
}

static int by_number(const void *a, const void *b)
{
    return (int)*(const unsigned *)a - (int)*(const unsigned *)b;
}

static void take_gpus(World *world, Run *run, const unsigned *gpus)
{
    SimJob *job = &run->job;
    const TraceModel *model = &world->trace->models[run->truth->model];

    memmove(job->gpus, gpus, job->n_gpus * sizeof *gpus);
    qsort(job->gpus, job->n_gpus, sizeof *gpus, by_number);
    devices_take(world, run);
    run->speed = model->speed[job->type];
    if (model->spread_speed[job->type] > 0 && devices_are_spread(world, run))
        run->speed = model->spread_speed[job->type];
}

void world_start(World *world, SimJob *job, const unsigned *gpus, bool shares, double predicted_s)
{
    Run *run = (Run *)job;
    int type = (int)world->cluster->gpus[gpus[0]].type;

    g_assert(job->phase == PHASE_WAITING && (!job->is_suspended || type == job->type));
    if (job->type == WORLD_NO_TYPE) {
        outcome_of(world, run)->start_s = world->now_s;
        outcome_of(world, run)->predicted_s = (float)predicted_s;
    }
    if (type != job->type)
        run->sampled_s = 0;
    job->type = type;
    job->is_suspended = false;
    run->shares = shares;
    take_gpus(world, run, gpus);
    if (run->transit_s > 0)
        set_phase(world, run, PHASE_ENTERING, run->transit_s);
    else
        set_phase(world, run, PHASE_RUNNING, INFINITY);
}

double world_leave_s(const World *world, const SimJob *job, unsigned type, Stop stop)
{
    const ClusterType *of = &world->cluster->types[type];
    uint64_t bytes = trace_job_bytes(((const Run *)job)->truth, of);

    if (stop != STOP_SUSPEND)
        return stop == STOP_RESTART ? world->options->restart_cost_s / 2 : 0;
    /* Nodes copy side by side, and one node's GPUs in turn. Unknown memory is taken to be full. */
    return CHECKPOINT_S + (double)(bytes ? bytes : of->usable_bytes) *
                              MIN(job->n_gpus, world->widest_node[type]) / CHECKPOINT_BYTES_PER_S;
}

void world_stop(World *world, SimJob *job, Stop stop)
{
    Run *run = (Run *)job;

    g_assert(job->phase == PHASE_RUNNING);
    g_assert(stop == STOP_SUSPEND ? job->is_movable : job->is_restartable);
    job->is_suspended = stop == STOP_SUSPEND;
    outcome_of(world, run)->n_suspensions += job->is_suspended;
    outcome_of(world, run)->n_restarts += !job->is_suspended;
    run->transit_s = world_leave_s(world, job, (unsigned)job->type, stop);
    set_phase(world, run, PHASE_LEAVING, run->transit_s);
}

void world_migrate(World *world, SimJob *job, const unsigned *target)
{
    Run *run = (Run *)job;

    g_assert(job->phase == PHASE_RUNNING && job->is_movable);
    job->target = g_memdup2(target, job->n_gpus * sizeof *target);
    outcome_of(world, run)->n_migrations++;
    run->transit_s = world_leave_s(world, job, (unsigned)job->type, STOP_SUSPEND);
    set_phase(world, run, PHASE_MIGRATING, run->transit_s);
}

void world_pair_migrations(World *world, SimJob *a, SimJob *b)
{
    Run *first = (Run *)a, *second = (Run *)b;
    double due_s = MAX(first->due_s, second->due_s);

    g_assert(a->phase == PHASE_MIGRATING && b->phase == PHASE_MIGRATING);
    first->partner = second;
    second->partner = first;
    heap_put(world->heap, first, due_s);
    heap_put(world->heap, second, due_s);
}

static void cross(World *world, Run *run)
{
    /* The first of a pair takes both off their GPUs. */
    if (!run->has_left_source)
        devices_release(world, run);
    if (run->partner) {
        devices_release(world, run->partner);
        run->partner->has_left_source = true;
        run->partner->partner = NULL;
    }
    run->partner = NULL;
    run->has_left_source = false;
    take_gpus(world, run, run->job.target);
    g_clear_pointer(&run->job.target, g_free);
    set_phase(world, run, PHASE_ENTERING, run->transit_s);
}

static void end(World *world, Run *run)
{
    JobOutcome *outcome = outcome_of(world, run);

    /* Work is conserved, to within the rounding of the clock. */
    g_assert(fabs(run->done_s - run->truth->duration_s) <=
             1e-9 * (world->now_s + run->truth->duration_s));
    devices_release(world, run);
    set_phase(world, run, PHASE_WAITING, 0);
    world->busy_s += run->busy_s * run->job.n_gpus;
    outcome->held_s = run->held_s;
    outcome->type = (uint32_t)run->job.type;
    outcome_end_job(world->outcome, (size_t)run->job.id - 1, world->now_s);
}

JobEvent run_advance(World *world, Run *run)
{
    switch (run->job.phase) {
    case PHASE_ENTERING:
        set_phase(world, run, PHASE_RUNNING, INFINITY);
        return EVENT_ENTERED;
    case PHASE_LEAVING:
        devices_release(world, run);
        set_phase(world, run, PHASE_WAITING, 0);
        return EVENT_LEFT;
    case PHASE_MIGRATING:
        cross(world, run);
        return EVENT_CROSSED;
    default:
        run_count(world, run);
        if (!run->awaits_sample) {
            end(world, run);
            return EVENT_ENDED;
        }
        run->sampled_types |= 1u << run->job.type;
        devices_touch(world, run);
        run_plan(world, run);
        return EVENT_SAMPLED;
    }
}
