/* Builds a job's JSON. A job's environment is never shown, even to its owner. */
#include "daemon/api/job_view.h"

#include <math.h>

#include "daemon/api/json_writer.h"
#include "daemon/api/move_view.h"
#include "daemon/measure/meters.h"
#include "daemon/measure/speedometer.h"
#include "daemon/moves/caps.h"
#include "daemon/moves/mover.h"
#include "daemon/queue/job_files.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/predict.h"
#include "daemon/schedule/schedule.h"
#include "job/job_array.h"

Job *job_view_find(const Daemon *daemon, int64_t id, Job **stored, GError **error)
{
    Job *job = queue_find(daemon->queue, id);

    if (!job)
        job = *stored = store_load_job(daemon->store, id, error);
    return job;
}

static char *reason_of(const Daemon *daemon, const Job *job, const Peer *peer)
{
    if (job_is_waiting(job))
        return job_is_offered(job) ? schedule_explain(daemon, job)
                                   : queue_explain_block(daemon->queue, job);
    if (job_is_active(job))
        return move_view_reason(daemon, job);
    /* The reason for a failure may name the job's program or files. */
    return job->state == JOB_FAILED && !peer_may_manage(peer, job) ? NULL : g_strdup(job->reason);
}

/* @ditto may be NULL. */
static void write_identity(GString *out, const Daemon *daemon, const Job *job, const Peer *peer,
                           Ditto *ditto)
{
    static const char *const KEYS[] = {"name", "user", "state", "reason"};
    g_autofree char *reason = reason_of(daemon, job, peer);
    const char *texts[] = {job->name, user_name(job->uid), job_state_name(job->state), reason};

    write_int(out, "id", job->id);
    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++) {
        if (ditto && g_strcmp0(texts[i], ditto->texts[i]) == 0)
            continue;
        write_bytes(out, KEYS[i], texts[i]);
        if (ditto) {
            g_free(ditto->texts[i]);
            ditto->texts[i] = g_strdup(texts[i]);
        }
    }
}

void ditto_clear(Ditto *ditto)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ditto->texts); i++)
        g_free(ditto->texts[i]);
}

static void write_task(GString *out, const Job *job)
{
    write_int_or_null(out, "array_id", job->array_id);
    if (job->array_id)
        write_int(out, "array_index", job->array_index);
    else
        write_raw(out, "array_index", "null");
}

static void write_request(GString *out, const Job *job)
{
    const Request *request = &job->request;
    uint64_t cap_bytes = job->n_grants ? job->grants[0].cap_bytes : request->demand.mem_bytes;

    write_int(out, "n_gpus", request->demand.n_gpus);
    write_bytes(out, "gpu_types", request->demand.types);
    write_int_or_null(out, "min_gpu_mem_bytes", (int64_t)request->demand.min_total_bytes);
    write_int_or_null(out, "gpu_mem_bytes", (int64_t)cap_bytes);
    write_real_or_null(out, "gpu_mem_fraction", request->demand.mem_fraction);
    write_raw(out, "gpu_mem_auto", request->demand.is_elastic ? "true" : "false");
    write_real(out, "weight", request->weight);
    write_real_or_null(out, "gpu_limit", request->gpu_limit);
    write_real_or_null(out, "time_limit_s", request->time_limit_s);
    write_int_or_null(out, "n_cpus", request->n_cpus);
    write_int_or_null(out, "host_mem_bytes", (int64_t)request->host_mem_bytes);
    write_int(out, "priority", request->priority);
    write_raw(out, "interactive", request->is_interactive ? "true" : "false");
}

static void write_usage(GString *out, const Job *job)
{
    json_t *gpus = job->n_grants && job->state != JOB_SUSPENDED ? json_array() : NULL;
    uint64_t used_bytes = 0;

    for (unsigned i = 0; gpus && i < job->n_grants; i++) {
        json_array_append_new(gpus, json_integer(job->grants[i].index));
        used_bytes += job_has_ended(job) ? 0 : grant_used_bytes(&job->grants[i]);
    }
    if (gpus)
        write_value(out, "gpus", gpus);
    else
        write_raw(out, "gpus", "[]");
    write_int(out, "gpu_mem_used_bytes", (int64_t)used_bytes);
    write_int(out, "gpu_mem_peak_bytes", (int64_t)job->peak_bytes);
    write_seconds(out, "gpu_time_s", job->gpu_time_s);
    write_int(out, "migrations", job->moves.n_migrations);
    write_value(out, "move", move_view_present(job));
    write_int(out, "restarts", job->n_restarts);
}

static void write_readings(GString *out, const Daemon *daemon, const Job *job)
{
    const JobReading *reading =
        job->state == JOB_RUNNING ? meters_of_job(daemon->meters, job) : NULL;

    write_real(out, "gpu_demand", reading && reading->knows_demand ? reading->demand : NAN);
    write_real_or_null(out, "energy_j", job->energy_j);
    write_int_or_null(out, "suggested_gpu_mem_bytes",
                      job_has_ended(job) ? (int64_t)caps_suggest(daemon, job) : 0);
}

static double predicted_start_s(const Daemon *daemon, const Job *job)
{
    return job_is_offered(job) ? schedule_predicted_start_s(daemon, job) : -1;
}

static void write_times(GString *out, const Daemon *daemon, const Job *job)
{
    write_seconds(out, "submitted_at", job->submitted_at);
    write_seconds(out, "started_at", job->started_at > 0 ? job->started_at : -1);
    write_seconds(out, "ended_at", job->ended_at > 0 ? job->ended_at : -1);
    write_seconds(out, "run_time_s", job_run_time_s(job));
    write_seconds(out, "predicted_start_s", predicted_start_s(daemon, job));
}

