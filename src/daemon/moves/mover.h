/*
 * Carries out moves: suspending to host RAM, live migration, and restarts. What moves is decided
 * elsewhere. docs/moving.md describes the outcome.
 *
 * A move begins with one of the calls below and goes on by itself, across restarts of the daemon.
 * Meanwhile the job is JOB_RUNNING, books both its GPUs and its target, and can do no other move. A
 * JOB_SUSPENDED job books no GPU, and is in queue_suspended() in place of queue_running(). Its
 * grants name the GPUs that it left. Once it waits for room it is in queue_pending() too, and
 * placement resumes it.
 */
#pragma once

#include "daemon/daemon.h"

/* Whether a job can be moved in one way now. The texts last until the next call about any job. */
typedef struct {
    bool by_hand;
    bool automatically;
    const char *why_not; /* set unless both hold */
    double cost_s;       /* for which the job would stand still, by this machine's earlier moves */
} Ability;

typedef struct {
    Ability suspend; /* its cost covers the way out and the way back, which are about equal */
    Ability migrate; /* to GPUs of the same type, by way of host RAM */
    Ability restart; /* on any GPUs that suit its request */
    bool is_moving;
    double placed_s; /* since it last started, resumed or moved, or a move of it failed */
} Mobility;

/* Why a job is moved. The texts are copied into its history, which all users can read. */
typedef struct {
    const char *cause;  /* one lower-case word, as "balance" */
    const char *reason; /* in plain words, as "GPU 0 is overloaded" */
    bool is_by_hand;    /* else the job must be movable automatically */
} Motive;

/* Make it before runner_adopt_all(), and free it after the queue. */
Mover *mover_new(Daemon *daemon, GError **error);
void mover_free(Mover *mover);

/* Carries on with an earlier daemon's moves. Call it after runner_adopt_all(). */
void mover_adopt_all(Mover *mover);

/* Gives the jobs' GPUs their present indices, which change when one drops out or comes back. */
void mover_renumber(Daemon *daemon);

/* Call it after each census_take(). */
void mover_note_reading(Mover *mover);

/*
 * For a pending or suspended job, this tells what should hold all through its next run. It reads
 * the job's page, at a system call for each of its CUDA processes.
 */
Mobility mover_mobility(const Daemon *daemon, const Job *job);

/* Whether the job may be moved unasked however much work it has to lose. */
bool mover_is_trusted_with(const Daemon *daemon, const Job *job);

/*
 * These begin a move of a running job, or fail with the reason and leave it untouched. @to holds as
 * many of the inventory's GPUs as the job has, and may overlap those. It must have room, but the
 * caller answers for reservations and quotas. A restart with an empty @to queues the job again.
 */
bool mover_suspend(Daemon *daemon, Job *job, Wake wake, Motive motive, GError **error);
bool mover_migrate(Daemon *daemon, Job *job, GpuSet to, Motive motive, GError **error);
bool mover_restart(Daemon *daemon, Job *job, GpuSet to, Motive motive, GError **error);

/* Two jobs of one GPU each change places. Neither needs room before the other has left. */
bool mover_swap(Daemon *daemon, Job *a, Job *b, Motive motive, GError **error);

/* Changes what brings a suspended job back, and the reason that it shows, which may be NULL. */
void mover_set_wake(Daemon *daemon, Job *job, Wake wake, const char *suspension);

/* Works out again where the job can be restored, if it is suspended. */
void mover_review_places(const Daemon *daemon, Job *job);

/* Begins to restore a suspended job on the GPUs that placement has chosen. */
void mover_resume_on(Daemon *daemon, Job *job, GpuSet to);

/* Returns the list of the job's past moves, as JSON text. The caller frees it. */
char *mover_history(const Daemon *daemon, const Job *job);
