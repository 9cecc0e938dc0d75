/* A pilot waits for one thing at a time, and then advances. */
#include <math.h>

#include "daemon/moves/mover_parts.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/queue.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/text.h"

#define COMMIT_PATIENCE_S 5.0
#define FIRST_RETRY_S 0.25
#define LONGEST_RETRY_S 16.0
/* A call has hung once it takes this many times as long as it should, and two driver_timeouts. */
#define DEADLINE_FACTOR 5

static void set_timer(Pilot *pilot, double delay_s)
{
    int64_t delay_us = (int64_t)(delay_s * G_USEC_PER_SEC);
    struct timeval delay = {delay_us / G_USEC_PER_SEC, delay_us % G_USEC_PER_SEC};

    evtimer_add(pilot->timer, &delay);
}

static void set_trouble(const Pilot *pilot, const char *trouble)
{
    Job *job = pilot->job;
    char *safe = trouble ? text_safe(trouble) : NULL;

    if (g_strcmp0(safe, job->moves.trip->trouble) != 0) {
        job->revision++;
        queue_ask_for_turn(pilot->daemon->queue);
    }
    g_free(job->moves.trip->trouble);
    job->moves.trip->trouble = safe;
}

static void on_timer(evutil_socket_t fd, short events, void *data)
{
    Pilot *pilot = data;
    TripStep step = pilot->job->moves.trip->step;

    if (!pilot->awaits_commit) {
        pilot_advance(pilot);
    } else if (!pilot->job->is_unsaved || !queue_hindrance(pilot->daemon->queue)) {
        set_timer(pilot, FIRST_RETRY_S);
    } else if (step <= STEP_CHECKPOINT) {
        pilot_give_up(pilot, queue_hindrance(pilot->daemon->queue));
    } else {
        set_trouble(pilot, queue_hindrance(pilot->daemon->queue));
    }
}

static void save(Pilot *pilot, bool awaits_commit)
{
    pilot->awaits_commit = awaits_commit;
    pilot->job->revision++;
    queue_save_later(pilot->daemon->queue, pilot->job);
    queue_ask_for_turn(pilot->daemon->queue);
    pilot_pause(pilot, awaits_commit ? COMMIT_PATIENCE_S : 0);
}

Pilot *pilot_new(Daemon *daemon, Job *job)
{
    Pilot *pilot = g_new(Pilot, 1);

    *pilot = (Pilot){
        .daemon = daemon,
        .job = job,
        .checkpointer = checkpointer_new(daemon->base),
        .timer = evtimer_new(daemon->base, on_timer, pilot),
        .began_ns = clock_now_ns(),
    };
    if (!job->moves.processes)
        job->moves.processes = g_array_new(FALSE, FALSE, sizeof(CheckpointProcess));
    save(pilot, true);
    return pilot;
}

void pilot_free(void *data)
{
    Pilot *pilot = data;

    checkpointer_free(pilot->checkpointer);
    event_free(pilot->timer);
    g_free(pilot);
}

void pilot_go_to(Pilot *pilot, TripStep step)
{
    Trip *trip = pilot->job->moves.trip;
    /* Going back where the job was is right whatever the store says, so a full disk allows it. */
    bool goes_back = trip->step == STEP_CHECKPOINT && step == STEP_RESTORE;

    trip->step = step;
    pilot->done &= step == STEP_CHECKPOINT ? 1U << CHECKPOINT_LOCK : 0;
    pilot->n_failures = 0;
    set_trouble(pilot, NULL);
    save(pilot, step == STEP_CHECKPOINT || (step == STEP_RESTORE && !goes_back));
}

void pilot_commit(Pilot *pilot)
{
    save(pilot, true);
}

void pilot_note_commit(Pilot *pilot)
{
    if (!pilot->awaits_commit)
        return;
    pilot->awaits_commit = false;
    set_timer(pilot, 0);
}

void pilot_pause(Pilot *pilot, double delay_s)
{
    pilot->has_reading = false;
    set_timer(pilot, delay_s);
}

void pilot_stall(Pilot *pilot, const char *trouble)
{
    set_trouble(pilot, trouble);
    pilot_pause(pilot, fmin(FIRST_RETRY_S * exp2(pilot->n_failures), LONGEST_RETRY_S));
}

bool pilot_has_reading(Pilot *pilot)
{
    if (pilot->has_reading)
        return true;
    /* The first to arrive may have been taken before now. */
    pilot->n_awaited_readings = 2;
    monitor_refresh(pilot->daemon->monitor);
    return false;
}

void pilot_note_reading(Pilot *pilot)
{
    if (pilot->n_awaited_readings == 0)
        return;
    if (--pilot->n_awaited_readings > 0) {
        monitor_refresh(pilot->daemon->monitor);
        return;
    }
    pilot->has_reading = true;
    set_timer(pilot, 0);
}

static void on_answer(const CheckpointResult *result, void *data)
{
    Pilot *pilot = data;

    pilot->has_reading = false;
    pilot->n_saved = pilot->n_on_gpus = 0;
    for (unsigned i = 0; i < result->n_processes; i++) {
        pilot->n_saved += result->states[i] == PROCESS_SAVED;
        pilot->n_on_gpus +=
            result->states[i] == PROCESS_LOCKED || result->states[i] == PROCESS_RUNNING;
    }
    if (result->outcome == CHECKPOINT_DONE) {
        pilot->done |= 1U << pilot->action;
        proof_note_cost(pilot->daemon->proof, pilot->expected_s, result->took_s);
    } else {
        pilot->done = 0;
        pilot->n_failures++;
    }
    pilot_take_answer(pilot, result);
}

static unsigned list_changes(const Job *job, CheckpointMove *changes)
{
    const Trip *trip = job->moves.trip;
    const Grant *from = trip_from(job), *to = trip->target ? trip->target : job->grants;
    unsigned n_changes = 0;

    for (unsigned i = 0; i < job->n_grants; i++) {
        if (g_strcmp0(from[i].uuid, to[i].uuid) != 0)
            changes[n_changes++] = (CheckpointMove){from[i].uuid, to[i].uuid};
    }
    return n_changes;
}

void pilot_call(Pilot *pilot, CheckpointAction action)
{
    const Job *job = pilot->job;
    Proof *proof = pilot->daemon->proof;
    unsigned n_processes = job->moves.processes->len;
    double timeout_s = pilot->daemon->config->driver_timeout_s;
    double save_s = proof_save_s(proof, n_processes, job_image_bytes(job));
    double restore_s = proof_restore_s(proof, n_processes, job_image_bytes(job));
    CheckpointMove changes[PAGE_MAX_DEVICES];
    CheckpointRequest request = {
        .action = action,
        .processes = (const CheckpointProcess *)job->moves.processes->data,
        .n_processes = n_processes,
        .moves = changes,
        .n_moves = action == CHECKPOINT_RESTORE ? list_changes(job, changes) : 0,
        .lock_timeout_s = timeout_s,
        /* Any call may have to wait for a save or restore that an earlier daemon began. */
        .deadline_s = 2 * timeout_s + DEADLINE_FACTOR * MAX(save_s, restore_s),
    };

    pilot->action = action;
    pilot->expected_s = action == CHECKPOINT_SAVE && pilot->n_saved == 0        ? save_s
                        : action == CHECKPOINT_RESTORE && pilot->n_on_gpus == 0 ? restore_s
                                                                                : 0;
    if (n_processes > 0) {
        checkpointer_call(pilot->checkpointer, &request, on_answer, pilot);
        return;
    }
    pilot->done |= 1U << action;
    set_timer(pilot, 0);
}
