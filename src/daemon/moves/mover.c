/*
 * A move is a Trip in the job's row, and a Pilot in memory that works through it. The job's clock
 * stands still from the beginning of a move through host RAM until the job runs again.
 */
#include <signal.h>
#include <string.h>

#include "daemon/moves/move_room.h"
#include "daemon/moves/mover_parts.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/predict.h"
#include "daemon/schedule/schedule.h"
#include "daemon/views/tally.h"
#include "util/error.h"
#include "util/text.h"

/* A restore that the driver called good may still have damaged the job, which then shows soon. */
#define AFTERMATH_S 10.0

static Trip *begin(Daemon *daemon, Job *job, TripKind kind, TripStep step, Motive motive)
{
    Trip *trip = job->moves.trip = g_new(Trip, 1);

    *trip = (Trip){
        .kind = kind,
        .step = step,
        .cause = text_safe(motive.cause),
        .reason = text_safe(motive.reason),
        .began_at = job_clock(),
    };
    job->moves.n_begun++;
    if (step == STEP_LOCK) {
        job->moves.paused_at = trip->began_at;
        for (unsigned i = 0; i < job->n_grants; i++)
            job->grants[i].image_bytes = grant_used_bytes(&job->grants[i]);
    }
    g_hash_table_insert(daemon->mover->pilots, &job->id, pilot_new(daemon, job));
    schedule_note_change(daemon);
    return trip;
}

static bool differ(const Job *job, const Grant *from, const Grant *to)
{
    for (unsigned i = 0; from && to && i < job->n_grants; i++) {
        if (strcmp(from[i].uuid, to[i].uuid) != 0)
            return true;
    }
    return false;
}

static void end(Daemon *daemon, Job *job, const Grant *to)
{
    const Trip *trip = job->moves.trip;

    move_history_add(daemon->mover->history, job, trip_from(job), to);
    tally_add_move(daemon->tally, trip);
    job->moves.n_migrations += differ(job, trip_from(job), to);
    if (trip->failure)
        say("could not %s job %s: %s", trip_kind_name(trip->kind), job_label(job).text,
            trip->failure);
    g_hash_table_remove(daemon->mover->pilots, &job->id);
    g_clear_pointer(&job->moves.trip, trip_free);
    job->moves.placed_at = job_clock();
    job->revision++;
    queue_save_later(daemon->queue, job);
    schedule_note_change(daemon);
}

void mover_end_running(Daemon *daemon, Job *job)
{
    JobMoves *moves = &job->moves;

    if (!moves->trip->failure && moves->processes->len > 0) {
        proof_note_good(daemon->proof);
        moves->restored_at = job_clock();
    }
    end(daemon, job, job->grants);
    for (unsigned i = 0; i < job->n_grants; i++)
        job->grants[i].image_bytes = 0;
    g_array_set_size(moves->processes, 0);
    g_clear_pointer(&moves->suspension, g_free);
    moves->paused_s += MAX(moves->placed_at - moves->paused_at, 0);
    moves->paused_at = 0;
    moves->n_failed_resumes = 0;
    job->is_held_by_admin = false;
    runner_hold(job, PAGE_RUN);
    predict_go_on(daemon, job);
}

void mover_end_suspended(Daemon *daemon, Job *job)
{
    JobMoves *moves = &job->moves;
    Trip *trip = moves->trip;

    if (trip->origin) {
        g_free(job->grants);
        job->grants = g_steal_pointer(&trip->origin);
    }
    g_free(moves->suspension);
    moves->suspension = trip->failure
                            ? g_strdup_printf("it could not be restored: %s", trip->failure)
                            : g_strdup(trip->reason);
    if (trip->failure && trip->kind != TRIP_SUSPEND) {
        moves->wake = WAKE_FOR_ROOM;
        mover_rest(daemon, job);
    }
    moves->resumes_on = mover_places_to_resume(daemon, job);
    for (unsigned i = 0; i < job->n_grants; i++)
        job->grants[i].driver_bytes = 0;
    runner_hold(job, PAGE_SLEEP);
    end(daemon, job, NULL);
    queue_set_state(daemon->queue, job, JOB_SUSPENDED, NULL);
}

static bool check_ability(const Job *job, const Ability *ability, Motive motive, GError **error)
{
    if (job->state != JOB_RUNNING)
        return fail(error, ERROR_CONFLICT, "it is not running");
    return (motive.is_by_hand ? ability->by_hand : ability->automatically) ||
           fail(error, ERROR_CONFLICT, "%s", ability->why_not);
}

static bool check_count(const Daemon *daemon, const Job *job, GpuSet to, GError **error)
{
    g_assert(gpu_set_is_within(to, gpu_set_all(monitor_inventory(daemon->monitor)->n_gpus)));
    return gpu_set_size(to) == job->n_grants ||
           fail(error, ERROR_USAGE, "it has %u GPU%s, so name as many", job->n_grants,
                text_plural(job->n_grants));
}

