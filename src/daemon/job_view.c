/* Builds a job's JSON. A job's environment is never shown, even to its owner. */
#include "daemon/job_view.h"

#include <math.h>

#include "daemon/job_files.h"
#include "daemon/predict.h"
#include "daemon/queue.h"
#include "daemon/runner.h"
#include "daemon/schedule.h"

Job *job_view_find(const Daemon *daemon, int64_t id, Job **stored, GError **error)
{
    Job *job = queue_find(daemon->queue, id);

    if (!job)
        job = *stored = store_load_job(daemon->store, id, error);
    return job;
}

static void set(json_t *view, const char *key, json_t *value)
{
    json_object_set_new_nocheck(view, key, value);
}

static json_t *size_or_null(uint64_t bytes)
{
    return bytes ? json_from_size(bytes) : json_null();
}

static json_t *reason_of(const Daemon *daemon, const Job *job, const Peer *peer)
{
    if (job->state == JOB_PENDING) {
        g_autofree char *reason = schedule_explain(daemon, job);

        return json_from_bytes(reason);
    }
    /* The reason for a failure may name the job's program or files. */
    if (job->state == JOB_FAILED && !peer_may_manage(peer, job))
        return json_null();
    return json_from_bytes(job->reason);
}

static void add_request(json_t *view, const Job *job)
{
    const Request *request = &job->request;
    uint64_t cap_bytes = job->n_grants ? job->grants[0].cap_bytes : request->demand.mem_bytes;

    set(view, "n_gpus", json_integer(request->demand.n_gpus));
    set(view, "gpu_types", json_from_bytes(request->demand.types));
    set(view, "min_gpu_mem_bytes", size_or_null(request->demand.min_total_bytes));
    set(view, "gpu_mem_bytes", size_or_null(cap_bytes));
    set(view, "gpu_mem_fraction", json_real_or_null(request->demand.mem_fraction));
    set(view, "weight", json_real(request->weight));
    set(view, "gpu_limit", json_real_or_null(request->gpu_limit));
    set(view, "time_limit_s", json_real_or_null(request->time_limit_s));
}

static void add_usage(json_t *view, const Job *job)
{
    json_t *gpus = json_array();
    uint64_t used_bytes = 0;

    for (unsigned i = 0; i < job->n_grants; i++) {
        json_array_append_new(gpus, json_integer(job->grants[i].index));
        used_bytes += job_has_ended(job) ? 0 : grant_used_bytes(&job->grants[i]);
    }
    set(view, "gpus", gpus);
    set(view, "gpu_mem_used_bytes", json_from_size(used_bytes));
    set(view, "gpu_mem_peak_bytes", json_from_size(job->peak_bytes));
    set(view, "gpu_time_s", json_real(job->gpu_time_s));
    set(view, "migrations", json_integer(0));
}

static void add_times(json_t *view, const Job *job)
{
    double until = job_has_ended(job) ? job->ended_at : job_clock();

    set(view, "submitted_at", json_real(job->submitted_at));
    set(view, "started_at", json_real_or_null(job->started_at));
    set(view, "ended_at", json_real_or_null(job->ended_at));
    set(view, "run_time_s", json_real(job->started_at > 0 ? MAX(until - job->started_at, 0) : 0));
}

static json_t *real_unless_nan(double number)
{
    return isnan(number) ? json_null() : json_real(number);
}

static void add_prediction(json_t *view, const Daemon *daemon, const Job *job)
{
    Prediction prediction = predict_describe(daemon, job);

    set(view, "progress", real_unless_nan(prediction.progress));
    set(view, "progress_source", json_from_bytes(prediction.progress_source));
    set(view, "predicted_remaining_s", real_unless_nan(prediction.remaining_s));
    set(view, "predicted_run_time_s", real_unless_nan(prediction.run_time_s));
    set(view, "prediction_basis", json_from_bytes(prediction.basis));
    set(view, "prediction_error_s", real_unless_nan(prediction.error_s));
}

json_t *job_view(const Daemon *daemon, Job *job, const Peer *peer)
{
    json_t *view = json_object(), *warnings = json_array();

    runner_read_usage(job);
    set(view, "id", json_integer(job->id));
    set(view, "name", json_from_bytes(job->name));
    set(view, "user", json_string(user_name(job->uid)));
    set(view, "state", json_string(job_state_name(job->state)));
    set(view, "reason", reason_of(daemon, job, peer));
    set(view, "exit_code",
        job->exit_code == JOB_NO_EXIT_CODE ? json_null() : json_integer(job->exit_code));
    add_request(view, job);
    add_usage(view, job);
    add_times(view, job);
    add_prediction(view, daemon, job);
    for (int kind = 0; kind < N_WARNING_KINDS; kind++) {
        if (job->warnings[kind] && peer_may_manage(peer, job))
            json_array_append_new(warnings, json_from_bytes(job->warnings[kind]));
    }
    set(view, "warnings", warnings);
    return view;
}

json_t *job_view_in_full(const Daemon *daemon, Job *job, const Peer *peer)
{
    json_t *view = job_view(daemon, job, peer);
    g_autoptr(Launch) launch = peer_may_manage(peer, job)
                                   ? store_load_launch(daemon->store, job_launch_id(job), NULL)
                                   : NULL;

    if (launch) {
        g_auto(Output) output = job_output(daemon->config, job, launch);

        set(view, "argv", json_from_strv(launch->argv));
        set(view, "cwd", json_from_bytes(launch->folder));
        set(view, "stdout_path", json_from_bytes(output.paths[0]));
        set(view, "stderr_path", json_from_bytes(output.paths[output.paths[1] ? 1 : 0]));
    }
    return view;
}
