/*
 * POST /v1/jobs/ID/cancel, /interrupt, /hold and /release. The id of an array stands for all its
 * tasks. These leave the queue from the last and join it from the first, which moves no others.
 */
#include "daemon/api/api_common.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "util/error.h"

static bool stop_job(const Call *call, KeeperVerb verb, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = api_find_to_steer(call, "stop", &stored, error);
    bool needs_commit = false;

    if (!job)
        return false;

    g_autoptr(GPtrArray) members = api_live_members(job);
    for (unsigned i = members->len; i-- > 0;) {
        Job *member = members->pdata[i];

        /* A keeper records it, so this works even when the store cannot be written. */
        if (member->run) {
            runner_stop(member, verb);
            continue;
        }
        queue_set_state(call->daemon->queue, member, JOB_CANCELLED,
                        member->n_restarts ? "cancelled before it started again"
                                           : "cancelled before it started");
        needs_commit = true;
    }
    if (!needs_commit)
        return api_show_job(call, error);
    call_reply_after_commit(call, job->id);
    return true;
}

bool api_cancel_job(const Call *call, GError **error)
{
    return stop_job(call, KEEPER_CANCEL, error);
}

bool api_interrupt_job(const Call *call, GError **error)
{
    return stop_job(call, KEEPER_INTERRUPT, error);
}

/* Returns the call's job if it waits, or those of its tasks that do; or NULL if none does. */
static GPtrArray *find_waiting(const Call *call, const char *verb, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = api_find_to_steer(call, verb, &stored, error);

    if (!job)
        return NULL;

    g_autoptr(GPtrArray) members = api_live_members(job);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (unsigned i = 0; i < members->len; i++) {
        if (job_is_waiting(members->pdata[i]))
            g_ptr_array_add(waiting, members->pdata[i]);
    }
    if (waiting->len > 0)
        return g_steal_pointer(&waiting);
    error_set(error, ERROR_CONFLICT, "cannot %s job %s: it has already %s", verb,
              job_label(job).text, job_has_ended(job) ? "ended" : "started");
    return NULL;
}

bool api_hold_job(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) jobs = find_waiting(call, "hold", error);

    if (!jobs)
        return false;
    for (unsigned i = jobs->len; i-- > 0;) {
        Job *job = jobs->pdata[i];

        job->is_held_by_admin |= job->uid != call->peer.credentials.uid;
        if (job->state == JOB_HELD)
            queue_update(call->daemon->queue, job);
        else
            queue_set_state(call->daemon->queue, job, JOB_HELD, NULL);
    }
    call_reply_after_commit(call, call->job_id);
    return true;
}

bool api_release_job(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) jobs = find_waiting(call, "release", error);

    if (!jobs)
        return false;
    for (unsigned i = 0; i < jobs->len && !call->peer.is_admin; i++) {
        const Job *job = jobs->pdata[i];

        if (job->is_held_by_admin)
            return fail(error, ERROR_DENIED,
                        "an administrator has held job %s, so only an administrator can release it",
                        job_label(job).text);
    }
    for (unsigned i = 0; i < jobs->len; i++) {
        Job *job = jobs->pdata[i];

        job->is_held_by_admin = false;
        if (job->state == JOB_HELD)
            queue_set_state(call->daemon->queue, job, JOB_PENDING, NULL);
    }
    call_reply_after_commit(call, call->job_id);
    return true;
}
