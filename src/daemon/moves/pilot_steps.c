/*
 * A move through host RAM:
 *
 *     lock -> checkpoint -> find room -> restore -> unlock
 *                |              |
 *                '--------------'--> suspended
 *
 * A suspension ends after the checkpoint, and a resume begins at finding room. Every step can be
 * repeated, so a new daemon simply takes the stored one again. A move that fails goes on through
 * the later steps with its own GPUs as the destination.
 */
#include "daemon/measure/census.h"
#include "daemon/moves/move_room.h"
#include "daemon/moves/mover_parts.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/schedule.h"
#include "util/error.h"
#include "util/proc.h"
#include "util/text.h"

#define LOOK_AGAIN_S 0.02
/* How often a restore that left the job as it was is tried, and how often a call may hang. */
#define MAX_TRIES 3
/* For so many driver_timeouts, a held job may go on starting CUDA or finishing its work. */
#define SETTLE_TIMEOUTS 3

static bool is_done(const Pilot *pilot, CheckpointAction action)
{
    return pilot->done >> action & 1;
}

static void drop_target(Pilot *pilot, const char *failure)
{
    Trip *trip = pilot->job->moves.trip;

    if (!trip->failure)
        trip->failure = text_safe(failure);
    g_clear_pointer(&trip->target, g_free);
    schedule_note_change(pilot->daemon);
}

void pilot_give_up(Pilot *pilot, const char *failure)
{
    drop_target(pilot, failure);
    pilot_go_to(pilot, pilot->job->moves.trip->step == STEP_LOCK ? STEP_UNLOCK : STEP_RESTORE);
}

/* Returns whether the job's process @pid was not yet among those to be moved. */
static bool add_process(GArray *known, pid_t pid)
{
    Proc proc;

    if (!proc_read(pid, &proc))
        return false;
    for (unsigned i = 0; i < known->len; i++) {
        const CheckpointProcess *process = &g_array_index(known, CheckpointProcess, i);

        if (process->pid == pid && process->start_ticks == proc.start_ticks)
            return false;
    }
    g_array_append_vals(known, &(CheckpointProcess){pid, proc.start_ticks}, 1);
    return true;
}

/*
 * Returns the hazards that should pass if the job is left alone. A checkpoint waits for queued
 * work, and cannot be called off: a kernel that waits for a held call would block both for ever.
 * A process that is locked cannot tell of its work any more.
 */
static uint32_t passing_hazards(const Job *job, const GArray *processes)
{
    uint32_t hazards = 0;

    for (unsigned i = 0; i < processes->len; i++)
        hazards |= g_array_index(processes, PageProcess, i).hazards;
    return hazards & (PAGE_HAZARD_STARTING | (job->moves.processes->len ? 0 : PAGE_HAZARD_WORKING));
}

/* Returns true once all of the job's processes are locked, and have shown no hazard since. */
static bool lock_all(Pilot *pilot)
{
    Job *job = pilot->job;
    bool has_grown = false;

    runner_hold(job, PAGE_HOLD);
    if (!runner_page(job)) {
        pilot_give_up(pilot, "its page is lost");
        return false;
    }

    g_autoptr(GArray) processes = job_page_processes(runner_page(job));
    const char *hazard = mobility_hazard(pilot->daemon, processes, job->moves.trip->kind);
    uint32_t passing = passing_hazards(job, processes);
    double waited_s = (double)(clock_now_ns() - pilot->began_ns) / NS_PER_S;
    if (hazard) {
        pilot_give_up(pilot, hazard);
        return false;
    }
    if (passing && waited_s < SETTLE_TIMEOUTS * pilot->daemon->config->driver_timeout_s) {
        pilot_pause(pilot, LOOK_AGAIN_S);
        return false;
    }
    if (passing) {
        g_autofree char *failure = g_strconcat("it ", page_hazard_text(passing), NULL);

        pilot_give_up(pilot, failure);
        return false;
    }
    for (unsigned i = 0; i < processes->len; i++)
        has_grown |=
            add_process(job->moves.processes, g_array_index(processes, PageProcess, i).pid);
    /* A later daemon that gives the move up must know what to unlock. */
    if (has_grown) {
        pilot->done = 0;
        pilot_commit(pilot);
        return false;
    }
    if (is_done(pilot, CHECKPOINT_LOCK))
        return true;
    pilot_call(pilot, CHECKPOINT_LOCK);
    return false;
}