/* Returns the job's grants as they would be on @to. GPUs that it has there keep their places. */
static Grant *plan_target(const Daemon *daemon, const Job *job, GpuSet to, GError **error)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    GpuSet fresh = to;

    if (!check_count(daemon, job, to, error))
        return NULL;
    FOR_EACH_GPU (gpu, to) {
        if (job_find_grant(job, inventory->gpus[gpu].uuid))
            gpu_set_remove(&fresh, gpu);
    }

    g_autofree Grant *target = g_memdup2(job->grants, job->n_grants * sizeof *target);
    for (Grant *grant = target; grant < target + job->n_grants; grant++) {
        int own = inventory_find(inventory, grant->uuid);

        if (own >= 0 && gpu_set_has(&to, (unsigned)own))
            continue;

        unsigned gpu = gpu_set_first(fresh);
        if (own < 0 || strcmp(inventory->gpus[own].type, inventory->gpus[gpu].type) != 0) {
            error_set(error, ERROR_CONFLICT, "GPU %u is of another type than its GPU %u", gpu,
                      grant->index);
            return NULL;
        }
        gpu_set_remove(&fresh, gpu);
        g_strlcpy(grant->uuid, inventory->gpus[gpu].uuid, sizeof grant->uuid);
        grant->index = gpu;
        grant->page_bytes = grant->driver_bytes = 0;
    }
    return g_steal_pointer(&target);
}

bool mover_suspend(Daemon *daemon, Job *job, Wake wake, Motive motive, GError **error)
{
    Mobility mobility = mover_mobility(daemon, job);

    if (!check_ability(job, &mobility.suspend, motive, error))
        return false;
    job->moves.wake = wake;
    begin(daemon, job, TRIP_SUSPEND, STEP_LOCK, motive);
    return true;
}

static Grant *plan_migration(Daemon *daemon, const Job *job, GpuSet to, Motive motive,
                             GError **error)
{
    Mobility mobility = mover_mobility(daemon, job);

    return check_ability(job, &mobility.migrate, motive, error)
               ? plan_target(daemon, job, to, error)
               : NULL;
}

bool mover_migrate(Daemon *daemon, Job *job, GpuSet to, Motive motive, GError **error)
{
    g_autofree Grant *target = plan_migration(daemon, job, to, motive, error);

    if (!target || !room_check_books(daemon, job, target, NULL, error))
        return false;
    begin(daemon, job, TRIP_MIGRATE, STEP_LOCK, motive)->target = g_steal_pointer(&target);
    return true;
}

bool mover_swap(Daemon *daemon, Job *a, Job *b, Motive motive, GError **error)
{
    Job *jobs[] = {a, b};

    if (a->n_grants != 1 || b->n_grants != 1 || a->grants[0].index == b->grants[0].index)
        return fail(error, ERROR_USAGE, "only jobs on two GPUs, one each, can change places");

    g_autofree Grant *for_a =
        plan_migration(daemon, a, gpu_set_of(b->grants[0].index), motive, error);
    g_autofree Grant *for_b =
        for_a ? plan_migration(daemon, b, gpu_set_of(a->grants[0].index), motive, error) : NULL;
    if (!for_b || !room_check_books(daemon, a, for_a, b, error) ||
        !room_check_books(daemon, b, for_b, a, error) ||
        !room_check_host(daemon, a, grant_used_bytes(a->grants) + grant_used_bytes(b->grants),
                         error))
        return false;
    for (int i = 0; i < 2; i++) {
        Trip *trip = begin(daemon, jobs[i], TRIP_MIGRATE, STEP_LOCK, motive);

        trip->target = i == 0 ? g_steal_pointer(&for_a) : g_steal_pointer(&for_b);
        trip->partner = jobs[1 - i]->id;
    }
    return true;
}

bool mover_restart(Daemon *daemon, Job *job, GpuSet to, Motive motive, GError **error)
{
    Mobility mobility = mover_mobility(daemon, job);
    g_autofree Grant *target = NULL;

    if (!check_ability(job, &mobility.restart, motive, error))
        return false;
    if (!gpu_set_is_empty(to)) {
        if (!check_count(daemon, job, to, error))
            return false;
        target = schedule_make_grants(daemon, job, to);
        if (!room_check_books(daemon, job, target, NULL, error))
            return false;
    }
    begin(daemon, job, TRIP_RESTART, STEP_SIGNAL, motive)->target = g_steal_pointer(&target);
    return true;
}

