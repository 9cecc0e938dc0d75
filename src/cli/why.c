/* fairslice why */
#include <stdlib.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "util/error.h"
#include "util/print.h"
#include "util/text.h"

static const char DOC[] = "Say what a job waits for, who is ahead of it and why, when it should "
                          "start, and what would start it sooner.";

static const struct argp_option OPTIONS[] = {ARGP_JSON, {0}};

/* Prints a line that is safe for a terminal. A leading newline in @format leaves one empty. */
static void tell(const char *format, ...) G_GNUC_PRINTF(1, 2);

static void tell(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *safe = text_safe(line + (*format == '\n'));
    printf("%s%s\n", *format == '\n' ? "\n" : "", safe);
}

static char *name_job(const json_t *job)
{
    return g_strdup_printf("%s (%s, %s)", job_id_text(job).text, json_get_string(job, "name"),
                           json_get_string(job, "user"));
}

/* Returns "now", or "in about 1:02:03 (Mon 14:30)". */
static char *name_time(const json_t *object, const char *key)
{
    double seconds = json_get_number(object, key);
    g_autoptr(GDateTime) then =
        g_date_time_new_from_unix_local(g_get_real_time() / G_USEC_PER_SEC + (int64_t)seconds);

    if (seconds < 1 || !then)
        return g_strdup(then ? "now" : "in ages");

    g_autofree char *clock = g_date_time_format(then, seconds < 6 * 86400 ? "%a %R" : "%F %R");
    return g_strdup_printf("in about %s (%s)", duration_format(seconds).text, clock);
}

static char *name_gpus(const json_t *gpus)
{
    g_autofree char *numbers = join_numbers(gpus);

    if (json_array_size(gpus) == 0)
        return g_strdup("no GPU");
    return g_strdup_printf("GPU%s %s", text_plural(json_array_size(gpus)), numbers);
}

static char *name_end(const json_t *job)
{
    g_autofree char *time = name_time(job, "predicted_remaining_s");

    if (!json_has(job, "predicted_remaining_s"))
        return g_strdup("has no predicted end");
    return g_strdup_printf("should end %s", time);
}

static void tell_in_the_way(const json_t *why)
{
    const json_t *jobs = json_object_get(why, "in_the_way");
    int64_t n_more = json_get_int(why, "n_in_the_way") - (int64_t)json_array_size(jobs);

    if (json_array_size(jobs) > 0)
        tell("\nRunning in its way:");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        g_autofree char *name = name_job(job), *end = name_end(job);
        g_autofree char *gpus = name_gpus(json_object_get(job, "gpus"));

        tell("  job %s, on %s, %s", name, gpus, end);
    }
    if (n_more > 0)
        tell("  and %" G_GINT64_FORMAT " more", n_more);
}

static void tell_ahead(const json_t *why)
{
    const json_t *jobs = json_object_get(why, "ahead");
    int64_t n_more = json_get_int(why, "n_ahead") - (int64_t)json_array_size(jobs);

    tell(json_array_size(jobs) > 0 ? "\nWaiting ahead of it:" : "\nNo waiting job is ahead of it.");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        g_autofree char *name = name_job(json_array_get(jobs, i));

        tell("  job %s: %s", name, json_get_string(json_array_get(jobs, i), "because"));
    }
    if (json_is_true(json_object_get(why, "has_more_ahead")))
        tell("  and at least %" G_GINT64_FORMAT " more; %" G_GINT64_FORMAT
             " of its user's own are older or have a higher priority",
             n_more, json_get_int(why, "n_own_ahead"));
    else if (n_more > 0)
        tell("  and %" G_GINT64_FORMAT " more", n_more);
}

