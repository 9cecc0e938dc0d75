/* Holding launches back: for the job's turn, for its ceiling, and to keep its backlog short. */
#pragma once

#include "interpose/lane.h"
#include "policy/gate.h"

/* Returns the job's gate, which is GATE_ALONE while the arbiter is silent. */
Gate gate_at(int64_t now_ns);

/* Whether launches need no attention: the job is alone and has no ceiling. */
bool gate_is_unwatched(Gate gate);

/* Whether the job must be able to stop within milliseconds. */
bool gate_is_tight(Gate gate);

/* Tells the arbiter that the job has turned idle or active, if it is taking turns. */
void gate_tell_arbiter(void);

/* Says that the time for which launches have been held so far no longer means anything. */
void gate_forget_wait(void);

/*
 * Waits until the program may launch into @stream, which is never 0. Returns what to pass to
 * gate_leave() after the launch: NULL if the launch is of no concern.
 */
Lane *gate_enter(CUstream stream);
void gate_leave(Lane *lane);
