/* fairslice ps */
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "util/command_line.h"
#include "util/error.h"
#include "util/print.h"
#include "util/text.h"

#define NAME_WIDTH 16
#define USER_WIDTH 8
#define OPTION_ARRAY 0x200

static const char DOC[] =
    "List the jobs that are running or waiting.\v"
    "MEMORY is the GPU memory in use (for a job that has ended, its peak) and its cap. LOAD is the "
    "share of a GPU that it would use alone (once ended, that it did use). DONE is its progress, "
    "and LEFT the predicted time until it ends. A '!' marks a job with warnings, which 'fairslice "
    "show' prints. Like tasks of an array share a row.";

static const struct argp_option OPTIONS[] = {
    {"all", 'a', NULL, 0, "Include jobs that have ended", 0},
    {"user", 'u', "USER,...", 0, "Only the jobs of these users", 0},
    {"me", OPTION_ME, NULL, 0, "Only your own", 0},
    {"state", 't', "STATE,...", 0, "Only jobs in these states, such as running or failed", 0},
    {"name", 'n', "NAME", 0, "Only jobs of this name", 0},
    {"array", OPTION_ARRAY, "ID", 0, "Every task of this array, each on its own row", 0},
    ARGP_JSON,
    {0},
};

typedef struct {
    GString *query;  /* each entry starts with '&' */
    GString *users;  /* each starts with ',' */
    GString *states; /* likewise */
    bool json;
    bool names_array;
    bool has_name;
} Listing;

static void add_entry(GString *query, const char *key, const char *value)
{
    g_autofree char *safe = text_safe(value);

    g_string_append_printf(query, "&%s=", key);
    g_string_append_uri_escaped(query, safe, NULL, FALSE);
}

/* An option becomes the entry of the same name in the query. Lists that are given twice add up. */
static error_t parse_option(int key, char *value, struct argp_state *state)
{
    Listing *listing = state->input;

    if (key == ARGP_KEY_ARG)
        args_refuse(state, "unexpected argument '%s'", value);
    if (key == ARGP_KEY_END && listing->users->len > 0)
        add_entry(listing->query, "user", listing->users->str + 1);
    if (key == ARGP_KEY_END && listing->states->len > 0)
        add_entry(listing->query, "state", listing->states->str + 1);
    for (const struct argp_option *option = OPTIONS; option->name; option++) {
        if (option->key != key)
            continue;
        if (value && !*value)
            args_refuse(state, "--%s: the value is empty", option->name);
        if ((key == 'n' && listing->has_name) || (key == OPTION_ARRAY && listing->names_array))
            args_refuse(state, "--%s can be given only once", option->name);
        listing->has_name |= key == 'n';
        listing->json |= key == OPTION_JSON;
        listing->names_array |= key == OPTION_ARRAY;
        if (key == 'u' || key == 't')
            g_string_append_printf(key == 'u' ? listing->users : listing->states, ",%s", value);
        else if (key != OPTION_JSON)
            add_entry(listing->query, option->name, value ? value : "1");
        return 0;
    }
    return ARGP_ERR_UNKNOWN;
}

static void add_id(Table *table, const json_t *job)
{
    int64_t array_id = json_get_int(job, "array_id");

    if (json_has(job, "n_folded"))
        table_add(table, 0, "%" G_GINT64_FORMAT "_[%d-%d]", array_id,
                  (int)json_get_int(job, "array_index"), (int)json_get_int(job, "last_index"));
    else
        table_add_text(table, 0, job_id_text(job).text);
}

/* What stands in place of the figures, for a job that has not started and for folded tasks. */
static void add_remark(Table *table, const json_t *job, const char *reason)
{
    char tasks[32] = "", start[48] = "";

    if (json_has(job, "n_folded"))
        g_snprintf(tasks, sizeof tasks, "%d tasks%s", (int)json_get_int(job, "n_folded"),
                   reason ? ": " : "");
    if (json_has(job, "predicted_start_s"))
        g_snprintf(start, sizeof start, "; starts in about %s",
                   duration_format(json_get_number(job, "predicted_start_s")).text);

    g_autofree char *remark = g_strconcat(tasks, reason ? reason : "", start, NULL);
    table_add_text(table, 0, remark);
}

static void add_load(Table *table, const json_t *job)
{
    double held_s = json_get_number(job, "run_time_s") * json_get_number(job, "n_gpus");

    if (json_has(job, "gpu_demand"))
        table_add(table, 0, "%.0f%%", 100 * json_get_number(job, "gpu_demand"));
    else if (job_is_over(job) && held_s > 0)
        table_add(table, 0, "%.0f%%", 100 * MIN(json_get_number(job, "gpu_time_s") / held_s, 1));
    else
        table_add(table, 0, "-");
}

static void add_outlook(Table *table, const json_t *job)
{
    if (json_has(job, "progress"))
        table_add(table, 0, "%d%%", (int)(100 * json_get_number(job, "progress")));
    else
        table_add(table, 0, "-");
    if (json_has(job, "predicted_remaining_s"))
        table_add(table, 0, "%s",
                  duration_format(json_get_number(job, "predicted_remaining_s")).text);
    else
        table_add(table, 0, "-");
}