static void tell_prospects(const json_t *why)
{
    const json_t *sooner = json_object_get(why, "sooner");
    g_autofree char *start = name_time(why, "predicted_start_s");
    g_autofree char *gpus = name_gpus(json_object_get(why, "reserved_gpus"));

    tell_in_the_way(why);
    tell_ahead(why);
    if (json_array_size(json_object_get(why, "reserved_gpus")) > 0)
        tell("Room is being kept for it on %s.", gpus);
    else if (json_has(why, "reserved_gpus"))
        tell("Room is being kept for it.");
    if (json_has(why, "predicted_start_s"))
        tell("\nIt should start %s.", start);
    else if (json_is_true(json_object_get(why, "has_more_ahead")))
        tell("\nIt is too far back for its start to be predicted.");
    else
        tell("\nIts start cannot be predicted: what it waits for has no known end.");
    if (json_array_size(sooner) > 0)
        tell("If it can do with one of these, it starts sooner:");
    for (size_t i = 0; i < json_array_size(sooner); i++) {
        g_autofree char *time = name_time(json_array_get(sooner, i), "predicted_start_s");

        tell("  fairslice update %s %-18s starts %s", job_id_text(why).text,
             json_get_string(json_array_get(sooner, i), "options"), time);
    }
}

static void tell_ways(const json_t *ways)
{
    static const char *const WAYS[][2] = {
        {"suspend", "suspended"}, {"migrate", "migrated"}, {"restart", "restarted"}};

    for (size_t i = 0; json_is_object(ways) && i < G_N_ELEMENTS(WAYS); i++) {
        const json_t *way = json_object_get(ways, WAYS[i][0]);
        const char *why_not = json_get_string(way, "why_not");

        if (!why_not)
            tell("It can be %s, at a cost of about %.1f s.", WAYS[i][1],
                 json_get_number(way, "cost_s"));
        else if (json_is_true(json_object_get(way, "by_hand")))
            tell("It can be %s only by hand: %s.", WAYS[i][1], why_not);
        else
            tell("It cannot be %s: %s.", WAYS[i][1], why_not);
    }
}

/* The answer about an array is that of a task, so its id may differ from @asked_id. */
static void tell_why(const json_t *why, int64_t asked_id)
{
    g_autofree char *name = name_job(why), *end = name_end(why);
    g_autofree char *gpus = name_gpus(json_object_get(why, "gpus"));
    const char *state = json_get_string(why, "state"), *reason = json_get_string(why, "reason");
    UnitText waited = duration_format(json_get_number(why, "waited_s"));
    UnitText ran = duration_format(json_get_number(why, "run_time_s"));

    if (job_is_over(why)) {
        tell("Job %s has ended, in the state %s%s%s.", name, state, reason ? ": " : "",
             reason ? reason : "");
        tell("It waited for %s and ran for %s.", waited.text, ran.text);
    } else if (job_is_in_state(why, "running")) {
        tell("Job %s is running, on %s.", name, gpus);
        tell("It waited for %s, has run for %s, and %s.", waited.text, ran.text, end);
        if (reason)
            tell("Just now: %s.", reason);
        tell_ways(json_object_get(why, "ways"));
        if (json_is_true(json_object_get(why, "is_eligible")))
            tell_prospects(why);
    } else if (job_is_in_state(why, "suspended")) {
        tell("Job %s is suspended, after running for %s%s%s.", name, ran.text, reason ? ": " : "",
             reason ? reason : "");
        if (json_is_true(json_object_get(why, "is_eligible")))
            tell_prospects(why);
    } else {
        tell("Job %s has been %s for %s: %s.", name, state, waited.text, reason ? reason : state);
        if (json_is_true(json_object_get(why, "is_eligible")))
            tell_prospects(why);
        else if (job_is_in_state(why, "held") && asked_id == json_get_int(why, "id"))
            tell("'fairslice release %s' lets it take its turn.", job_id_text(why).text);
        else if (job_is_in_state(why, "held"))
            tell("'fairslice release %" G_GINT64_FORMAT "' lets it take its turn.", asked_id);
        else
            tell("It is not in line yet, so its start cannot be predicted.");
    }
}

int command_why(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_ONE, OPTIONS, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);

    if (!endpoint || !args_resolve(&args, endpoint, &error))
        return error_report(error);

    g_autofree char *path = g_strdup_printf("/v1/jobs/%" G_GINT64_FORMAT "/why", args_id(&args, 0));
    g_autoptr(json_t) why = client_get(endpoint, path, &error);

    if (!why)
        return error_report(error);
    if (args.json)
        print_json(why);
    else
        tell_why(why, args_id(&args, 0));
    return EXIT_SUCCESS;
}
