/*
 * How jobs on one GPU slow each other. A job wants its utilisation u of the GPU's time. The time is
 * divided as fairslice's leases divide it: evenly between users, by weight between one user's jobs,
 * and what one does not want goes to the others. A job that receives s runs at
 *
 *     part = min(s / u, the measured speed beside each neighbour)
 *
 * of its speed alone. A gang runs at the least part among its GPUs, and the time that it then
 * leaves on the others is lost. Power rises from idle to peak in step with the time used.
 */
#include <math.h>

#include "policy/division.h"
#include "simulate/engine/state.h"

/* What is left of a GPU's time when it switches contexts, for 25 µs, every 2 ms. */
#define SHARED_CAPACITY (2000.0 / 2025)
#define ROUNDING 1e-9

static void heed_neighbours(const World *world, const Device *device, const Seat *seat)
{
    double *part = &seat->run->offers[seat->rank];

    for (unsigned i = 0; i < device->seats->len; i++) {
        const Run *other = device_seat(device, i)->run;
        double measured = trace_pair_speed(world->trace, seat->run->truth->model,
                                           other->truth->model, (unsigned)other->job.type);

        if (other != seat->run && other->job.phase == PHASE_RUNNING && measured > 0)
            *part = fmin(*part, measured);
    }
}

static void divide_shared(const World *world, const Device *device)
{
    bool uses_weights = world->scheduler->uses_weights && !(world->options->without & FEATURE_GCFS);
    g_autofree Stake *stakes = g_new(Stake, device->seats->len);
    size_t n_stakes = 0;

    for (unsigned i = 0; i < device->seats->len; i++) {
        const Seat *seat = device_seat(device, i);
        const TraceJob *truth = seat->run->truth;

        if (seat->run->job.phase == PHASE_RUNNING)
            stakes[n_stakes++] = (Stake){
                .user = uses_weights ? truth->user : 0,
                .user_weight = 1,
                .weight = uses_weights ? truth->weight : 1,
                .want = truth->utilisation,
                .share = &seat->run->offers[seat->rank],
            };
    }
    division_share_out(stakes, n_stakes, SHARED_CAPACITY);
    for (unsigned i = 0; i < device->seats->len; i++) {
        const Seat *seat = device_seat(device, i);

        if (seat->run->job.phase == PHASE_RUNNING) {
            seat->run->offers[seat->rank] /= seat->run->truth->utilisation;
            heed_neighbours(world, device, seat);
        }
    }
}

static void divide(const World *world, const Device *device)
{
    unsigned n_running = 0;

    for (unsigned i = 0; i < device->seats->len; i++) {
        const Seat *seat = device_seat(device, i);

        seat->run->offers[seat->rank] = 1;
        n_running += seat->run->job.phase == PHASE_RUNNING;
    }
    if (n_running > 1)
        divide_shared(world, device);
}

static void affect(World *world, unsigned gpu)
{
    if (!world->devices[gpu].is_affected)
        g_array_append_val(world->affected, gpu);
    world->devices[gpu].is_affected = true;
}

static void set_pace(World *world, Run *run)
{
    double part = 1;

    for (unsigned rank = 0; rank < run->job.n_gpus; rank++)
        part = MIN(part, run->offers[rank]);
    if (part == run->part)
        return;
    run_count(world, run);
    run->part = part;
    run_plan(world, run);
    for (unsigned rank = 0; rank < run->job.n_gpus; rank++)
        affect(world, run->job.gpus[rank]);
}

static void record(World *world, unsigned gpu)
{
    Device *device = &world->devices[gpu];
    const ClusterType *type = &world->cluster->types[world->cluster->gpus[gpu].type];
    GpuActivity activity = {.n_jobs = device->seats->len};

    device->view.load = 0;
    for (unsigned i = 0; i < device->seats->len; i++) {
        const Run *run = device_seat(device, i)->run;

        device->view.load += run_measured_load(run);
        activity.busy += run->part * run->truth->utilisation;
        activity.demand += run->job.phase == PHASE_RUNNING ? run->truth->utilisation : 0;
    }
    g_assert(activity.busy <= 1 + ROUNDING);
    activity.watts = type->idle_watts + (type->peak_watts - type->idle_watts) * activity.busy;
    outcome_set_gpu(world->outcome, gpu, world->now_s, activity);
    device->is_affected = false;
}

void contention_settle(World *world)
{
    const unsigned *touched = (const unsigned *)world->touched->data;

    if (world->touched->len == 0)
        return;
    for (unsigned i = 0; i < world->touched->len; i++)
        divide(world, &world->devices[touched[i]]);
    for (unsigned i = 0; i < world->touched->len; i++) {
        Device *device = &world->devices[touched[i]];

        for (unsigned seat = 0; seat < device->seats->len; seat++) {
            Run *run = device_seat(device, seat)->run;

            /* Once is enough for a gang that is touched all over. */
            bool is_repeat =
                device_seat(device, seat)->rank > 0 && world->devices[run->job.gpus[0]].is_touched;
            if (run->job.phase == PHASE_RUNNING && !is_repeat)
                set_pace(world, run);
        }
        affect(world, touched[i]);
    }
    for (unsigned i = 0; i < world->touched->len; i++)
        world->devices[touched[i]].is_touched = false;
    for (unsigned i = 0; i < world->affected->len; i++)
        record(world, g_array_index(world->affected, unsigned, i));
    g_array_set_size(world->touched, 0);
    g_array_set_size(world->affected, 0);
}
