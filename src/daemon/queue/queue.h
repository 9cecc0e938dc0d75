/*
 * The jobs that have not ended, and the one way to change them.
 *
 * A change is made in memory and asks for a turn. A turn settles dependencies, runs placement,
 * commits every change at once, and only then acts on the new states and lets replies go out. So a
 * program never starts, and a submission is never acknowledged, before the store knows.
 */
#pragma once

#include "daemon/daemon.h"
#include "daemon/queue/dependents.h"

/* Called at the end of a turn. If @error is set, the turn's new jobs have been dropped. */
typedef void QueueTurnFunc(const GError *error, void *data);

/* For a module that follows the jobs, or keeps tables of its own. Any function may be NULL. */
typedef struct {
    /*
     * The job, which is never an array's head, has left the state @before. It has started if it is
     * now active and was not; it has stopped in the opposite case, and then still has its grants
     * and started_at. A start that cannot be committed is taken back at once. This must not change
     * any job's state.
     */
    void (*on_state)(Job *job, JobState before, void *data);
    /* The same for an array's head, once all its tasks have ended. */
    void (*on_array_end)(Job *head, void *data);
    /* The job has entered or left queue_pending(). One that is updated there does both. */
    void (*on_offer)(Job *job, bool is_offered, void *data);
    /* job_clock() has jumped by so much, and the jobs' times with it. Other times must follow. */
    void (*on_clock_jump)(double by_s, void *data);
    /* Writes what the module has unsaved, within each commit. That may yet be rolled back. */
    StoreWriteFunc *on_save;
    /* What on_save wrote is on disk. */
    void (*on_saved)(void *data);
    void *data;
} QueueObserver;

/* Loads the jobs that had not ended. The caller frees the result. */
Queue *queue_new(Daemon *daemon, GError **error);

/* Saves what is unsaved. The jobs' runs must have been let go, and observers must still live. */
void queue_free(Queue *queue);

void queue_observe(Queue *queue, QueueTurnFunc *on_turn, void *data);

/* Copies @observer. Add it before runner_adopt_all(), which ends jobs. */
void queue_add_observer(Queue *queue, const QueueObserver *observer);

/* Returns the job if it is in memory. One that has ended stays only until it is committed. */
Job *queue_find(const Queue *queue, int64_t id);

/*
 * These list Job by rising id, and change with the jobs' states. The pending ones are only those
 * that may start now: not held, with their dependency met, and within their array's limit. A
 * suspended job that waits for room is among them too, as is one on standby that wants its GPUs.
 */
const GPtrArray *queue_pending(const Queue *queue);
const GPtrArray *queue_running(const Queue *queue);
const GPtrArray *queue_suspended(const Queue *queue);

/* Lists the running jobs and then the suspended ones, as they are now. The caller frees it. */
GPtrArray *queue_list_active(const Queue *queue);

/* Lists all that is in memory by rising id, with the blocked jobs and the heads of arrays. */
const GQueue *queue_all(const Queue *queue);

/* Returns how many jobs and tasks of the user's have not ended. */
unsigned queue_count(const Queue *queue, uid_t uid);
unsigned queue_count_in(const Queue *queue, uid_t uid, JobState state);

/* Lists the uid_t of everyone who has had a job under this daemon, in the order of their first. */
const GArray *queue_users(const Queue *queue);

/* Returns why a waiting job is not in queue_pending(), or NULL if it is. The caller frees it. */
char *queue_explain_block(const Queue *queue, const Job *job);

Dependents *queue_dependents(const Queue *queue);

/* Takes and queues a new pending or held @job, with its tasks if it has any. Returns its id. A
 * guest has no @launch. */
int64_t queue_submit(Queue *queue, Job *job, const Launch *launch);

/* Not for an array's head, whose state follows from its tasks. */
void queue_set_state(Queue *queue, Job *job, JobState state, const char *reason);

/* Decides anew whether a pending or suspended job is blocked. */
void queue_review(Queue *queue, Job *job);

/* Offers a running job that is on standby to the scheduler, or takes the offer back. */
void queue_set_wanting(Queue *queue, Job *job, bool wants_gpus);

/* Saves and acts on a change to the job's name, request, launch, dependency or array limit. */
void queue_update(Queue *queue, Job *job);

/* Moves the times of all jobs in memory, and of the observers, after a jump of job_clock(). */
void queue_shift_times(Queue *queue, double by_s);

/* Has a job's other fields saved by the next turn. */
void queue_save_later(Queue *queue, Job *job);

/* Has the observers' tables saved within a moment, even if no job changes. */
void queue_save_tables(Queue *queue);

void queue_ask_for_turn(Queue *queue);

/* Holds all starts back for a moment, because of a @problem of the daemon's, like a full disk. */
void queue_hinder(Queue *queue, const char *problem);

/* Returns that problem, or NULL. */
const char *queue_hindrance(const Queue *queue);