/* Returns how many of the job's processes the latest reading shows on the GPU of @grant. */
static unsigned count_on(const Pilot *pilot, const Grant *grant)
{
    const Daemon *daemon = pilot->daemon;
    int gpu = inventory_find(monitor_inventory(daemon->monitor), grant->uuid);
    unsigned count = 0;

    if (gpu < 0 || monitor_problem(daemon->monitor))
        return 0;

    const GArray *tenants = census_of(daemon->census, (unsigned)gpu)->tenants;
    for (unsigned i = 0; i < tenants->len; i++) {
        const Tenant *tenant = &g_array_index(tenants, Tenant, i);

        count += tenant->job_id == pilot->job->id && tenant->is_visible;
    }
    return count;
}

static void lock(Pilot *pilot)
{
    Job *job = pilot->job;
    g_autoptr(GError) error = NULL;

    if (!lock_all(pilot) || !pilot_has_reading(pilot))
        return;
    for (unsigned i = 0; i < job->n_grants; i++)
        job->grants[i].image_bytes = grant_used_bytes(&job->grants[i]);
    if (room_check_host(pilot->daemon, job, job_image_bytes(job), &error))
        pilot_go_to(pilot, STEP_CHECKPOINT);
    else
        pilot_give_up(pilot, error->message);
}

static void checkpoint(Pilot *pilot)
{
    Job *job = pilot->job;

    if (!is_done(pilot, CHECKPOINT_SAVE)) {
        if (lock_all(pilot))
            pilot_call(pilot, CHECKPOINT_SAVE);
        return;
    }
    runner_hold(job, PAGE_SLEEP);
    if (!pilot_has_reading(pilot))
        return;
    for (unsigned i = 0; i < job->n_grants; i++) {
        if (count_on(pilot, &job->grants[i]) > 0) {
            pilot_give_up(pilot, "the checkpoint left some of its memory on the GPU");
            return;
        }
    }
    if (job->moves.trip->kind == TRIP_SUSPEND)
        mover_end_suspended(pilot->daemon, job);
    else
        pilot_go_to(pilot, STEP_FIND_ROOM);
}

/* Returns the job that this one changes places with, if that is still on its way. */
static const Job *find_partner(const Pilot *pilot)
{
    const Job *other = queue_find(pilot->daemon->queue, pilot->job->moves.trip->partner);
    const Trip *trip = other ? other->moves.trip : NULL;

    return trip && trip->partner == pilot->job->id && trip->target ? other : NULL;
}

static void find_room(Pilot *pilot)
{
    Daemon *daemon = pilot->daemon;
    Job *job = pilot->job;
    const Trip *trip = job->moves.trip;
    const Job *partner = trip->target ? find_partner(pilot) : NULL;
    const Grant *to = trip->target ? trip->target : job->grants;
    g_autoptr(GError) error = NULL;

    if (partner && partner->moves.trip->step < STEP_FIND_ROOM) {
        pilot_pause(pilot, LOOK_AGAIN_S);
    } else if (!pilot_has_reading(pilot)) {
        return;
    } else if (room_check_books(daemon, job, to, partner, &error) &&
               room_check_free(daemon, job, to, &error)) {
        pilot_go_to(pilot, STEP_RESTORE);
    } else if (trip->target) {
        drop_target(pilot, error->message);
        pilot_pause(pilot, 0);
    } else {
        drop_target(pilot, error->message);
        mover_end_suspended(daemon, job);
    }
}

/* For a job that is wholly in host RAM, and cannot be restored where it was to go. */
static void turn_back(Pilot *pilot, const char *failure)
{
    bool had_target = pilot->job->moves.trip->target != NULL;

    drop_target(pilot, failure);
    if (had_target)
        pilot_go_to(pilot, STEP_FIND_ROOM);
    else
        mover_end_suspended(pilot->daemon, pilot->job);
}

/* A driver may report a restore on other GPUs as done, and leave the job where it was. */
static bool has_stayed(const Pilot *pilot, const Grant *from, const Grant *to)
{
    unsigned n_left = 0, n_arrived = 0;

    for (unsigned i = 0; i < pilot->job->n_grants; i++) {
        if (g_strcmp0(from[i].uuid, to[i].uuid) != 0) {
            n_left += count_on(pilot, &from[i]);
            n_arrived += count_on(pilot, &to[i]);
        }
    }
    return n_left > 0 && n_arrived == 0;
}