void mover_resume_on(Daemon *daemon, Job *job, GpuSet to)
{
    static const Motive MOTIVES[] = {
        [WAKE_BY_HAND] = {"manual", "it was resumed by hand", true},
        [WAKE_FOR_ROOM] = {"room", "its turn has come", false},
        [WAKE_ON_CALL] = {"wake", "it used its GPU again", false},
    };
    Grant *target = plan_target(daemon, job, to, NULL);

    /* A GPU that is lost may no longer show the type that it had. */
    if (!target) {
        mover_rest(daemon, job);
        queue_review(daemon->queue, job);
        return;
    }
    begin(daemon, job, TRIP_RESUME, STEP_FIND_ROOM, MOTIVES[job->moves.woken_from])->origin =
        job->grants;
    job->grants = target;
    queue_set_state(daemon->queue, job, JOB_RUNNING, NULL);
}

static bool has_crashed(const Job *job)
{
    int number = job->exit_code - 128;

    return number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGILL;
}

/* Programs fail by themselves too, so a mere failure only takes back the move's credit. */
static void judge_aftermath(Daemon *daemon, const Job *job)
{
    if (job->exit_code <= 0 || job->state == JOB_CANCELLED || job->state == JOB_TIMEOUT ||
        job->ended_at - job->moves.restored_at > AFTERMATH_S || job->moves.restored_at == 0)
        return;
    proof_take_back_good(daemon->proof);
    if (has_crashed(job))
        proof_note_harm(daemon->proof, job, "it crashed just after the move");
}

static void on_state(Job *job, JobState before, void *data)
{
    Mover *mover = data;
    Daemon *daemon = mover->daemon;
    Trip *trip = job->moves.trip;

    if (job->state == JOB_SUSPENDED) {
        job->moves.woken_from = WAKE_FOR_ROOM;
        mover_watch_sleepers(mover);
    }
    if (before == JOB_SUSPENDED && !job_is_active(job))
        job->is_held_by_admin = false;
    if (!trip && before == JOB_RUNNING && !job_is_active(job))
        judge_aftermath(daemon, job);
    if (!trip || job_is_active(job))
        return;

    bool has_stopped = trip->kind == TRIP_RESTART && job_is_waiting(job);
    if (has_stopped)
        proof_note_stop(daemon->proof, MAX(job->ended_at - trip->began_at, 0));
    else if (!trip->failure)
        trip->failure = g_strdup("the job ended meanwhile");
    if (trip->step > STEP_LOCK && trip->step < STEP_SIGNAL && has_crashed(job))
        proof_note_harm(daemon->proof, job, "it crashed in mid-move");
    end(daemon, job, has_stopped && job->moves.earlier_run_s > 0 ? trip->target : NULL);
}

static void each_pilot(const Mover *mover, void (*func)(Pilot *))
{
    GHashTableIter each;
    void *pilot;

    g_hash_table_iter_init(&each, mover->pilots);
    while (g_hash_table_iter_next(&each, NULL, &pilot))
        func(pilot);
}

static void on_saved(void *mover)
{
    each_pilot(mover, pilot_note_commit);
}

void mover_note_reading(Mover *mover)
{
    each_pilot(mover, pilot_note_reading);
}

Mover *mover_new(Daemon *daemon, GError **error)
{
    MoveHistory *history = move_history_new(daemon, error);

    if (!history)
        return NULL;

    Mover *mover = g_new(Mover, 1);
    *mover = (Mover){
        .daemon = daemon,
        .history = history,
        .pilots = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, pilot_free),
        .tick = evtimer_new(daemon->base, mover_on_tick, mover),
    };
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_state = on_state, .on_saved = on_saved, .data = mover});
    mover_watch_sleepers(mover);
    return mover;
}

void mover_adopt_all(Mover *mover)
{
    g_autoptr(GPtrArray) active = queue_list_active(mover->daemon->queue);

    for (unsigned i = 0; i < active->len; i++) {
        Job *job = active->pdata[i];

        job->moves.woken_from = WAKE_FOR_ROOM;
        /* If the last daemon could not save, the job runs already, and not where its page says. */
        if (job->moves.trip && job->moves.trip->step == STEP_RESTORE)
            runner_hold(job, PAGE_SLEEP);
        if (job->moves.trip)
            g_hash_table_insert(mover->pilots, &job->id, pilot_new(mover->daemon, job));
        else if (job->moves.n_begun > 0)
            runner_hold(job, job->state == JOB_SUSPENDED ? PAGE_SLEEP : PAGE_RUN);
    }
}

void mover_free(Mover *mover)
{
    g_hash_table_unref(mover->pilots);
    move_history_free(mover->history);
    event_free(mover->tick);
    g_free(mover);
}

char *mover_history(const Daemon *daemon, const Job *job)
{
    return move_history_list(daemon->mover->history, job);
}
