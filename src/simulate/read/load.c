/* Tells the formats apart by the start of a file: by its header, or else by the shape of a row. */
#include "simulate/read/load.h"

#include <string.h>

#include "simulate/read/formats.h"

/* In these patterns, the first group is the separator. */
#define GAVEL_ROW "([\\t,;])\"?-[-\\w]+\"?\\1\"?[01](?:\\.0)?\"?\\1\"?\\d"
#define SWF_CELL "\"?-?[\\d.]+\"?"
#define SWF_ROW "^ *" SWF_CELL "([ \\t,;]) *(" SWF_CELL "[ \\t,;] *){16}" SWF_CELL "[ \\t,;]*$"
#define SWF_COMMENT "\\A\\s*; *(Version|Computer|MaxProcs|MaxJobs):"
#define SACCT_ROW "^\\d[^|\\n]*(\\|[^|\\n]*){3}"
#define SACCT_RULE "^-{3,}( -{3,}){2,} *$"

static const char *const HEADINGS[] = {
    "submit_s", "duration_s", "gpus",          "JobID",          "JobIDRaw",  "Submit",
    "Start",    "End",        "AllocTRES",     "num_gpu",        "gpu_milli", "submit_time",
    "sn",       "iterations", "creation_time", "scheduled_time", NULL,
};

/* The word alone could be a job's or a user's name, so the GPUs must add up too. */
static bool is_total(const Source *source, const Row *row)
{
    return source->n_rows > 1 && row->n_gpus >= source->n_gpus &&
           table_says_total(source->table, 0);
}

bool source_add(Source *source, const Row *row, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (is_total(source, row)) {
        builder_note(source->builder, "A row of totals was left out.");
        return true;
    }
    source->n_rows++;
    source->n_gpus += row->n_gpus;
    return builder_add(source->builder, row, &cause) ||
           table_fail(source->table, TABLE_NO_COLUMN, error, "%s", cause->message);
}

static bool head_matches(const Source *source, const char *pattern, char *separator)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int position = 0;

    if (!g_regex_match(regex, table_head(source->table), 0, &match))
        return false;
    if (separator && g_match_info_fetch_pos(match, 1, &position, NULL))
        *separator = table_head(source->table)[position];
    return true;
}

static bool has(const Source *source, const char *heading)
{
    return table_column(source->table, heading) != TABLE_NO_COLUMN;
}

static bool read_with_header(Source *source, GError **error)
{
    if (has(source, "submit_s") || has(source, "duration_s"))
        return read_native(source, error);
    if (has(source, "gpu_milli") || has(source, "creation_time"))
        return read_alibaba(source, error);
    if (has(source, "num_gpu") && has(source, "iterations"))
        return read_muri(source, error);
    if (has(source, "sn") && has(source, "gpu"))
        return fail(error, ERROR_USAGE, "%s lists nodes, not jobs; give it to --nodes",
                    source->path);
    if (has(source, "AllocTRES") ||
        (!has(source, "gpus") && (has(source, "JobID") || has(source, "JobIDRaw"))))
        return read_sacct(source, error);
    return read_native(source, error);
}

static bool read_without_header(Source *source, GError **error)
{
    char separator = ' ';

    if (head_matches(source, GAVEL_ROW, &separator)) {
        table_set_separator(source->table, separator, true);
        return read_gavel(source, error);
    }
    if (head_matches(source, SWF_ROW, &separator) || head_matches(source, SWF_COMMENT, NULL)) {
        table_set_separator(source->table, separator == '\t' ? ' ' : separator, false);
        return read_swf(source, error);
    }
    if (head_matches(source, SACCT_RULE, NULL))
        return refuse_sacct(source, "is sacct's output for the screen, which cuts fields short",
                            error);
    if (head_matches(source, SACCT_ROW, NULL))
        return refuse_sacct(source,
                            "looks like sacct's output, but has no header to say what the fields "
                            "are. Put their names, separated by |, in a first line",
                            error);
    if (head_matches(source, "\\A\\s*\\z", NULL))
        return fail(error, ERROR_USAGE, "%s is empty", source->path);
    return fail(error, ERROR_USAGE,
                "%s is in no format that is known here. A CSV file needs a header with submit_s, "
                "duration_s and gpus; 'fairslice simulate --help' lists the other formats",
                source->path);
}

static bool read_source(Source *source, GError **error)
{
    if (starts_as_json(source->table)) {
        table_set_separator(source->table, '\n', false);
        return read_history(source, error);
    }
    if (table_find_header(source->table, HEADINGS, error))
        return read_with_header(source, error);
    if (table_row(source->table) > 0)
        return false;
    g_clear_error(error);
    return read_without_header(source, error);
}

/* Returns the file's name without its endings, made unlike those in @taken, which keeps it. */
static const char *name_tenant(const char *path, GPtrArray *taken)
{
    g_autofree char *base = g_filename_display_basename(strcmp(path, "-") ? path : "stdin");

    if (g_str_has_suffix(base, ".gz") && strlen(base) > strlen(".gz"))
        *strrchr(base, '.') = '\0';
    if (strrchr(base, '.') > base)
        *strrchr(base, '.') = '\0';

    char *name = g_strdup(base);
    for (int n = 2; g_ptr_array_find_with_equal_func(taken, name, g_str_equal, NULL); n++) {
        g_free(name);
        name = g_strdup_printf("%s-%d", base, n);
    }
    g_ptr_array_add(taken, name);
    return name;
}

Trace *trace_load(const char *const *paths, const TraceSetting *setting, GError **error)
{
    g_autoptr(Builder) builder = builder_new(setting);
    g_autoptr(GPtrArray) tenants = g_ptr_array_new_with_free_func(g_free);

    for (const char *const *path = paths; *path; path++) {
        g_autoptr(TableReader) table = table_open(*path, (TableLimits){0}, error);
        Source source = {
            .builder = builder,
            .table = table,
            .path = strcmp(*path, "-") ? *path : "standard input",
            .tenant = name_tenant(*path, tenants),
            .is_merged = paths[1] != NULL,
            .date_order = setting->date_order,
        };

        if (!table)
            return NULL;
        if (source.date_order == DATES_UNKNOWN)
            source.date_order = dates_guess_order(table_head(table));
        builder_start_file(builder, source.tenant);
        if (!read_source(&source, error))
            return NULL;
    }

    Trace *trace = builder_finish(builder, error);
    if (!trace && !paths[1])
        g_prefix_error(error, "%s: ", paths[0]);
    return trace;
}
