/* POST /v1/jobs/ID/enter: the environment that puts one of the owner's processes inside a job. */
#include "daemon/api/api_common.h"
#include "daemon/api/job_view.h"
#include "daemon/queue/job_files.h"
#include "daemon/run/job_env.h"
#include "daemon/run/runner.h"
#include "util/error.h"

static bool check_job(const Call *call, const Job *job, GError **error)
{
    const char *obstacle = NULL;

    if (job->uid != call->peer.credentials.uid)
        return fail(error, ERROR_DENIED, "job %s is %s's, and only its owner can enter it",
                    job_label(job).text, user_name(job->uid));
    if (job->array)
        obstacle = "it is an array; name one task, as in ID_0";
    else if (job->guest)
        obstacle = "Slurm or Kubernetes runs it; use srun --overlap or kubectl exec";
    else if (!job_is_active(job) || !job->run)
        obstacle = job_has_ended(job) ? "it has ended" : "it has not started";
    else if (job->request.demand.n_gpus > 0 && (!runner_page(job) || !call->daemon->interposer))
        obstacle = "it has lost its page";
    return !obstacle ||
           fail(error, ERROR_CONFLICT, "cannot enter job %s: %s", job_label(job).text, obstacle);
}

bool api_enter_job(const Call *call, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = job_view_find(call->daemon, call->job_id, &stored, error);
    g_autoptr(json_t) body = job && check_job(call, job, error) ? api_read_body(call, error) : NULL;

    if (!body)
        return false;

    g_auto(GStrv) own = json_to_strv(json_object_get(body, "env"));
    if (!own)
        return fail(error, ERROR_USAGE, "\"env\" must be an array of NAME=VALUE strings");

    g_autofree char *page =
        runner_page(job) ? job_file_path(call->daemon->config, job->id, JOB_FILE_PAGE) : NULL;
    g_auto(GStrv) env = job_env_build(call->daemon, job, own, page);
    call_reply(call, json_pack("{s:o s:o}", "env", json_from_strv(env), "job",
                               job_view(call->daemon, job, &call->peer)));
    return true;
}
