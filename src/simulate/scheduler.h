/* What the engine drives: one policy's state and decisions. */
#pragma once

#include "simulate/policies.h"
#include "simulate/world.h"

typedef struct {
    bool is_told_speeds;
    bool is_told_lengths;
    bool needs_samples; /* if not, no job is ever sampled */
    bool uses_weights;  /* in dividing a GPU's time; if not, the driver divides it evenly */

    /* Returns the state that the others are given. @options outlive it. */
    void *(*create)(World *world, Policy policy, const EngineOptions *options);
    void (*destroy)(void *state);

    /* It may not act on the world. */
    void (*on_event)(void *state, SimJob *job, JobEvent event);

    /*
     * Follows all the events of one moment. Sets @again_s to the time at which it wants a turn even
     * if nothing happens, which is INFINITY unless it does.
     */
    bool (*decide)(void *state, double *again_s, GError **error);
} Scheduler;

extern const Scheduler FIFO_SCHEDULER; /* easy too */
extern const Scheduler SJF_SCHEDULER;
extern const Scheduler STATIC_SCHEDULER;
extern const Scheduler GAVEL_SCHEDULER;
extern const Scheduler TENANTS_SCHEDULER;

/* The daemon's policy, compiled for up to so many GPUs. A narrower one is quicker. */
extern const Scheduler REAL_SCHEDULER_64;
extern const Scheduler REAL_SCHEDULER_128;
extern const Scheduler REAL_SCHEDULER_1024;
extern const Scheduler REAL_SCHEDULER_8192;

/* Returns NULL, with @error set, if the policy cannot handle so many GPUs. */
const Scheduler *scheduler_find(Policy policy, unsigned n_gpus, GError **error);