static void add_name(Table *table, const json_t *job)
{
    table_start_row(table);
    add_id(table, job);
    table_add_text(table, NAME_WIDTH, json_get_string(job, "name"));
    table_add_text(table, USER_WIDTH, json_get_string(job, "user"));
}

/* Its entry leaves out the texts that the last such entry had too. @ditto keeps them. */
static void add_unstarted_job(Table *table, json_t *job, json_t *ditto)
{
    json_object_update_existing(ditto, job);
    json_object_update_missing(job, ditto);
    add_name(table, job);
    table_add_text(table, 0, json_get_string(job, "state"));
    add_remark(table, job, json_get_string(job, "reason"));
}

static void add_job(Table *table, const json_t *job)
{
    add_name(table, job);
    table_add_text(table, 0, job_state_text(job).text);
    if (json_has(job, "n_folded")) {
        add_remark(table, job, NULL);
        return;
    }

    g_autofree char *gpus = join_numbers(json_object_get(job, "gpus"));
    table_add(table, 0, "%s", gpus);
    table_add_text(table, 0, job_memory_text(job).text);
    add_load(table, job);
    table_add(table, 0, "%s", duration_format(json_get_number(job, "run_time_s")).text);
    add_outlook(table, job);
}

/* Adds the job on @line, which may also begin or end the list. */
static bool add_line(Table *table, const char *line, size_t length, json_t *ditto)
{
    const char *start = memchr(line, '{', length);
    g_autoptr(json_t) job =
        start ? json_loadb(start, length - (size_t)(start - line), JSON_DISABLE_EOF_CHECK, NULL)
              : NULL;

    if (json_has(job, "started_at"))
        add_job(table, job);
    else if (job)
        add_unstarted_job(table, job, ditto);
    return job || !start;
}

/* Takes the whole lines out of @text. Parsed as one, a long list would take gigabytes. */
static bool add_lines(Table *table, GString *text, json_t *ditto, GError **error)
{
    const char *line = text->str;

    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        if (!add_line(table, line, (size_t)(end - line), ditto))
            return fail(error, ERROR_FAILED, "the daemon's list of jobs is not JSON");
    }
    g_string_erase(text, 0, line - text->str);
    return true;
}

/* Nothing is printed until all has come, as the daemon would not wait for a pager. */
static bool print_list(Stream *stream, bool as_json, GError **error)
{
    g_autoptr(Table) table = table_new("ID NAME USER STATE GPUS MEMORY LOAD TIME DONE LEFT");
    g_autoptr(json_t) ditto =
        json_pack("{s:s s:s s:s s:n}", "name", "", "user", "", "state", "", "reason");

    while (!g_str_has_suffix(stream->unread->str + MAX(stream->unread->len, 2) - 2, "]\n")) {
        if (stream->fd < 0)
            return fail(error, ERROR_UNAVAILABLE,
                        "the daemon stopped or hung before it had listed the jobs");
        if (!as_json && !add_lines(table, stream->unread, ditto, error))
            return false;
        stream_fill(stream);
    }
    /* Passed on as it came, a job to a line: parsing a long list takes longer than all the rest. */
    if (as_json)
        fwrite(stream->unread->str, 1, stream->unread->len, stdout);
    else if (add_lines(table, stream->unread, ditto, error))
        table_print(table);
    else
        return false;
    return true;
}

static bool ask(const char *path, Stream *stream, GError **error)
{
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, error);
    int fd = endpoint ? endpoint_connect(endpoint, error) : -1;

    return fd >= 0 && stream_open(stream, fd, path, NULL, error);
}

/* It is no error: the daemon may know users whom a container does not. */
static void warn_of_strangers(const char *users)
{
    g_auto(GStrv) names = g_strsplit(users, ",", -1);

    for (char **name = names; *name; name++) {
        if (strspn(*name, "0123456789") < strlen(*name) && !getpwnam(*name))
            say("there is no user '%.100s' here", *name);
    }
}

int command_ps(int argc, char **argv)
{
    struct argp argp = {.options = OPTIONS, .parser = parse_option, .doc = DOC};
    g_autoptr(GString) query = g_string_new(NULL);
    g_autoptr(GString) users = g_string_new(NULL), states = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    Listing listing = {.query = query, .users = users, .states = states};

    command_line_parse(&argp, argc, argv, 0, &listing);
    warn_of_strangers(users->str);

    g_autofree char *path = g_strdup_printf("/v1/jobs?brief=%d%s", !listing.json, query->str);
    g_auto(Stream) stream = {.fd = -1};
    bool has_list = ask(path, &stream, &error);
    if (error_is(error, ERROR_NOT_FOUND) && !listing.names_array) {
        g_clear_error(&error);
        stream_clear(&stream);
        stream.unread = g_string_new("[]\n");
        has_list = true;
    }
    if (!has_list || !print_list(&stream, listing.json, &error))
        return error_report(error);
    return EXIT_SUCCESS;
}
