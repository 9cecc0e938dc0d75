/* fairslice logs */
#include <stdlib.h>
#include <unistd.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/tail.h"
#include "util/error.h"

#define PENDING_STEP_MS 1000

static const char DOC[] = "Print what a job has written to stdout and stderr, both on stdout. For "
                          "an array, print each task's in turn.";

static const struct argp_option OPTIONS[] = {
    {"follow", 'f', NULL, 0, "Go on until the job has ended", 0},
    {0},
};

/* Sets *@has_run if the job has ever started. */
static bool print_log(const Endpoint *endpoint, json_t *job, bool follow, Tail *tail, bool *has_run,
                      GError **error)
{
    g_auto(Follower) follower = follower_make(endpoint, job);
    Tail files = {0};

    tail_add(&files, job, "stdout_path", STDOUT_FILENO);
    if (!json_equal(json_object_get(job, "stdout_path"), json_object_get(job, "stderr_path")))
        tail_add(&files, job, "stderr_path", STDOUT_FILENO);
    tail_move_on(tail, files);

    while (follow && !job_is_over(follower.job)) {
        bool has_started = job_has_run(follower.job);

        if ((has_started && !tail_copy(tail, error)) ||
            !follower_step(&follower, has_started ? tail->pause_ms : PENDING_STEP_MS, error))
            return false;
    }
    /* For its reason, if it never ran. */
    json_object_update(job, follower.job);
    *has_run |= job_has_run(job);
    return !job_has_run(job) || tail_drain(tail, error);
}

/* Or a log that was cleaned away would look like a job that printed nothing. */
static void tell_if_missing(const json_t *job)
{
    g_autofree char *path = json_to_bytes(json_object_get(job, "stdout_path"));

    if (path && job_is_over(job) && access(path, F_OK) < 0)
        say("job %s's output is not in %s; it was removed, or never written", job_id_text(job).text,
            path);
}

static bool print_logs(const Endpoint *endpoint, json_t *job, bool follow, GError **error)
{
    g_auto(Tail) tail = {0};
    bool has_run = false;

    if (!json_has(job, "argv"))
        return fail(error, ERROR_DENIED,
                    "job %s belongs to %s; only they or an administrator can read its output",
                    job_id_text(job).text, json_get_string(job, "user"));
    if (!json_has(job, "array") && !print_log(endpoint, job, follow, &tail, &has_run, error))
        return false;
    for (int64_t i = 1; i <= job_count_tasks(job); i++) {
        g_autoptr(json_t) task = follow_fetch(endpoint, json_get_int(job, "id") + i, error);

        if (!task || !print_log(endpoint, task, follow, &tail, &has_run, error))
            return false;
    }
    if (!has_run)
        say("job %s has no output: %s", job_id_text(job).text,
            json_has(job, "array") ? "no task has started" : json_get_string(job, "reason"));
    else if (!json_has(job, "array"))
        tell_if_missing(job);
    return true;
}

int command_logs(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_ONE, OPTIONS, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);
    g_autoptr(json_t) job = endpoint && args_resolve(&args, endpoint, &error)
                                ? client_get_job(endpoint, args_id(&args, 0), &error)
                                : NULL;

    if (!job || (args.follow && !job_check_is_other(job, &error)) ||
        !print_logs(endpoint, job, args.follow, &error))
        return error_report(error);
    return EXIT_SUCCESS;
}
