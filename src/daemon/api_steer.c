/* POST /v1/jobs/ID/cancel and /interrupt. Both reply at once; watch the job to see it end. */
#include "daemon/api.h"

#include "daemon/job_view.h"
#include "daemon/queue.h"
#include "daemon/runner.h"
#include "util/error.h"

static bool stop_job(const Call *call, KeeperVerb verb, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = job_view_find(call->daemon, call->job_id, &stored, error);

    if (!job)
        return false;
    if (!peer_may_manage(&call->peer, job))
        return fail(error, ERROR_DENIED,
                    "job %" G_GINT64_FORMAT " belongs to %s; only they or root can stop it",
                    job->id, user_name(job->uid));
    if (job->state == JOB_PENDING) {
        queue_set_state(call->daemon->queue, job, JOB_CANCELLED, "cancelled before it started");
        call_reply_after_commit(call, job->id);
        return true;
    }
    /* The keeper records it, so this works even when the store cannot be written. */
    runner_send(job, verb);
    return api_show_job(call, error);
}

bool api_cancel_job(const Call *call, GError **error)
{
    return stop_job(call, KEEPER_CANCEL, error);
}

bool api_interrupt_job(const Call *call, GError **error)
{
    return stop_job(call, KEEPER_INTERRUPT, error);
}
