/* fairslice run: as near to running the program in this terminal as a queue allows. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/submission.h"
#include "cli/tail.h"
#include "util/error.h"

#define PENDING_STEP_MS 200

static const char DOC[] =
    "Queue a job, show its output, and exit with its status. It gets this shell's environment and "
    "folder.\v"
    "Ctrl-C is passed on to the job, and a second one cancels it. If the terminal is closed, the "
    "job goes on. An array's output is shown task by task.\n\n"
    "Example:\n"
    "  fairslice run --gpu-mem 8G --weight 3 -- python train.py";

typedef struct {
    int64_t id;        /* of the job, or of the whole array */
    Follower follower; /* of that job, or of the present task */
    Tail tail;
    char *told_reason;
    bool was_suspended;
    int n_signals_passed;
} Session;

static volatile sig_atomic_t n_signals, last_signal;

static void on_signal(int number)
{
    last_signal = number;
    /* The third gets out even if the daemon hangs. */
    if (++n_signals > 2)
        _exit(128 + number);
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static bool steer(const Session *session, const char *verb, GError **error)
{
    const Follower *follower = &session->follower;
    g_autoptr(json_t) job = client_steer_job(follower->endpoint, session->id, verb, error);

    if (!job)
        g_prefix_error(error, "cannot stop job %" G_GINT64_FORMAT ": ", session->id);
    return job != NULL;
}

static bool pass_on_signals(Session *session, GError **error)
{
    int count = n_signals;

    if (count == session->n_signals_passed)
        return true;
    session->n_signals_passed = count;
    return steer(session, count == 1 && last_signal == SIGINT ? "interrupt" : "cancel", error);
}

static void tell_of_waiting(Session *session)
{
    const json_t *job = session->follower.job;
    bool is_suspended = job_is_in_state(job, "suspended");
    const char *reason =
        is_suspended || job_is_in_state(job, "pending") || job_is_in_state(job, "held")
            ? json_get_string(job, "reason")
            : NULL;

    if (g_strcmp0(reason, session->told_reason) == 0)
        return;
    if (reason)
        say("job %s is %s: %s", job_id_text(job).text, is_suspended ? "suspended" : "queued",
            reason);
    else if (json_has(job, "started_at"))
        say("job %s %s", job_id_text(job).text, session->was_suspended ? "goes on" : "has started");
    session->was_suspended = is_suspended;
    g_free(session->told_reason);
    session->told_reason = g_strdup(reason);
}

static bool attend(Session *session, GError **error)
{
    while (!job_is_over(session->follower.job)) {
        bool has_started = job_has_run(session->follower.job);

        /* Later tasks wait for the earlier ones as a matter of course. */
        if (session->follower.id <= session->id + 1 && !json_has(session->follower.job, "array"))
            tell_of_waiting(session);
        if ((has_started && !tail_copy(&session->tail, error)) ||
            !pass_on_signals(session, error) ||
            !follower_step(&session->follower,
                           has_started ? session->tail.pause_ms : PENDING_STEP_MS, error))
            return false;
    }
    return !job_has_run(session->follower.job) || tail_drain(&session->tail, error);
}

static void tell_warnings(const json_t *job)
{
    const json_t *warnings = json_object_get(job, "warnings");

    for (size_t i = 0; i < json_array_size(warnings); i++)
        say("warning: job %s: %s", job_id_text(job).text,
            json_string_value(json_array_get(warnings, i)));
}

static bool attend_job(Session *session, const JobOptions *options, json_t *job, GError **error)
{
    const Endpoint *endpoint = session->follower.endpoint;
    Tail files = {0};

    follower_clear(&session->follower);
    session->follower = follower_make(endpoint, job);
    if (!json_has(job, "array") && !options->texts[TEXT_STDOUT]) {
        tail_add(&files, job, "stdout_path", STDOUT_FILENO);
        if (!options->texts[TEXT_STDERR])
            tail_add(&files, job, "stderr_path", STDERR_FILENO);
    }
    tail_move_on(&session->tail, files);
    if (!attend(session, error))
        return false;
    tell_warnings(session->follower.job);
    return true;
}

static bool attend_all(Session *session, const JobOptions *options, json_t *job, GError **error)
{
    for (int64_t i = 1; i <= job_count_tasks(job); i++) {
        g_autoptr(json_t) task = follow_fetch(session->follower.endpoint, session->id + i, error);

        if (!task || !pass_on_signals(session, error) || !attend_job(session, options, task, error))
            return false;
    }
    return attend_job(session, options, job, error);
}

static int conclude(const json_t *job)
{
    job_tell_end(job);
    if (n_signals > 0 && !json_has(job, "exit_code"))
        return 128 + last_signal;
    return job_exit_status(job);
}

static void session_clear(Session *session)
{
    follower_clear(&session->follower);
    tail_clear(&session->tail);
    g_free(session->told_reason);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

int command_run(int argc, char **argv)
{
    g_auto(JobOptions) options = job_options_parse(argc, argv, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) body = submission_build(&options, true, &error);
    g_autoptr(Endpoint) endpoint = body ? endpoint_find(START_ALWAYS, &error) : NULL;

    /* From before the job exists, so that no Ctrl-C can leave it running unseen. */
    catch_signals();
    g_autoptr(json_t) job = endpoint ? client_post(endpoint, "/v1/jobs", body, &error) : NULL;
    if (!job)
        return error_report(error);

    g_auto(Session)
        session = {.id = json_get_int(job, "id"), .follower = follower_make(endpoint, job)};
    if (attend_all(&session, &options, job, &error))
        return conclude(session.follower.job);
    if (!session.tail.reader_has_left)
        return error_report(error);

    /* As "program | head" ends the program. */
    g_clear_error(&error);
    return steer(&session, "cancel", &error) ? 128 + SIGPIPE : error_report(error);
}
