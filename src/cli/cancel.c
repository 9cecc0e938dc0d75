/* fairslice cancel */
#include <stdlib.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "util/error.h"

static const char DOC[] =
    "Stop jobs, and return when they have ended. A job's processes get SIGTERM, and SIGKILL after "
    "the daemon's kill_grace (10 s unless set).";

static const struct argp_option OPTIONS[] = {
    {"me", OPTION_ME, NULL, 0, "All your own jobs, in place of ids", 0},
    {0},
};

static int compare_newest_first(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

    return (first < second) - (first > second);
}

int command_cancel(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_SOME, OPTIONS, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);
    g_autoptr(json_t) jobs = json_array();
    int status = EXIT_SUCCESS;

    if (!endpoint || !args_resolve(&args, endpoint, &error))
        return error_report(error);

    /* Or the later jobs would start in the room that the earlier ones leave. */
    g_array_sort(args.ids, compare_newest_first);
    for (unsigned i = 0; i < args.ids->len; i++) {
        json_t *job = client_steer_job(endpoint, args_id(&args, i), "cancel", &error);

        if (job) {
            json_array_append_new(jobs, job);
            continue;
        }
        status = error_report(error);
        if (!error_is(error, ERROR_NOT_FOUND) && !error_is(error, ERROR_DENIED) &&
            !error_is(error, ERROR_UNSAVED))
            return status;
        g_clear_error(&error);
    }
    if (!follow_to_end(endpoint, jobs, &error))
        return error_report(error);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);

        /* An array takes the state of its first task that did not complete. */
        if (json_has(job, "array") ? job_is_in_state(job, "completed")
                                   : !job_is_in_state(job, "cancelled"))
            say("job %s had already ended (%s)", job_id_text(job).text,
                json_get_string(job, "state"));
    }
    return status;
}
