/*
 * The jobs that have not ended, and the one way to change them.
 *
 * A change is made in memory and asks for a turn. A turn runs placement, commits every change at
 * once, and only then acts on the new states and lets replies go out. So a program never starts,
 * and a submission is never acknowledged, before the store knows.
 */
#pragma once

#include "daemon/daemon.h"

/* Called at the end of every turn. If @error is set, the turn's new jobs have been dropped. */
typedef void QueueTurnFunc(const GError *error, void *data);

/* Loads the jobs that had not ended. The caller frees the result. */
Queue *queue_new(Daemon *daemon, GError **error);

/* Saves what is unsaved. The jobs' runs must have been let go. */
void queue_free(Queue *queue);

void queue_observe(Queue *queue, QueueTurnFunc *on_turn, void *data);

/* Returns the job if it is in memory. One that has ended stays only until it is committed. */
Job *queue_find(const Queue *queue, int64_t id);

/* These list Job by rising id, and change with the jobs' states. */
const GPtrArray *queue_pending(const Queue *queue);
const GPtrArray *queue_running(const Queue *queue);

/* Takes and queues a new @job, and returns its id. */
int64_t queue_submit(Queue *queue, Job *job, const Launch *launch);

void queue_set_state(Queue *queue, Job *job, JobState state, const char *reason);

/* Has a job's other fields saved by the next turn. */
void queue_save_later(Queue *queue, Job *job);

void queue_ask_for_turn(Queue *queue);

/* Holds all starts back for a moment, because of a @problem of the daemon's, like a full disk. */
void queue_hinder(Queue *queue, const char *problem);

/* Returns that problem, or NULL. */
const char *queue_hindrance(const Queue *queue);
