/*
 * How one GPU divides its time. Pure: the caller passes the time in.
 *
 * A context asks for service by raising its demand, a running total of nanoseconds, and has work
 * while it has been served less than that. Contexts with work take turns. A turn ends after a
 * quantum, even within a kernel, or when the work runs out; a change of context costs a switch.
 * Between two demands the future is fixed, so nobody has to be running for the GPU to work.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/clock.h"

#define QUANTUM_NS (2 * NS_PER_MS)
#define SWITCH_NS (25 * NS_PER_US)
#define SAMPLE_PERIOD_NS (200 * NS_PER_MS)
#define MAX_CONTEXTS 256

/* A context that has work. */
typedef struct {
    uint64_t process;
    int64_t served_ns;
    int64_t demand_ns;
    uint32_t context;
    uint32_t spinning; /* a kernel is waiting: it uses up its turns even with no demand left */
} Runner;

/* All zeros is an idle GPU. */
typedef struct {
    int64_t now_ns;
    int64_t busy_ns;
    int64_t busy_at_sample_ns; /* busy_ns when the current sample period began */
    int64_t sampled_busy_ns;   /* busy time within the last whole period */
    int64_t switch_left_ns;
    int64_t quantum_left_ns; /* 0 between turns */
    int64_t pruned_ns;       /* when runners were last checked for dead processes */
    uint32_t loaded;         /* the context that ran last */
    uint32_t run_reported;
    uint32_t n_runners;
    Runner runners[MAX_CONTEXTS]; /* in order of turns; the first holds the GPU */
} Timeline;

/* Learns that from @at_ns on, @runner is served without a break until further notice. */
typedef void RunObserver(void *data, const Runner *runner, int64_t at_ns);

/* Copies only the runners in use. It stays within bounds even if @from is being overwritten. */
void timeline_copy(Timeline *to, const Timeline *from);

/* Moves on to @now_ns. Returns how many runs began, and reports each to @observer, if not NULL. */
unsigned timeline_advance(Timeline *timeline, int64_t now_ns, RunObserver *observer, void *data);

/* Sets a context's demand and spinning. @request's served_ns counts only if it had no work. */
void timeline_submit(Timeline *timeline, const Runner *request);

/* Discards a context's work. */
void timeline_remove(Timeline *timeline, uint32_t context);

/* Returns NULL if @context has no work. */
const Runner *timeline_find(const Timeline *timeline, uint32_t context);

/* Returns when @context reaches @served_ns if no more work arrives, or @limit_ns if sooner. */
int64_t timeline_predict(const Timeline *timeline, uint32_t context, int64_t served_ns,
                         int64_t limit_ns);
