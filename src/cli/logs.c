/* fairslice logs */
#include <stdlib.h>
#include <unistd.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/tail.h"
#include "util/error.h"

#define PENDING_STEP_MS 1000

static const char DOC[] = "Print what a job has written to stdout and stderr, both on stdout.";

static const struct argp_option OPTIONS[] = {
    {"follow", 'f', NULL, 0, "Go on until the job has ended", 0},
    {0},
};

static bool print_logs(const Endpoint *endpoint, json_t *job, bool follow, GError **error)
{
    g_auto(Follower) follower = follower_make(endpoint, job);
    g_auto(Tail) tail = {0};

    if (json_has(job, "array"))
        return fail(error, ERROR_USAGE,
                    "job %" G_GINT64_FORMAT " is an array; name a task as %" G_GINT64_FORMAT
                    "_INDEX",
                    follower.id, follower.id);
    if (!json_has(job, "stdout_path"))
        return fail(error, ERROR_DENIED,
                    "job %" G_GINT64_FORMAT
                    " belongs to %s; only they or an administrator can read its output",
                    follower.id, json_get_string(job, "user"));
    tail_add(&tail, job, "stdout_path", STDOUT_FILENO);
    if (!json_equal(json_object_get(job, "stdout_path"), json_object_get(job, "stderr_path")))
        tail_add(&tail, job, "stderr_path", STDOUT_FILENO);

    while (follow && !job_is_over(follower.job)) {
        bool has_started = job_has_run(follower.job);

        if ((has_started && !tail_copy(&tail, error)) ||
            !follower_step(&follower, has_started ? tail.pause_ms : PENDING_STEP_MS, error))
            return false;
    }
    if (job_has_run(follower.job))
        return tail_drain(&tail, error);
    say("job %" G_GINT64_FORMAT " has no output: %s", follower.id,
        json_get_string(follower.job, "reason"));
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

    if (!job || !print_logs(endpoint, job, args.follow, &error))
        return error_report(error);
    return EXIT_SUCCESS;
}
