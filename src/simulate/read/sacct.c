/* Slurm's accounting. A job's steps repeat what it had, so their lines are passed over. */
#include <math.h>
#include <string.h>

#include "simulate/read/formats.h"

#define COMMAND                                                                                    \
    "sacct --allusers --allocations --parsable2 --starttime=now-30days "                           \
    "--format=JobID,User,State,Submit,Start,End,Elapsed,Timelimit,ReqTRES,AllocTRES,JobName "      \
    "> jobs.txt"

typedef struct {
    int id, user, name, state, submit, start, end;
    int elapsed, elapsed_raw, limit, limit_raw;
    int allocated, allocated_gres, requested, requested_gres, n_nodes;
} Columns;

bool refuse_sacct(const Source *source, const char *problem, GError **error)
{
    return fail(error, ERROR_USAGE, "%s %s. This makes a usable file: " COMMAND, source->path,
                problem);
}

/*
 * Counts the GPUs in "gres/gpu:a100=2,gres/gpu=2" or the older "gpu:a100:2", and lists their types
 * in @types, unless that is NULL. The entry without a type is the total.
 */
static unsigned count_gpus(const char *list, GString *types)
{
    unsigned total = 0, typed = 0;

    if (!strcasestr(list, "gpu"))
        return 0;

    g_auto(GStrv) entries = g_strsplit(list, ",", -1);
    for (char **entry = entries; *entry; entry++) {
        char *name = g_strstrip(*entry);

        name[strcspn(name, "(")] = '\0';
        name += g_ascii_strncasecmp(name, "gres", 4) == 0 && name[4] ? 5 : 0;
        if (g_ascii_strncasecmp(name, "gpu", 3) != 0 || !strchr(":=", name[3]))
            continue;

        char *mark = strchr(name, '=') ? strchr(name, '=') : strrchr(name, ':');
        guint64 count = 1;
        if (mark && g_ascii_string_to_unsigned(mark + 1, 10, 0, G_MAXUINT16 * 16, &count, NULL))
            *mark = '\0';
        *(name[3] ? &typed : &total) += (unsigned)count;
        if (name[3] && types)
            g_string_append_printf(types, "%s%s", types->len ? "," : "", name + 4);
    }
    return MAX(total, typed);
}

static bool read_gpus(TableReader *table, const Columns *at, GString *types, unsigned *n_gpus,
                      GError **error)
{
    unsigned asked = count_gpus(table_text(table, at->requested), types);
    unsigned per_node = count_gpus(table_text(table, at->requested_gres), types);
    unsigned n_nodes = 1;

    *n_gpus = MAX(count_gpus(table_text(table, at->allocated), NULL),
                  count_gpus(table_text(table, at->allocated_gres), NULL));
    if (*n_gpus == 0)
        *n_gpus = asked;
    if (*n_gpus > 0 || per_node == 0)
        return true;
    if (*table_text(table, at->n_nodes) && !field_count(table, at->n_nodes, &n_nodes, error))
        return false;
    *n_gpus = per_node * MIN(n_nodes, CLUSTER_MAX_GPUS + 1);
    return true;
}

static bool is_unknown(const char *text)
{
    static const char *const WORDS[] = {"",          "Unknown",         "None",   "N/A",
                                        "UNLIMITED", "Partition_Limit", "INVALID"};

    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++) {
        if (g_ascii_strcasecmp(text, WORDS[i]) == 0)
            return true;
    }
    return false;
}

/* Reads a length of time from @raw_column, which counts @unit_s, or else from [D-][H:]M:S. */
static bool read_span(TableReader *table, int column, int raw_column, double unit_s,
                      double *seconds, GError **error)
{
    const char *text = table_text(table, column);

    if (!is_unknown(table_text(table, raw_column))) {
        bool is_read = field_amount(table, raw_column, NAN, seconds, error);

        *seconds *= unit_s;
        return is_read;
    }
    return is_unknown(text) || (strchr(text, ':') && duration_parse(text, seconds, NULL)) ||
           table_fail(table, column, error, "'%.40s' is not a time like 1-02:03:04", text);
}

/* A spreadsheet turns the step 123.0 into 123, but it still has no user. */
static bool is_step(const TableReader *table, const Columns *at)
{
    return strchr(table_text(table, at->id), '.') ||
           (at->user != TABLE_NO_COLUMN && !*table_text(table, at->user) &&
            strcmp(table_text(table, at->submit), table_text(table, at->start)) == 0);
}

