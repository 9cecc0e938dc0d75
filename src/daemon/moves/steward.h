/*
 * Automatic moves: tells the policy what jobs want and how they can be moved, and has the mover
 * carry out what the policy decides. docs/balancing.md describes the outcome.
 */
#pragma once

#include "daemon/daemon.h"

/* Free it after the queue. */
Steward *steward_new(Daemon *daemon);
void steward_free(Steward *steward);

/* Finds out afresh how the running jobs can be moved. Call it after meters_read(). */
void steward_look(Steward *steward);

/* Forgets how @job could be moved at the latest look. Call it when its request has changed. */
void steward_review(Steward *steward, const Job *job);

/* Returns the policy's settings, or NULL if the config allows no automatic move. */
const Tuning *steward_tuning(const Steward *steward);

/* These fill in what only moves need. */
void steward_describe_holder(const Steward *steward, const Job *job, Holder *holder);
void steward_describe_waiter(const Steward *steward, const Job *job, double now, Waiter *waiter);

/* Returns whether a plan is due for the sake of moves, even if no job waits. */
bool steward_wants_plan(const Steward *steward);

/* Decides on moves, after placement has made @decisions for @snapshot, and begins them. */
void steward_move(Steward *steward, const Snapshot *snapshot, const Decision *decisions,
                  Agenda *agenda);
