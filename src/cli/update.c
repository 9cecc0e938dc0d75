/* fairslice update */
#include <stdlib.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/submission.h"
#include "client/client.h"
#include "job/request.h"
#include "util/error.h"

static const char DOC[] =
    "Change a job. A running one can change its name, weight, time limit, --gpu-mem, "
    "--retries, --restartable, --move and --no-move.\v"
    "A time limit counts from the job's start. Only an administrator can raise a running job's, "
    "or give it --no-move. -a takes only an array's limit, as in -a %8. An "
    "empty -d or --on-end removes it.\n\n"
    "Example:\n"
    "  fairslice update 12 -t 2-00 --weight 3";
static const char *const UNFIT[] = {"wrap",           "container", "container-runtime",
                                    "container-args", "hold",      NULL};

static bool send_update(Args *args, const json_t *body, GError **error)
{
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, error);

    if (!endpoint || !args_resolve(args, endpoint, error))
        return false;

    g_autofree char *path =
        g_strdup_printf("/v1/jobs/%" G_GINT64_FORMAT "/update", args_id(args, 0));
    g_autoptr(json_t) before = client_get_job(endpoint, args_id(args, 0), error);
    g_autoptr(json_t) job = before ? client_post(endpoint, path, body, error) : NULL;

    if (job && json_get_int(before, "priority") > PRIORITY_USER_MAX &&
        json_get_int(job, "priority") <= PRIORITY_USER_MAX &&
        !json_has(json_object_get(body, "request"), "priority"))
        say("warning: job %s has grown, and so lost the priority that an administrator gave it",
            job_id_text(job).text);
    return job != NULL;
}

int command_update(int argc, char **argv)
{
    g_auto(JobOptions) options = job_options_parse_update(argc, argv, DOC, UNFIT);
    g_auto(Args) args =
        args_parse(2, (char *[]){argv[0], options.argv[0], NULL}, IDS_ONE, NULL, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) body = submission_build_update(&options, &error);

    return body && send_update(&args, body, &error) ? EXIT_SUCCESS : error_report(error);
}
