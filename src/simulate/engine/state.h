/*
 * The truth, which only the files in this folder see. Between two changes a job's pace is constant,
 * so its counters are brought up to date only when something changes for it.
 */
#pragma once

#include "simulate/outcome.h"
#include "simulate/scheduler.h"

typedef struct Run Run;

/* A job between its arrival and its end. Work is in seconds at speed 1. */
struct Run {
    SimJob job; /* first, so that one converts to the other */
    const TraceJob *truth;
    bool reports_progress;
    bool shares;
    bool awaits_sample;   /* that is its next event, and not its end */
    bool has_left_source; /* its partner has crossed, and it is about to */
    uint32_t sampled_types;
    double speed;     /* alone on its GPUs */
    double part;      /* of that, which it gets now */
    double *offers;   /* the part that each of its GPUs could give it */
    Run *partner;     /* with which it crosses */
    double transit_s; /* that it takes to enter, after it has left */

    double counted_at_s;
    double done_s;
    double held_s;
    double busy_s;
    double sampled_s; /* on its present type */

    double due_s; /* its next event */
    unsigned heap_index;
    GList link; /* among the live jobs */
};

/* One of a job's GPUs. */
typedef struct {
    Run *run;
    unsigned rank; /* among the job's GPUs */
    uint64_t bytes;
} Seat;

typedef struct {
    GpuView view;
    GArray *seats;
    bool is_touched;  /* its jobs have changed, so its time must be divided again */
    bool is_affected; /* the pace of one has */
} Device;

typedef struct {
    unsigned first_gpu;
    unsigned n_gpus;
    unsigned n_idle;
} Node;

struct World {
    const Trace *trace;
    const Cluster *cluster;
    const EngineOptions *options;
    const Scheduler *scheduler;
    Outcome *outcome;
    double now_s;

    Device *devices;
    Node *nodes;
    unsigned n_idle[CLUSTER_MAX_TYPES];
    unsigned widest_node[CLUSTER_MAX_TYPES];
    GArray *touched; /* the numbers of those devices */
    GArray *affected;

    GQueue live;
    GPtrArray *heap; /* the jobs that have GPUs, by due_s */
    double busy_s;   /* the GPU time of the jobs that have ended */
};

static inline Seat *device_seat(const Device *device, unsigned i)
{
    return &g_array_index(device->seats, Seat, i);
}

static inline double run_measured_load(const Run *run)
{
    return run->sampled_types ? run->truth->utilisation : 1;
}

/* heap.c */
void heap_put(GPtrArray *heap, Run *run, double due_s);
void heap_remove(GPtrArray *heap, Run *run);
#define HEAP_NOWHERE G_MAXUINT

/* devices.c */
void devices_open(World *world);
void devices_close(World *world);
void devices_take(World *world, Run *run);
void devices_release(World *world, Run *run);
void devices_touch(World *world, const Run *run);

/* Returns whether the job's GPUs lie on more nodes than it needs. */
bool devices_are_spread(const World *world, const Run *run);

/* contention.c: divides the time of the touched devices, and sets their jobs' paces and events. */
void contention_settle(World *world);

/* runs.c */
Run *run_new(World *world, size_t index);
void run_free(World *world, Run *run);
void run_count(World *world, Run *run);

/* Sets the next event of a job in PHASE_RUNNING, whose counters are up to date. */
void run_plan(World *world, Run *run);

/* Carries out the event that is due, and returns which it was. */
JobEvent run_advance(World *world, Run *run);