static void arrive(Pilot *pilot)
{
    Job *job = pilot->job;
    Trip *trip = job->moves.trip;

    if (trip->target) {
        for (unsigned i = 0; i < job->n_grants; i++) {
            trip->target[i].image_bytes = job->grants[i].image_bytes;
            trip->target[i].page_bytes = job->grants[i].page_bytes;
        }
        trip->origin = job->grants;
        job->grants = g_steal_pointer(&trip->target);
    }
    if (trip->origin && has_stayed(pilot, trip->origin, job->grants)) {
        drop_target(pilot, "the driver restored it where it was, and not on the other GPUs");
        proof_note_harm(pilot->daemon->proof, job, trip->failure);
        g_free(job->grants);
        job->grants = g_steal_pointer(&trip->origin);
    }
    schedule_note_change(pilot->daemon);
    pilot_go_to(pilot, STEP_UNLOCK);
}

static void restore(Pilot *pilot)
{
    Job *job = pilot->job;
    const Grant *to = job->moves.trip->target ? job->moves.trip->target : job->grants;
    g_autoptr(GError) error = NULL;

    /* This also starts the helper, which could take seconds between the reading and the restore. */
    if (!is_done(pilot, CHECKPOINT_GET_STATE)) {
        pilot_call(pilot, CHECKPOINT_GET_STATE);
    } else if (!pilot_has_reading(pilot)) {
        return;
    } else if (pilot->n_saved == 0) {
        arrive(pilot);
    } else if (pilot->n_failures >= MAX_TRIES && pilot->n_on_gpus == 0) {
        turn_back(pilot, job->moves.trip->trouble);
    } else if (room_check_free(pilot->daemon, job, to, &error)) {
        /* A hold that could lapse would let a new process start on the GPUs that the job left. */
        runner_hold(job, PAGE_SLEEP);
        pilot_call(pilot, CHECKPOINT_RESTORE);
    } else if (pilot->n_on_gpus == 0) {
        turn_back(pilot, error->message);
    } else {
        pilot_stall(pilot, error->message);
    }
}

static void unlock(Pilot *pilot)
{
    Job *job = pilot->job;

    if (is_done(pilot, CHECKPOINT_UNLOCK)) {
        mover_end_running(pilot->daemon, job);
        return;
    }
    if (pilot->n_failures == 0) {
        runner_hold(job, PAGE_HOLD);
        if (job->moves.trip->origin)
            runner_retarget(job);
    }
    pilot_call(pilot, CHECKPOINT_UNLOCK);
}

static void signal_for_restart(Pilot *pilot)
{
    int64_t grace_ns = (int64_t)(pilot->daemon->config->restart_grace_s * NS_PER_S);

    runner_tell(pilot->job, (KeeperCommand){.verb = KEEPER_RESTART, .grace_ns = grace_ns});
}

static void kill_harmed(Pilot *pilot)
{
    runner_tell(pilot->job, (KeeperCommand){.verb = KEEPER_KILL_HARMED});
}

void pilot_advance(Pilot *pilot)
{
    static void (*const STEPS[N_STEPS])(Pilot *) = {
        [STEP_LOCK] = lock,           [STEP_CHECKPOINT] = checkpoint,
        [STEP_FIND_ROOM] = find_room, [STEP_RESTORE] = restore,
        [STEP_UNLOCK] = unlock,       [STEP_SIGNAL] = signal_for_restart,
        [STEP_KILL] = kill_harmed,
    };

    STEPS[pilot->job->moves.trip->step](pilot);
}

static bool is_any_broken(const CheckpointResult *result)
{
    for (unsigned i = 0; i < result->n_processes; i++) {
        if (result->states[i] == PROCESS_BROKEN)
            return true;
    }
    return false;
}

void pilot_take_answer(Pilot *pilot, const CheckpointResult *result)
{
    Job *job = pilot->job;
    TripStep step = job->moves.trip->step;

    if (is_any_broken(result)) {
        const char *problem = result->problem ? result->problem : "the driver lost its GPU state";

        proof_note_harm(pilot->daemon->proof, job, problem);
        drop_target(pilot, problem);
        pilot_go_to(pilot, STEP_KILL);
    } else if (step == STEP_UNLOCK && pilot->n_saved > 0 && !job->moves.trip->origin) {
        /* The driver has finished a checkpoint that was given up as hung. */
        pilot_go_to(pilot, STEP_RESTORE);
    } else if (result->outcome == CHECKPOINT_DONE) {
        pilot_advance(pilot);
    } else if (step <= STEP_CHECKPOINT) {
        pilot_give_up(pilot, result->problem);
    } else {
        if (result->outcome == CHECKPOINT_HUNG && pilot->n_failures >= MAX_TRIES)
            proof_note_harm(pilot->daemon->proof, job, result->problem);
        /* Processes that the driver has not locked need not wait for it to answer. */
        if (step == STEP_UNLOCK)
            runner_hold(job, PAGE_RUN);
        pilot_stall(pilot, result->problem);
    }
}
