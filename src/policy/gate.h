/* What the slice policy tells a job about launching. The values are part of the page's format. */
#pragma once

typedef enum {
    /* No other job is on its GPUs: launch, unwatched. */
    GATE_ALONE = 0,
    /* Its GPUs have time to spare: launch, but keep the backlog short enough to be stopped. */
    GATE_OPEN = 1,
    /* Its turn: launch, keep little in flight, and say at once when there is nothing to do. */
    GATE_LEASED = 2,
    /* Another job's turn: ask, and wait. */
    GATE_CLOSED = 3,
} Gate;