static SkipReason find_fault(const TableReader *table, const Columns *at)
{
    const char *state = table_text(table, at->state);

    if (g_ascii_strcasecmp(state, "PENDING") == 0 ||
        (at->start != TABLE_NO_COLUMN && is_unknown(table_text(table, at->start))))
        return SKIP_NEVER_RAN;
    if (g_ascii_strcasecmp(state, "RUNNING") == 0 || g_ascii_strcasecmp(state, "SUSPENDED") == 0 ||
        (at->end != TABLE_NO_COLUMN && is_unknown(table_text(table, at->end))))
        return SKIP_NOT_ENDED;
    return N_SKIP_REASONS;
}

/* Elapsed is preferred to the dates, which are local and so wrong when the clocks change. */
static bool read_times(Source *source, const Columns *at, Row *row, GError **error)
{
    TableReader *table = source->table;
    double end_s = 0;

    row->has_start = at->start != TABLE_NO_COLUMN;
    row->duration_s = -1;
    if (!field_date(table, at->submit, &source->date_order, &row->submit_s, error) ||
        (row->has_start &&
         !field_date(table, at->start, &source->date_order, &row->start_s, error)) ||
        !read_span(table, at->elapsed, at->elapsed_raw, 1, &row->duration_s, error) ||
        !read_span(table, at->limit, at->limit_raw, 60, &row->estimate_s, error))
        return false;
    if (row->duration_s >= 0 || !row->has_start || at->end == TABLE_NO_COLUMN)
        return true;
    if (!field_date(table, at->end, &source->date_order, &end_s, error))
        return false;
    row->duration_s = end_s - row->start_s;
    return true;
}

static bool read_row(Source *source, const Columns *at, GError **error)
{
    TableReader *table = source->table;
    g_autoptr(GString) types = g_string_new(NULL);
    Row row = {
        .id = table_text(table, at->id),
        .name = table_text(table, at->name),
        .user = table_text(table, at->user),
        .is_unique = true,
    };

    if (!read_gpus(table, at, types, &row.n_gpus, error))
        return false;

    /* A job that never ran was allocated nothing, so it may have wanted GPUs all the same. */
    SkipReason fault = find_fault(table, at);
    if (row.n_gpus == 0 && fault != SKIP_NEVER_RAN)
        fault = SKIP_NO_GPU;
    if (fault != N_SKIP_REASONS) {
        builder_skip(source->builder, fault);
        return true;
    }
    row.types = types->str;
    return read_times(source, at, &row, error) && source_add(source, &row, error);
}

static const char *find_lack(const Columns *at)
{
    if (at->id < 0 || at->submit < 0)
        return "lacks JobID or Submit";
    if (at->elapsed < 0 && at->elapsed_raw < 0 && (at->start < 0 || at->end < 0))
        return "lacks Elapsed, or Start and End";
    if (at->allocated < 0 && at->allocated_gres < 0 && at->requested < 0 && at->requested_gres < 0)
        return "lacks AllocTRES, which counts a job's GPUs";
    return NULL;
}

bool read_sacct(Source *source, GError **error)
{
    TableReader *table = source->table;
    Columns at = {
        .id = find_column(table, "JobID", "JobIDRaw", NULL),
        .user = find_column(table, "User", "UID", "Account", NULL),
        .name = table_column(table, "JobName"),
        .state = table_column(table, "State"),
        .submit = table_column(table, "Submit"),
        .start = table_column(table, "Start"),
        .end = table_column(table, "End"),
        .elapsed = table_column(table, "Elapsed"),
        .elapsed_raw = table_column(table, "ElapsedRaw"),
        .limit = table_column(table, "Timelimit"),
        .limit_raw = table_column(table, "TimelimitRaw"),
        .allocated = table_column(table, "AllocTRES"),
        .allocated_gres = table_column(table, "AllocGRES"),
        .requested = table_column(table, "ReqTRES"),
        .requested_gres = table_column(table, "ReqGRES"),
        .n_nodes = find_column(table, "NNodes", "AllocNodes", NULL),
    };

    if (find_lack(&at))
        return refuse_sacct(source, find_lack(&at), error);
    if (g_regex_match_simple("(^|\\|) *submit *(\\||$)", table_head(table),
                             G_REGEX_CASELESS | G_REGEX_MULTILINE, 0))
        table_ignore_quotes(table);
    /* sacct does not escape a '|' in a name. */
    if (at.name == (int)table_n_columns(table) - 1)
        table_ignore_surplus(table);

    bool has_steps = false, has_jobs = false;
    while (table_next(table, error)) {
        if (is_step(table, &at))
            has_steps = true;
        else if (read_row(source, &at, error))
            has_jobs = true;
        else
            return false;
    }
    if (!*error && has_steps && !has_jobs)
        return refuse_sacct(source, "has only steps, whose ids have a dot as in 123.0", error);
    return !*error;
}
