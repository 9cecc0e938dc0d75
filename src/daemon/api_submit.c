/*
 * POST /v1/jobs. The daemon does not look at the files that a submission names: it could not see
 * them as the submitter does, and a hung file server would stop it.
 */
#include "daemon/admission.h"
#include "daemon/api_common.h"
#include "daemon/caps.h"
#include "daemon/job_array.h"
#include "daemon/queue.h"
#include "util/error.h"

static bool set_name(Job *job, const json_t *given, const Launch *launch, GError **error)
{
    g_autofree char *name = given ? json_to_bytes(given) : g_path_get_basename(launch->argv[0]);

    job->name = api_read_name(name, error);
    return job->name != NULL;
}

bool api_submit(const Call *call, GError **error)
{
    g_autoptr(json_t) body = api_read_body(call, error);
    json_t *name = NULL, *request = NULL, *program = NULL;
    const char *array = NULL, *dependency = NULL;
    int is_held = false;
    json_error_t cause;

    if (!body)
        return false;
    if (json_unpack_ex(body, &cause, JSON_STRICT, "{s?o s?o s:o s?s s?s s?b}", "name", &name,
                       "request", &request, "program", &program, "array", &array, "dependency",
                       &dependency, "hold", &is_held) < 0)
        return fail(error, ERROR_USAGE, "malformed submission: %s", cause.text);

    g_autoptr(Job) job = job_new();
    g_autoptr(Launch) launch = launch_from_program(program, error);
    job->uid = call->peer.credentials.uid;
    job->state = is_held ? JOB_HELD : JOB_PENDING;
    if (!launch || !set_name(job, name, launch, error) ||
        !request_from_json(&job->request, request, error) ||
        !api_check_priority(call, job->request.priority, error))
        return false;
    caps_prepare(call->daemon->caps, job, request, launch);
    if (array && !(job->array = job_array_parse(array, error)))
        return false;
    if (dependency && *dependency &&
        !(job->dependency = api_read_dependency(call, job, dependency, error)))
        return false;
    if (!admission_check(call->daemon, job->uid, &job->request, error) ||
        !admission_check_count(call->daemon, job->uid, job->array ? job->array->indices->len : 1,
                               error) ||
        !peer_fill_launch(&call->peer, launch, error))
        return false;

    job->request.limit_is_imposed = false;
    job->has_end_command = launch->on_end != NULL;
    call_reply_after_commit(call, queue_submit(call->daemon->queue, g_steal_pointer(&job), launch));
    return true;
}
