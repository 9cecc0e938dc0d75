/*
 * POST /v1/jobs/ID/update. All is checked before anything is changed. Given an array, it changes
 * the tasks that wait, and in those that run as much as a running job allows.
 */
#include "daemon/api/api_common.h"
#include "daemon/lab/house.h"
#include "daemon/measure/likeness.h"
#include "daemon/moves/caps.h"
#include "daemon/moves/mover.h"
#include "daemon/moves/steward.h"
#include "daemon/queue/queue.h"
#include "daemon/run/resize.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/admission.h"
#include "job/job_array.h"
#include "util/error.h"

static const char *const RUNNING_KEYS[] = {"weight",      "time_limit_s", "retries",
                                           "restartable", "no_move",      NULL};
static const char *const SIZE_KEYS[] = {"gpu_mem_bytes", "gpu_mem_fraction", "gpu_mem_auto", NULL};

typedef struct {
    /* These belong to the body. What is not given is NULL, or -1. */
    json_t *request;
    json_t *program;
    const char *dependency_text; /* empty to remove it */
    json_int_t array_limit;

    bool resizes; /* it changes the cap of one job that runs */
    char *name;
    Dependency *dependency;
    Launch *launch;   /* NULL unless the program or the number of GPUs is given */
    int64_t likeness; /* with the number of GPUs that is given */
    GArray *requests; /* Request, one for each job that is changed */
} Update;

static void clear_request(void *request)
{
    request_clear(request);
}

