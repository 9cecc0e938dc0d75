/* fairslice clean */
#include <stdio.h>
#include <stdlib.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "client/client.h"
#include "util/command_line.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

enum {
    OPTION_OLDER_THAN = 0x200,
    OPTION_LOGS,
    OPTION_ALL_USERS
};

static const char DOC[] = "Remove your jobs that have ended, and their logs.\v"
                          "Files that -o and -e named stay, and so does recorded usage. So do jobs "
                          "that others depend on, "
                          "and the tasks of an array that has not ended.";

static const struct argp_option OPTIONS[] = {
    {"older-than", OPTION_OLDER_THAN, "TIME", 0, "Only jobs that ended this long ago: 12h, 7d", 0},
    {"logs", OPTION_LOGS, NULL, 0, "Remove the logs, and keep the jobs", 0},
    {"all-users", OPTION_ALL_USERS, NULL, 0, "Everyone's jobs; for administrators", 0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    g_autoptr(GError) error = NULL;
    double age_s = 0;

    switch (key) {
    case OPTION_OLDER_THAN:
        /* Whoever writes 30 means days, and would lose all but the last half hour. */
        if (number_parse(value, &age_s) && age_s > 0)
            args_refuse(state, "--older-than: '%s' has no unit; write %sd for days", value, value);
        if (!duration_parse(value, &age_s, &error))
            args_refuse(state, "--older-than: %s", error->message);
        json_object_set_new(state->input, "older_than_s", json_real(age_s));
        return 0;
    case OPTION_LOGS:
    case OPTION_ALL_USERS:
        json_object_set_new(state->input, key == OPTION_LOGS ? "logs_only" : "all_users",
                            json_true());
        return 0;
    case ARGP_KEY_ARG:
        args_refuse(state, "unexpected argument '%s'", value);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_clean(int argc, char **argv)
{
    struct argp argp = {.options = OPTIONS, .parser = parse_option, .doc = DOC};
    g_autoptr(json_t) body = json_object();
    g_autoptr(GError) error = NULL;
    unsigned long n_jobs = 0, n_logs = 0;

    command_line_parse(&argp, argc, argv, 0, body);
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);
    if (!endpoint && !error_is(error, ERROR_NOT_FOUND))
        return error_report(error);
    for (bool has_more = endpoint != NULL; has_more;) {
        g_autoptr(json_t) step = client_post(endpoint, "/v1/clean", body, &error);

        if (!step)
            return error_report(error);
        n_jobs += (unsigned long)json_get_int(step, "jobs");
        n_logs += (unsigned long)json_get_int(step, "logs");
        has_more = json_get_int(step, "below_id") > 0;
        json_object_set(body, "below_id", json_object_get(step, "below_id"));
    }
    printf("Removed %lu job%s and %lu log%s.\n", n_jobs, text_plural(n_jobs), n_logs,
           text_plural(n_logs));
    return EXIT_SUCCESS;
}
