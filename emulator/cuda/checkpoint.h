/* Between the checkpoint calls (checkpoint.c) and the process that serves them. */
#pragma once

#include "cuda/driver.h"

/* What a process can hold that checkpoints do not survive. */
typedef enum {
    HAZARD_MANAGED,
    HAZARD_IPC,
    HAZARD_EXPORTED,
    HAZARD_IMPORTED,
    HAZARD_MULTICAST,
    HAZARD_PEER_ACCESS,
    N_HAZARDS,
} Hazard;

/* Changes the number of such things that the process holds. */
void hazard_count(Hazard hazard, int change);

/* Starts the thread that serves calls about this process. For cuInit. */
bool checkpoint_server_start(void);

/* Blocks for as long as @fault is the one that is injected into calls of @kind. */
void checkpoint_hang(CallKind kind, Fault fault);
