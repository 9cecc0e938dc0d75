/* All that passes from the truth to a scheduler. */
#include "simulate/engine/state.h"
#include "util/units.h"

double world_now_s(const World *world)
{
    return world->now_s;
}

const Cluster *world_cluster(const World *world)
{
    return world->cluster;
}

unsigned world_n_users(const World *world)
{
    return world->trace->n_users;
}

uint64_t world_shared_bytes(const World *world, const SimJob *job, unsigned type)
{
    if (job->mem_bytes == 0 && job->mem_fraction == 0)
        return 0;

    /* In whole MiB, as the daemon's caps are, so that fractions that add up to 1 fit together. */
    uint64_t bytes = trace_job_bytes(((const Run *)job)->truth, &world->cluster->types[type]);
    return bytes ? MAX(bytes & ~(MIB - 1), MIB) : 0;
}

Readings world_read(const World *world, const SimJob *job)
{
    const Run *run = (const Run *)job;
    const TraceJob *truth = run->truth;
    double span_s = job->phase == PHASE_WAITING ? 0 : world->now_s - run->counted_at_s;
    Readings readings = {
        .held_s = run->held_s + span_s,
        .busy_s = run->busy_s + span_s * run->part * truth->utilisation,
    };

    if (!run->sampled_types)
        return readings;
    readings.load = truth->utilisation;
    if (run->reports_progress)
        readings.fraction = (run->done_s + span_s * run->part * run->speed) / truth->duration_s;
    if (!(run->sampled_types >> job->type & 1))
        return readings;
    readings.speed = world->trace->models[truth->model].speed[job->type];
    if (run->reports_progress) {
        readings.pace_alone = run->speed / truth->duration_s;
        readings.pace = run->part * readings.pace_alone;
    }
    return readings;
}

double world_told_speed(const World *world, const SimJob *job, unsigned type)
{
    g_assert(world->scheduler->is_told_speeds);
    return trace_job_speed(world->trace, ((const Run *)job)->truth, type);
}

double world_told_length_s(const World *world, const SimJob *job)
{
    g_assert(world->scheduler->is_told_lengths);
    return ((const Run *)job)->truth->duration_s;
}