static void write_prediction(GString *out, const Daemon *daemon, const Job *job)
{
    Prediction prediction = {NAN, NULL, NAN, NAN, NULL, NAN};

    if (!job->array)
        prediction = predict_describe(daemon, job);
    write_real(out, "progress", prediction.progress);
    write_bytes(out, "progress_source", prediction.progress_source);
    write_seconds(out, "predicted_remaining_s", prediction.remaining_s);
    write_seconds(out, "predicted_run_time_s", prediction.run_time_s);
    write_bytes(out, "prediction_basis", prediction.basis);
    write_real(out, "prediction_error_s", prediction.error_s);
}

static void write_warnings(GString *out, const Job *job, const Peer *peer)
{
    json_t *warnings = NULL;

    for (int kind = 0; kind < N_WARNING_KINDS; kind++) {
        if (!job->warnings[kind] || !peer_may_manage(peer, job))
            continue;
        warnings = warnings ? warnings : json_array();
        json_array_append_new(warnings, json_from_bytes(job->warnings[kind]));
    }
    if (warnings)
        write_value(out, "warnings", warnings);
    else
        write_raw(out, "warnings", "[]");
}

void job_view_write(GString *out, const Daemon *daemon, Job *job, const Peer *peer)
{
    runner_read_usage(job);
    write_identity(out, daemon, job, peer, NULL);
    if (job->exit_code == JOB_NO_EXIT_CODE)
        write_raw(out, "exit_code", "null");
    else
        write_int(out, "exit_code", job->exit_code);
    write_task(out, job);
    write_request(out, job);
    write_usage(out, job);
    write_readings(out, daemon, job);
    write_times(out, daemon, job);
    write_prediction(out, daemon, job);
    write_warnings(out, job, peer);
}

void job_view_write_brief(GString *out, const Daemon *daemon, Job *job, const Peer *peer,
                          Ditto *ditto)
{
    if (job->started_at > 0) {
        job_view_write(out, daemon, job, peer);
        return;
    }

    double start_s = predicted_start_s(daemon, job);
    write_identity(out, daemon, job, peer, ditto);
    if (job->array_id)
        write_task(out, job);
    if (start_s >= 0)
        write_int(out, "predicted_start_s", (int64_t)start_s);
}

json_t *job_view(const Daemon *daemon, Job *job, const Peer *peer)
{
    g_autoptr(GString) text = g_string_new("{");

    job_view_write(text, daemon, job, peer);
    g_string_append_c(text, '}');
    return json_loads(text->str, 0, NULL);
}

static json_t *array_view(const JobArray *array)
{
    json_t *states = json_object();

    for (JobState state = 0; state < JOB_N_STATES; state++)
        json_object_set_new(states, job_state_name(state), json_integer(array->counts[state]));
    return json_pack("{s:s s:i s:o s:o}", "indices", array->spec, "n_tasks", array->indices->len,
                     "limit", array->limit ? json_integer(array->limit) : json_null(), "states",
                     states);
}

static void write_details(GString *out, const Job *job)
{
    const Request *request = &job->request;
    g_autofree char *dependency = dependency_to_text((job->head ? job->head : job)->dependency);

    write_int(out, "uid", job->uid);
    write_bytes(out, "dependency", dependency);
    write_value(out, "array", job->array ? array_view(job->array) : NULL);
    write_int(out, "retries", request->retries);
    write_value(out, "restartable", json_boolean(request->restartable));
    write_value(out, "no_move", json_boolean(request->no_move));
    write_int_or_null(out, "warning_signal", request->warning_signal);
    write_real(out, "warning_lead_s", request->warning_signal ? request->warning_lead_s : NAN);
}

static void write_launch(GString *out, const Config *config, const Job *job, const Launch *launch)
{
    g_auto(Output) output = job_output(config, job, launch);
    g_autofree char *console =
        launch->input == INPUT_NONE ? NULL : job_file_path(config, job->id, JOB_FILE_CONSOLE);

    write_value(out, "argv", json_from_strv(launch->argv));
    write_bytes(out, "cwd", launch->folder);
    write_bytes(out, "on_end", launch->on_end);
    write_bytes(out, "container", launch->container.image);
    write_bytes(out, "input", input_name(launch->input));
    write_bytes(out, "console_path", console);
    /* An array has no log, and shows the patterns for its tasks' files. */
    for (int i = 0; i < 2; i++) {
        if (job->array && output.is_log[i])
            g_clear_pointer(&output.paths[i], g_free);
    }
    write_bytes(out, "stdout_path", output.paths[0]);
    write_bytes(out, "stderr_path", output.paths[output.paths[1] ? 1 : 0]);
}

void job_view_write_in_full(GString *out, const Daemon *daemon, Job *job, const Peer *peer)
{
    g_autofree char *moves = mover_history(daemon, job);
    g_autoptr(Launch) launch = peer_may_manage(peer, job)
                                   ? store_load_launch(daemon->store, job_launch_id(job), NULL)
                                   : NULL;

    job_view_write(out, daemon, job, peer);
    write_details(out, job);
    write_value(out, "speeds", speedometer_view(daemon->speedometer, job));
    write_raw(out, "moves", moves);
    if (launch)
        write_launch(out, daemon->config, job, launch);
}
