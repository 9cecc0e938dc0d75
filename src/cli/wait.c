/* fairslice wait */
#include <stdlib.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "util/error.h"

static const char DOC[] = "Wait until all the jobs have ended. Exit with the first status among "
                          "them that is not 0, in the order given.";

int command_wait(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_SOME, NULL, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);
    g_autoptr(json_t) jobs = json_array();
    int status = EXIT_SUCCESS;

    if (!endpoint || !args_resolve(&args, endpoint, &error))
        return error_report(error);
    /* A mistyped id should show now, not when the jobs before it have run for a day. */
    for (unsigned i = 0; i < args.ids->len; i++) {
        json_t *job = client_get_job(endpoint, args_id(&args, i), &error);

        if (!job)
            return error_report(error);
        json_array_append_new(jobs, job);
    }
    if (!follow_to_end(endpoint, jobs, &error))
        return error_report(error);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);

        job_tell_end(job);
        if (status == EXIT_SUCCESS)
            status = job_exit_status(job);
    }
    return status;
}
