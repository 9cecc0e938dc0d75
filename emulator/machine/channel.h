/*
 * A context's connection to its GPU's shared timeline.
 *
 * To change the timeline, a process copies it, advances the copy to the present, writes it to a
 * draft of its own and publishes that by compare-and-swap. One that dies or stops on the way has
 * changed nothing. Calls on one channel must not overlap.
 */
#pragma once

#include "machine/machine.h"

typedef struct {
    /* The owner sets these two, then calls channel_update(). */
    int64_t demand_ns;
    unsigned n_spinning;

    int64_t served_ns;
    Timeline view; /* as of the last update */

    const Machine *machine;
    Gpu *gpu;
    Runner submitted;
} Channel;

/* Returns false if the GPU has no room for another context. */
bool channel_open(Channel *channel, const Machine *machine, unsigned gpu);

/* Discards any work left. */
void channel_close(Channel *channel);

/* Submits any new demand, and brings served_ns and the view up to the present. */
void channel_update(Channel *channel);

/* Returns when to look again for the service to have reached @served_ns. */
int64_t channel_predict(const Channel *channel, int64_t served_ns);

/* Returns when the service reached @served_ns, or 0 if that is forgotten. */
int64_t channel_recall(const Channel *channel, int64_t served_ns);

/* Gives the present timeline to a process that has no context. */
void channel_observe(const Machine *machine, unsigned gpu, Timeline *timeline);
