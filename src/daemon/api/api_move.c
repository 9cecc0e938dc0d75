/*
 * POST /v1/jobs/ID/suspend, /resume and /migrate. The answer comes once the move is committed, and
 * the job's "move" is null again when it is over. Asking for what is so already is no error.
 */
#include <string.h>

#include "daemon/api/api_common.h"
#include "daemon/moves/move_room.h"
#include "daemon/moves/mover.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/schedule.h"
#include "job/job_moves.h"
#include "util/error.h"

typedef bool Steer(const Call *call, Job *job, Motive motive, GError **error);

static bool check_is_active(const Job *job, GError **error)
{
    if (job_has_ended(job))
        return fail(error, ERROR_CONFLICT, "it has ended");
    if (job->array)
        return fail(error, ERROR_USAGE, "it is an array; name one of its tasks");
    return job_is_active(job) ||
           fail(error, ERROR_CONFLICT, "it has not started; 'hold' and 'release' steer such a job");
}

static bool steer(const Call *call, const char *verb, Steer *func, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = api_find_to_steer(call, verb, &stored, error);
    g_autofree char *reason =
        g_strdup_printf("%s asked for it", user_name(call->peer.credentials.uid));

    if (!job)
        return false;
    runner_read_usage(job);
    if (!check_is_active(job, error) || !func(call, job, (Motive){"manual", reason, true}, error)) {
        g_prefix_error(error, "cannot %s job %s: ", verb, job_label(job).text);
        return false;
    }
    call_reply_after_commit(call, job->id);
    return true;
}

static bool suspend(const Call *call, Job *job, Motive motive, GError **error)
{
    const Trip *trip = job->moves.trip;

    if (job->state == JOB_SUSPENDED || (trip && trip->kind == TRIP_SUSPEND))
        mover_set_wake(call->daemon, job, WAKE_BY_HAND, motive.reason);
    else if (!mover_suspend(call->daemon, job, WAKE_BY_HAND, motive, error))
        return false;
    job->is_held_by_admin |= job->uid != call->peer.credentials.uid;
    return true;
}

/* The job takes its turn like any that waits, so its owner gains nothing by this. */
static bool resume(const Call *call, Job *job, Motive motive, GError **error)
{
    const Trip *trip = job->moves.trip;

    if (job->is_held_by_admin && !call->peer.is_admin)
        return fail(error, ERROR_DENIED, "an administrator has suspended it, so only one can");
    if (trip && trip->kind == TRIP_SUSPEND)
        return fail(error, ERROR_CONFLICT, "it is being moved");
    job->is_held_by_admin = false;
    if (job->state == JOB_SUSPENDED)
        mover_set_wake(call->daemon, job, WAKE_FOR_ROOM, NULL);
    return true;
}

static bool read_target(const Call *call, GpuSet *to, GError **error)
{
    g_autoptr(json_t) body = api_read_body(call, error);
    const char *text = NULL;

    if (!body)
        return false;
    if (json_unpack(body, "{s:s !}", "to", &text) < 0 || !*text)
        return fail(error, ERROR_USAGE, "\"to\" must be a string that lists GPUs, such as \"1\"");

    g_auto(GStrv) names = g_strsplit(text, ",", INVENTORY_MAX_GPUS);
    for (char **name = names; *name; name++) {
        int gpu = api_find_gpu(call, *name, error);

        if (gpu < 0)
            return false;
        if (gpu_set_has(to, (unsigned)gpu))
            return fail(error, ERROR_USAGE, "GPU %d is named twice", gpu);
        gpu_set_add(to, (unsigned)gpu);
    }
    return true;
}

static bool migrate(const Call *call, Job *job, Motive motive, GError **error)
{
    Daemon *daemon = call->daemon;
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    GpuSet to = GPU_SET_NONE;
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    unsigned n_kept = 0;
    bool keeps_type = true;

    if (!read_target(call, &to, error))
        return false;
    if (job->state == JOB_SUSPENDED)
        return fail(error, ERROR_CONFLICT, "it is suspended; resume it first");
    if (job->n_grants == 0 || job->moves.trip)
        return fail(error, ERROR_CONFLICT, job->n_grants ? "it is being moved" : "it has no GPU");
    if (gpu_set_size(to) != job->n_grants)
        return fail(error, ERROR_USAGE, "--to must name as many GPUs as it has, which is %u",
                    job->n_grants);

    int own = inventory_find(inventory, job->grants[0].uuid);
    schedule_describe_gpus(daemon, gpus);
    FOR_EACH_GPU (gpu, to) {
        if (demand_obstacle_on(&job->request.demand, &gpus[gpu]) != OBSTACLE_NONE)
            return fail(error, ERROR_CONFLICT, "GPU %u (%s) does not suit what the job asks for",
                        gpu, gpus[gpu].type);
        if (strcmp(gpus[gpu].type, gpus[gpu_set_first(to)].type) != 0)
            return fail(error, ERROR_USAGE, "a job's GPUs must all be of one type");
        n_kept += job_find_grant(job, inventory->gpus[gpu].uuid) != NULL;
        keeps_type &= own >= 0 && strcmp(gpus[gpu].type, gpus[own].type) == 0;
    }
    if (n_kept == job->n_grants)
        return true;

    Mobility mobility = mover_mobility(daemon, job);
    bool is_live = keeps_type && mobility.migrate.by_hand;
    if (!is_live && !mobility.restart.by_hand && keeps_type)
        return fail(error, ERROR_CONFLICT, "%s", mobility.migrate.why_not);
    if (!is_live && !mobility.restart.by_hand)
        return fail(error, ERROR_CONFLICT, "another type of GPU takes a restart, and %s",
                    mobility.restart.why_not);
    return room_check_turn(daemon, job, to, error) &&
           (is_live ? mover_migrate : mover_restart)(daemon, job, to, motive, error);
}

bool api_suspend_job(const Call *call, GError **error)
{
    return steer(call, "suspend", suspend, error);
}

bool api_resume_job(const Call *call, GError **error)
{
    return steer(call, "resume", resume, error);
}

bool api_migrate_job(const Call *call, GError **error)
{
    return steer(call, "migrate", migrate, error);
}
