/* Between the engine's queues (engine.c) and the threads that wait on them (engine_threads.c). */
#pragma once

#include "cuda/engine.h"

/* Marks as running, and returns, an operation whose effect is due, or returns NULL. */
Op *engine_claim_effect(void);

/* Runs the effect of a claimed operation. May block. */
void engine_run_effect(Op *op);

/* Returns when the host next has to act for a queue, or @limit_ns. Expects recent progress. */
int64_t engine_next_attention(int64_t limit_ns);

/* Start the engine's thread and the host functions' thread, unless they are running. */
bool threads_start_engine(void);
bool threads_start_callbacks(void);

/* Hands a claimed host function to its thread. */
void threads_call_back(Op *op);

/* Says that the time of the next attention may have come forward. */
void threads_replan(void);

/* Says that something happened which the timeline could not predict. */
void threads_announce(void);
