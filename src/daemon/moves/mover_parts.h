/*
 * What the mover's files share.
 *
 *     mobility.c       which ways are open to a job
 *     mover.c          how a move begins and ends
 *     mover_wake.c     what wakes a suspended job
 *     pilot.c          waiting: for the commit, the driver and fresh readings
 *     pilot_steps.c    the steps of a move through host RAM
 */
#pragma once

#include "daemon/moves/move_history.h"
#include "daemon/moves/mover.h"
#include "job/job_moves.h"
#include "page/job_page.h"

#define WHY_NOT_SIZE 400

struct Mover {
    Daemon *daemon;
    MoveHistory *history;
    GHashTable *pilots; /* by their job's id, so that they act in the same order in every run */
    struct event *tick;
    char why_not[N_TRIP_KINDS][WHY_NOT_SIZE];
};

/* Takes one job through its trip. All of it can be lost: a new one finds out where things stand. */
typedef struct {
    Daemon *daemon;
    Job *job;
    Checkpointer *checkpointer;
    struct event *timer;
    int64_t began_ns;

    bool awaits_commit;
    unsigned n_awaited_readings;
    bool has_reading; /* that was taken after the latest call, commit and pause */

    CheckpointAction action; /* of the latest call */
    double expected_s;       /* for it, or 0 */
    unsigned done;           /* a bit for each action that this step has completed */
    unsigned n_failures;     /* of calls in this step */
    unsigned n_saved;        /* processes, by the latest answer */
    unsigned n_on_gpus;
} Pilot;

/* mobility.c. Returns why the job's processes cannot make such a trip, or NULL if they can. */
const char *mobility_hazard(const Daemon *daemon, const GArray *processes, TripKind kind);

/* mover.c. These end the trip, and free its pilot. */
void mover_end_running(Daemon *daemon, Job *job);
void mover_end_suspended(Daemon *daemon, Job *job);

/* mover_wake.c. The tick goes on by itself while any job waits for a call or rests. */
void mover_watch_sleepers(Mover *mover);
void mover_on_tick(evutil_socket_t fd, short events, void *data);

/* Sets a rest after a resume that failed, twice as long as the last. The caller reviews the job. */
void mover_rest(Daemon *daemon, Job *job);

/* pilot.c. A pilot begins when the job is next committed. */
Pilot *pilot_new(Daemon *daemon, Job *job);
void pilot_free(void *data);
void pilot_note_commit(Pilot *pilot);
void pilot_note_reading(Pilot *pilot);

/* Each of these has pilot_advance() called again later. */
void pilot_go_to(Pilot *pilot, TripStep step);
void pilot_commit(Pilot *pilot);
void pilot_pause(Pilot *pilot, double delay_s);
void pilot_call(Pilot *pilot, CheckpointAction action);

/* Says what the trip waits for, and pauses. */
void pilot_stall(Pilot *pilot, const char *trouble);

/* Returns whether a fresh reading is there. If not, it asks for one, and advances when it is. */
bool pilot_has_reading(Pilot *pilot);

/* pilot_steps.c. The pilot may be gone when these return. */
void pilot_advance(Pilot *pilot);
void pilot_take_answer(Pilot *pilot, const CheckpointResult *result);
void pilot_give_up(Pilot *pilot, const char *failure);

/* move_places.c. Returns the GPUs on which a suspended job can be restored. */
GpuSet mover_places_to_resume(const Daemon *daemon, const Job *job);