static void update_clear(Update *update)
{
    g_free(update->name);
    g_clear_pointer(&update->dependency, dependency_free);
    g_clear_pointer(&update->launch, launch_free);
    g_clear_pointer(&update->requests, g_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Update, update_clear)

static bool read_update(const Call *call, const Job *job, json_t *body, Update *update,
                        GError **error)
{
    json_t *name = NULL;
    json_error_t cause;

    if (json_unpack_ex(body, &cause, JSON_STRICT, "{s?o s?o s?o s?s s?I}", "name", &name, "request",
                       &update->request, "program", &update->program, "dependency",
                       &update->dependency_text, "array_limit", &update->array_limit) < 0)
        return fail(error, ERROR_USAGE, "malformed update: %s", cause.text);
    if (update->request && !json_is_object(update->request))
        return fail(error, ERROR_USAGE, "malformed update: \"request\" must be an object");
    if (json_has(body, "array_limit") &&
        (update->array_limit < 0 || update->array_limit > ARRAY_MAX_TASKS))
        return fail(error, ERROR_USAGE, "an array's limit must lie between 0 and %d",
                    ARRAY_MAX_TASKS);

    update->resizes = job_is_active(job) && !job->array && request_names_gpu_mem(update->request);

    g_autofree char *bytes = json_to_bytes(name);
    if (name && !(update->name = api_read_name(bytes, error)))
        return false;
    if (update->dependency_text && *update->dependency_text &&
        !(update->dependency = api_read_dependency(call, job, update->dependency_text, error)))
        return false;
    return api_check_priority(
        call, (int)CLAMP(json_get_int(update->request, "priority"), 0, PRIORITY_MAX), error);
}

/* Returns the part of the request's changes that a running job can take. The caller frees it. */
static json_t *running_part(const Update *update)
{
    json_t *part = json_object();

    for (const char *const *key = RUNNING_KEYS; *key; key++)
        json_object_set(part, *key, json_object_get(update->request, *key));
    for (const char *const *key = SIZE_KEYS; update->resizes && *key; key++)
        json_object_set(part, *key, json_object_get(update->request, *key));
    return part;
}

static bool changes_demand(const Update *update)
{
    g_autoptr(json_t) part = running_part(update);

    return json_object_size(part) < json_object_size(update->request);
}

static bool check_scope(const Call *call, const Update *update, const Job *job, GError **error)
{
    bool has_waiting = job->array ? job_array_n_waiting(job->array) > 0 : job_is_waiting(job);

    if (job_has_ended(job))
        return fail(error, ERROR_CONFLICT, "cannot update job %s: it has ended",
                    job_label(job).text);
    if (!has_waiting && (update->program || update->dependency_text || changes_demand(update)))
        return fail(error, ERROR_CONFLICT,
                    "job %s is %s, so only its name, weight, time limit, "
                    "--retries, --restartable, --[no-]move and %s--gpu-mem can change",
                    job_label(job).text, job_state_name(job->state),
                    job->array ? "one task's " : "");
    if (update->array_limit >= 0 && !job->array)
        return fail(error, ERROR_USAGE, "job %s is not an array", job_label(job).text);
    if (job->array_id && (update->program || update->dependency_text))
        return fail(error, ERROR_USAGE,
                    "an array's tasks share their folder, output, end command and dependency; "
                    "update job %" G_GINT64_FORMAT " to change them for all",
                    job->array_id);
    if (update->dependency_text && job->n_restarts > 0)
        return fail(error, ERROR_CONFLICT,
                    "job %s has run, so it waits for no other; hold it instead",
                    job_label(job).text);
    /* Or whoever is in the admin group could run commands as any user. */
    if (update->program && call->peer.credentials.uid != job->uid)
        return fail(error, ERROR_DENIED,
                    "only a job's owner can change its folder, output or end command");
    /* The output of a task that has started is found by the array's present pattern. */
    if (update->program && job_has_started(job))
        return fail(error, ERROR_CONFLICT,
                    "job %s has run, so its folder, output and end command stay",
                    job_label(job).text);
    return true;
}

/* Others were scheduled around a running job's limit, so it is not its owner's to raise. */
static bool check_time_limit(const Call *call, const Update *update, const Job *job,
                             Request *request, GError **error)
{
    bool is_running = job_is_active(job) && !job->array;

    request->limit_is_imposed = job->request.limit_is_imposed;
    if (!json_has(update->request, "time_limit_s"))
        return true;
    if (!call->peer.is_admin && request_is_longer(request, &job->request) &&
        (is_running || request->limit_is_imposed))
        return fail(error, ERROR_DENIED,
                    "job %s %s, so only an administrator can raise or remove its time limit",
                    job_label(job).text,
                    is_running ? "is running" : "has an administrator's limit");
    if (!call->peer.is_admin && request_is_longer(request, &job->request) &&
        !house_check_time_limit(call->daemon, job->uid, request, error))
        return false;
    if (call->peer.is_admin)
        request->limit_is_imposed =
            request->time_limit_s > 0 && call->peer.credentials.uid != job->uid;
    return (is_running && request->time_limit_s == 0) || admission_check_signal(request, error);
}

/* A job may have started beyond a share, or before a reservation, because it could be taken off. */
static bool check_mobility(const Call *call, const Job *job, const Request *request, GError **error)
{
    bool is_pinned = request->no_move && !job->request.no_move;

    if (call->peer.is_admin || !(is_pinned || (job->request.restartable && !request->restartable)))
        return true;
    return fail(
        error, ERROR_DENIED,
        "job %s has started, and others count on moving it, so only an administrator can %s",
        job_label(job).text, is_pinned ? "give it --no-move" : "take away --restartable");
}

static bool merge_request(const Call *call, const Update *update, const Job *job, Request *request,
                          GError **error)
{
    bool is_running = job_is_active(job) && !job->array;
    g_autoptr(json_t) changes = is_running ? running_part(update) : json_incref(update->request);

    if (!request_amend(request, &job->request, changes, error) ||
        (is_running && !check_mobility(call, job, request, error)))
        return false;
    if (update->resizes &&
        !resize_check(call->daemon, job, &request->demand, call->peer.is_admin, error))
        return false;
    if (!is_running)
        caps_prepare(call->daemon->caps, job->uid, request, job->request.demand.n_gpus, changes,
                     update->likeness);
    return check_time_limit(call, update, job, request, error) &&
           (is_running || !changes_demand(update) ||
            admission_check(call->daemon, job->uid, request, error));
}

static bool prepare(const Call *call, Update *update, const Job *job, const GPtrArray *members,
                    GError **error)
{
    if (update->program || json_has(update->request, "n_gpus")) {
        update->launch = job->unsaved_launch
                             ? launch_from_text(job->unsaved_launch, error)
                             : store_load_launch(call->daemon->store, job_launch_id(job), error);
        if (!update->launch ||
            (update->program && !launch_update(update->launch, update->program, error)))
            return false;
        update->likeness = likeness_of(job->name, (unsigned)json_get_int(update->request, "n_gpus"),
                                       update->launch);
    }
    update->requests = g_array_new(FALSE, TRUE, sizeof(Request));
    g_array_set_clear_func(update->requests, clear_request);
    g_array_set_size(update->requests, update->request ? members->len : 0);
    for (unsigned i = 0; i < update->requests->len; i++) {
        if (!merge_request(call, update, members->pdata[i],
                           &g_array_index(update->requests, Request, i), error))
            return false;
    }
    return true;
}

/* Trades the job's name and dependency for the update's, so that a second call undoes the first. */
static void trade_relations(Dependents *dependents, Update *update, Job *job)
{
    Dependency *dependency = job->dependency;
    char *name = job->name;

    if (dependency)
        dependents_remove(dependents, job);
    if (update->name) {
        job->name = update->name;
        update->name = name;
    }
    if (update->dependency_text) {
        job->dependency = update->dependency;
        update->dependency = dependency;
    }
    if (job->dependency)
        dependents_add(dependents, job);
}

/* A name matters too, since a singleton waits for its namesakes. */
static bool set_relations(Dependents *dependents, Update *update, Job *job, GError **error)
{
    if (!update->name && !update->dependency_text)
        return true;
    trade_relations(dependents, update, job);
    if (dependents_check_cycle(dependents, job, error) &&
        (!update->dependency_text || dependents_check_hope(dependents, job, error)))
        return true;
    trade_relations(dependents, update, job);
    return false;
}

static void apply(const Call *call, Update *update, Job *job, const GPtrArray *members)
{
    bool is_widened = job->array && job->array->limit && update->array_limit >= 0 &&
                      (update->array_limit == 0 || update->array_limit > job->array->limit);

    if (update->program) {
        g_free(job->unsaved_launch);
        job->unsaved_launch = launch_to_text(update->launch);
        job->has_end_command = update->launch->on_end != NULL;
    }
    if (job->array && update->array_limit >= 0)
        job->array->limit = (unsigned)update->array_limit;

    /* Tasks leave the queue from the last and join it from the first, which moves no others. */
    bool is_narrowing = update->array_limit > 0 || (update->dependency_text && job->dependency);
    for (unsigned n = 0; n < members->len; n++) {
        unsigned i = is_narrowing ? members->len - 1 - n : n;
        Job *member = members->pdata[i];

        /* By now the update has the old name of the job that it was sent for. */
        if (update->name && job_has_started(member) && !member->name_in_paths)
            member->name_in_paths = g_strdup(member == job ? update->name : member->name);
        if (update->name && member != job) {
            g_free(member->name);
            member->name = g_strdup(job->name);
        }

        bool has_grown = is_widened;
        if (update->request) {
            const Request *request = &g_array_index(update->requests, Request, i);

            has_grown |= request_is_larger(request, &member->request);
            request_clear(&member->request);
            member->request = request_copy(request);
        }
        if (update->resizes)
            resize_apply(call->daemon, member);
        /* An administrator's priority was given to the job as it was then. */
        if (has_grown && !call->peer.is_admin && member->request.priority > PRIORITY_USER_MAX)
            member->request.priority = 0;
        runner_apply_request(member);
        mover_review_places(call->daemon, member);
        steward_review(call->daemon->steward, member);
        queue_update(call->daemon->queue, member);
    }
}

bool api_update_job(const Call *call, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = api_find_to_steer(call, "update", &stored, error);
    g_autoptr(json_t) body = job ? api_read_body(call, error) : NULL;
    g_auto(Update) update = {.array_limit = -1};

    if (!body || !read_update(call, job, body, &update, error) ||
        !check_scope(call, &update, job, error))
        return false;

    g_autoptr(GPtrArray) members = api_live_members(job);
    if (job->array)
        g_ptr_array_add(members, job);
    if (!prepare(call, &update, job, members, error) ||
        !set_relations(queue_dependents(call->daemon->queue), &update, job, error))
        return false;
    apply(call, &update, job, members);
    call_reply_after_commit(call, job->id);
    return true;
}
