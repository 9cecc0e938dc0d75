/*
 * What 'fairslice ps --all --json' prints: an array of jobs. It is cut into its objects by their
 * braces, so that one job at a time is in memory.
 */
#include <math.h>

#include "simulate/read/formats.h"
#include "util/json.h"

#define MAX_JOB_BYTES MIB
#define LEAST_UTILISATION 0.001

typedef struct {
    GString *job;
    unsigned depth; /* of braces */
    bool in_string, is_escaped, in_array;
} Scanner;

static double amount(const json_t *job, const char *key)
{
    return CLAMP(json_get_number(job, key), 0, FIELD_MAX_AMOUNT);
}

static bool add_job(Source *source, const json_t *job, GError **error)
{
    char id[24];
    Row row = {
        .id = id,
        .name = json_get_string(job, "name"),
        .user = json_get_string(job, "user"),
        .types = json_get_string(job, "gpu_types"),
        .submit_s = amount(job, "submitted_at"),
        .duration_s = amount(job, "run_time_s"),
        .estimate_s = amount(job, "time_limit_s"),
        .weight = amount(job, "weight"),
        .mem_fraction = fmin(amount(job, "gpu_mem_fraction"), 1),
        .min_total_bytes = (uint64_t)amount(job, "min_gpu_mem_bytes"),
        .n_gpus = (unsigned)fmin(amount(job, "n_gpus"), G_MAXINT),
        .has_start = true,
        .start_s = amount(job, "started_at"),
        .is_unique = true,
    };

    if (!json_is_number(json_object_get(job, "submitted_at")) ||
        !json_is_number(json_object_get(job, "n_gpus")))
        return table_fail(source->table, TABLE_NO_COLUMN, error,
                          "this is no job of 'fairslice ps --all --json': it lacks submitted_at or "
                          "n_gpus");
    if (!json_has(job, "started_at") || !json_has(job, "ended_at")) {
        builder_skip(source->builder,
                     json_has(job, "started_at") ? SKIP_NOT_ENDED : SKIP_NEVER_RAN);
        return true;
    }
    g_snprintf(id, sizeof id, "%.0f", amount(job, "id"));
    if (row.mem_fraction == 0)
        row.mem_bytes = (uint64_t)amount(job, "gpu_mem_bytes");
    if (amount(job, "gpu_time_s") > 0 && row.duration_s > 0 && row.n_gpus > 0)
        row.utilisation =
            CLAMP(amount(job, "gpu_time_s") / row.n_gpus / row.duration_s, LEAST_UTILISATION, 1);
    if (row.mem_bytes > 0 || row.mem_fraction > 0)
        builder_note(source->builder, "A job that shared a GPU is taken to need as long alone, "
                                      "and to use as much GPU time.");
    return source_add(source, &row, error);
}

static bool end_job(Source *source, Scanner *scanner, GError **error)
{
    json_error_t problem;
    g_autoptr(json_t) job = json_loadb(scanner->job->str, scanner->job->len, 0, &problem);

    g_string_truncate(scanner->job, 0);
    if (!job)
        return table_fail(source->table, TABLE_NO_COLUMN, error, "this is not JSON: %s",
                          problem.text);
    return add_job(source, job, error);
}

static bool scan(Source *source, Scanner *scanner, char c, GError **error)
{
    if (scanner->depth == 0 && c != '{') {
        if (c == '[' || c == ']')
            scanner->in_array = c == '[';
        else if (c != ',' && !g_ascii_isspace(c))
            return table_fail(source->table, TABLE_NO_COLUMN, error,
                              "this is not JSON: there is text between the jobs");
        return true;
    }
    if (g_string_append_c(scanner->job, c)->len > MAX_JOB_BYTES)
        return table_fail(source->table, TABLE_NO_COLUMN, error,
                          "this is no list of jobs: an object is larger than 1 MiB");
    if (scanner->is_escaped)
        scanner->is_escaped = false;
    else if (c == '"')
        scanner->in_string = !scanner->in_string;
    else if (scanner->in_string)
        scanner->is_escaped = c == '\\';
    else if (c == '{')
        scanner->depth++;
    else if (c == '}' && --scanner->depth == 0)
        return end_job(source, scanner, error);
    return true;
}

bool read_history(Source *source, GError **error)
{
    g_autoptr(GString) job = g_string_new(NULL);
    Scanner scanner = {.job = job};

    while (table_next(source->table, error)) {
        for (const char *c = table_text(source->table, 0); *c; c++) {
            if (!scan(source, &scanner, *c, error))
                return false;
        }
    }
    if (!*error && (scanner.depth > 0 || scanner.in_array))
        return fail(error, ERROR_USAGE, "%s is cut short: its JSON does not end", source->path);
    return !*error;
}
