/*
 * POST /v1/jobs, and /v1/jobs/ID/rerun. The daemon does not look at the files that a submission
 * names: it could not see them as the submitter does, and a hung file server would stop it.
 */
#include "daemon/api/api_common.h"
#include "daemon/api/job_view.h"
#include "daemon/lab/house.h"
#include "daemon/measure/likeness.h"
#include "daemon/moves/caps.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/admission.h"
#include "job/job_array.h"
#include "util/error.h"

static bool set_name(Job *job, const json_t *given, const Launch *launch, GError **error)
{
    g_autofree char *name = given ? json_to_bytes(given) : g_path_get_basename(launch->argv[0]);

    job->name = api_read_name(name, error);
    return job->name != NULL;
}

/* The parts that both requests may have. They belong to the body. */
typedef struct {
    json_t *name;
    json_t *request;
    json_t *program;
    const char *array;
    const char *dependency;
    int is_held;
} Parts;

static bool read_parts(json_t *body, Parts *parts, GError **error)
{
    json_error_t cause;

    *parts = (Parts){0};
    if (json_unpack_ex(body, &cause, JSON_STRICT, "{s?o s?o s?o s?s s?s s?b}", "name", &parts->name,
                       "request", &parts->request, "program", &parts->program, "array",
                       &parts->array, "dependency", &parts->dependency, "hold",
                       &parts->is_held) < 0)
        return fail(error, ERROR_USAGE, "malformed submission: %s", cause.text);
    return true;
}

static bool check_company(const Job *job, const Launch *launch, GError **error)
{
    if (job->array && (job->request.is_interactive || launch->input != INPUT_NONE))
        return fail(error, ERROR_USAGE, "an array cannot be interactive, or take input");
    if (job->request.is_interactive && launch->container.image &&
        !g_str_equal(launch->container.kind, "apptainer"))
        return fail(error, ERROR_USAGE,
                    "%s must be told its GPUs when it starts, so it cannot take them later; use "
                    "Apptainer, or 'fairslice run --container IMAGE --gpu-mem SIZE bash'",
                    launch->container.kind);
    return true;
}

/* Queues *@draft, which has its name and request, and takes it if that succeeds. */
static bool enqueue(const Call *call, Job **draft, Launch *launch, const Parts *parts,
                    GError **error)
{
    Job *job = *draft;

    job->state = parts->is_held ? JOB_HELD : JOB_PENDING;
    if (parts->array && !(job->array = job_array_parse(parts->array, error)))
        return false;
    if (parts->dependency && *parts->dependency &&
        !(job->dependency = api_read_dependency(call, job, parts->dependency, error)))
        return false;
    if (!api_check_priority(call, job->request.priority, error) ||
        !check_company(job, launch, error) ||
        !house_check_time_limit(call->daemon, job->uid, &job->request, error) ||
        !admission_check(call->daemon, job->uid, &job->request, error) ||
        !admission_check_count(call->daemon, job->uid, job->array ? job->array->indices->len : 1,
                               error) ||
        !peer_fill_launch(&call->peer, launch, error))
        return false;

    job->has_end_command = launch->on_end != NULL;
    call_reply_after_commit(call,
                            queue_submit(call->daemon->queue, g_steal_pointer(draft), launch));
    return true;
}

bool api_submit(const Call *call, GError **error)
{
    g_autoptr(json_t) body = api_read_body(call, error);
    Parts parts;

    if (!body || !read_parts(body, &parts, error))
        return false;
    if (!parts.program)
        return fail(error, ERROR_USAGE, "malformed submission: it has no \"program\"");

    g_autoptr(Job) job = job_new();
    g_autoptr(Launch) launch = launch_from_program(parts.program, error);
    job->uid = call->peer.credentials.uid;
    if (!launch || !set_name(job, parts.name, launch, error) ||
        !request_from_json(&job->request, parts.request, error))
        return false;
    caps_prepare(call->daemon->caps, job->uid, &job->request, 0, parts.request,
                 likeness_of(job->name, job->request.demand.n_gpus, launch));
    if (!request_names_gpu_mem(parts.request) &&
        admission_refuses_cap(call->daemon, &job->request.demand))
        return fail(error, ERROR_USAGE,
                    "the config's %s_gpu_mem suits no GPU that this job may have; give a --gpu-mem",
                    job->request.is_interactive ? "interactive" : "default");
    house_set_time_limit(call->daemon, job->uid, parts.request, &job->request);
    return enqueue(call, &job, launch, &parts, error);
}

static bool check_model(const Call *call, const Job *model, GError **error)
{
    /* An administrator would get the environment, and run another user's command. */
    if (model->uid != call->peer.credentials.uid)
        return fail(error, ERROR_DENIED, "job %s is %s's, and only its owner can run it again",
                    job_label(model).text, user_name(model->uid));
    if (model->guest || model->request.is_interactive)
        return fail(error, ERROR_CONFLICT, "job %s cannot be run again: %s", job_label(model).text,
                    model->guest ? "Slurm or Kubernetes ran it" : "it was a shell or a kernel");
    return true;
}

static char *array_like(const Job *model)
{
    if (model->array && model->array->limit)
        return g_strdup_printf("%s%%%u", model->array->spec, model->array->limit);
    if (model->array)
        return g_strdup(model->array->spec);
    return model->array_id ? g_strdup_printf("%u", model->array_index) : NULL;
}

bool api_rerun_job(const Call *call, GError **error)
{
    g_autoptr(Job) stored = NULL;
    const Job *model = job_view_find(call->daemon, call->job_id, &stored, error);
    g_autoptr(json_t) body =
        model && check_model(call, model, error) ? api_read_body(call, error) : NULL;
    Parts parts;

    if (!body || !read_parts(body, &parts, error))
        return false;

    g_autoptr(Job) job = job_new();
    g_autoptr(Launch) launch = store_load_launch(call->daemon->store, job_launch_id(model), error);
    g_autofree char *array = array_like(model);
    job->uid = model->uid;
    if (!launch)
        return false;
    /* Its files may hold the output of a long run. */
    launch->appends = true;
    if ((parts.program && !launch_update(launch, parts.program, error)) ||
        !request_amend(&job->request, &model->request, parts.request, error) ||
        (parts.name && !set_name(job, parts.name, launch, error)))
        return false;
    job->name = job->name ? job->name : g_strdup(model->name);
    parts.array = parts.array ? parts.array : array;
    launch->input = INPUT_NONE;
    launch->splits_logs = false;
    g_array_set_size(launch->groups, 0);
    if (!json_has(parts.request, "priority") && job->request.priority > PRIORITY_USER_MAX)
        job->request.priority = 0;
    if (job->request.time_limit_s == 0)
        house_set_time_limit(call->daemon, job->uid, parts.request, &job->request);
    caps_prepare(call->daemon->caps, job->uid, &job->request, model->request.demand.n_gpus,
                 parts.request, likeness_of(job->name, job->request.demand.n_gpus, launch));
    return enqueue(call, &job, launch, &parts, error);
}
