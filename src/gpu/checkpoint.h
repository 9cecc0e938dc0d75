/*
 * The driver's cuCheckpointProcess* calls, for the daemon's event loop.
 *
 * Any of them may hang, so a Checkpointer makes them in a helper process of its own, behind a
 * deadline. Use one for each move: moves then stall neither each other nor the polling of NVML.
 * The helper starts with the first call, and makes no context, so it holds no GPU memory.
 *
 * A process is named by its pid and start time, which the helper checks just before each driver
 * call. One that has ended is reported as gone and left alone. No process is ever signalled.
 *
 * If the daemon dies or frees the Checkpointer in mid-call, the helper lets the driver finish
 * with the process in hand, touches no other, and exits, by the deadline at the latest. Nothing is
 * undone. A later call on that process waits for that helper, so CHECKPOINT_GET_STATE tells a new
 * daemon where each process has come to rest. The same holds after CHECKPOINT_HUNG, except that
 * the driver may still finish the call that was given up, or hang again.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * An action takes the processes one at a time, and passes over those that are gone, have no CUDA,
 * or are already where it leads. So it may be repeated. It stops at the first failure, except for
 * unlocking, which frees all that it can. A failed lock leaves the earlier processes locked.
 */
typedef enum {
    CHECKPOINT_GET_STATE,
    CHECKPOINT_LOCK,    /* running -> locked; passes over saved ones too */
    CHECKPOINT_SAVE,    /* locked -> saved: waits for queued work, then frees the GPUs */
    CHECKPOINT_RESTORE, /* saved -> locked; passes over running ones too */
    CHECKPOINT_UNLOCK,  /* locked -> running */
} CheckpointAction;

typedef enum {
    PROCESS_UNKNOWN, /* the driver did not tell */
    PROCESS_RUNNING,
    PROCESS_LOCKED,
    PROCESS_SAVED,
    PROCESS_BROKEN,  /* a failed save or restore has cost it its GPU state for good */
    PROCESS_NO_CUDA, /* it has not called cuInit, or is a forked child of one that has */
    PROCESS_GONE,
} ProcessState;

typedef enum {
    CHECKPOINT_DONE,
    CHECKPOINT_BUSY,        /* a process was still within a driver call at the lock's timeout */
    CHECKPOINT_UNSUPPORTED, /* by this driver, or for what a process holds */
    CHECKPOINT_NO_ROOM,
    CHECKPOINT_FAILED,
    CHECKPOINT_HUNG, /* the deadline passed, or the helper died: every state is unknown */
} CheckpointOutcome;

typedef struct {
    pid_t pid;
    uint64_t start_ticks; /* as in Proc */
} CheckpointProcess;

/* UUIDs as NVML gives them. Both GPUs must be of one type. */
typedef struct {
    const char *from; /* where the processes were when they were saved */
    const char *to;
} CheckpointMove;

typedef struct {
    CheckpointAction action;
    const CheckpointProcess *processes;
    unsigned n_processes;
    /*
     * For a restore: the GPUs that change, or none. The helper completes them to a permutation of
     * all of the GPUs, as the driver demands: with A -> B alone, B -> A and the rest stay.
     */
    const CheckpointMove *moves;
    unsigned n_moves;
    double lock_timeout_s; /* for a lock: how long each process has to leave its driver calls */
    double deadline_s;     /* for the whole call; starting the helper takes a real driver seconds */
} CheckpointRequest;

typedef struct {
    CheckpointOutcome outcome;
    const char *problem;        /* for users; NULL if done */
    const ProcessState *states; /* afterwards, in the order of the request */
    unsigned n_processes;
    double took_s;
} CheckpointResult;

typedef struct Checkpointer Checkpointer;

/* @result lasts until the function returns. It may make the next call, or free the Checkpointer. */
typedef void CheckpointFunc(const CheckpointResult *result, void *data);

Checkpointer *checkpointer_new(struct event_base *base);

/* The function of a call in progress is never called. */
void checkpointer_free(Checkpointer *checkpointer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkpointer, checkpointer_free)

/* One call at a time. @request is copied. @on_done is called once, and always from the loop. */
void checkpointer_call(Checkpointer *checkpointer, const CheckpointRequest *request,
                       CheckpointFunc *on_done, void *data);

/* Returns "running", "locked" and so on. */
const char *process_state_name(ProcessState state);
