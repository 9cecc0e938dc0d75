/* The formats of published traces: Gavel's, the Standard Workload Format, Alibaba's and Muri's. */
#include <math.h>

#include "simulate/read/formats.h"

#define SWF_FIELDS 18
#define MS_PER_S 1000
#define MILLI_PER_GPU 1000

enum {
    SWF_ID,
    SWF_SUBMIT,
    SWF_WAIT,
    SWF_RUN,
    SWF_PROCESSORS,
    SWF_PROCESSORS_ASKED = 7,
    SWF_TIME_ASKED,
    SWF_STATUS = 10,
    SWF_USER,
    SWF_PROGRAM = 13,
};

typedef bool RowReader(Source *source, const int *columns, GError **error);

static bool read_rows(Source *source, RowReader *read_row, const int *columns, GError **error)
{
    while (table_next(source->table, error)) {
        if (!read_row(source, columns, error))
            return false;
    }
    return !*error;
}

/* Sets @columns to those of the NULL-terminated @headings, all of which must be there. */
static bool find_all(const Source *source, const char *const *headings, int *columns,
                     GError **error)
{
    for (int i = 0; headings[i]; i++)
        columns[i] = table_column(source->table, headings[i]);
    return require_columns(source->table, headings, error);
}

/* The flag that gives the command its steps is the third of 7 fields, or the fourth of 10. */
static bool read_gavel_row(Source *source, const int *columns, GError **error)
{
    TableReader *table = source->table;
    bool is_short = table_text(table, 2)[0] == '-';
    Row row = {.model = table_text(table, 0)};

    if (!is_short && table_text(table, 3)[0] != '-')
        return table_fail(table, TABLE_NO_COLUMN, error,
                          "this is not a job in either of Gavel's forms, of 7 or 10 fields");
    return field_amount(table, is_short ? 4 : 5, NAN, &row.steps, error) &&
           field_amount(table, is_short ? 5 : 9, NAN, &row.submit_s, error) &&
           field_count(table, 6, &row.n_gpus, error) &&
           (is_short || field_amount(table, 7, NAN, &row.weight, error)) &&
           source_add(source, &row, error);
}

bool read_gavel(Source *source, GError **error)
{
    if (!builder_setting(source->builder)->speeds)
        return fail(error, ERROR_USAGE,
                    "%s is one of Gavel's traces, which count steps and not seconds; add --speeds "
                    "with its simulation_throughputs.json",
                    source->path);
    return read_rows(source, read_gavel_row, NULL, error);
}

static bool read_swf_row(Source *source, const int *columns, GError **error)
{
    TableReader *table = source->table;
    const char *first = table_text(table, 0);
    double field[SWF_FIELDS] = {0};

    if (!*first || first[*first == '"'] == ';')
        return true;
    if (!*table_text(table, SWF_FIELDS - 1) || *table_text(table, SWF_FIELDS))
        return table_fail(table, TABLE_NO_COLUMN, error, "a job in SWF has %d fields, not %u",
                          SWF_FIELDS, table_n_cells(table));
    for (const int *column = columns; *column != TABLE_NO_COLUMN; column++) {
        if (!table_number(table, *column, NAN, &field[*column], error))
            return false;
    }
    /* These lines are the parts of a job that was swapped out, which has a line of its own too. */
    if (field[SWF_STATUS] >= 2 && field[SWF_STATUS] <= 4) {
        builder_skip(source->builder, SKIP_REPEATED);
        return true;
    }

    double n_gpus = field[field[SWF_PROCESSORS] > 0 ? SWF_PROCESSORS : SWF_PROCESSORS_ASKED];
    g_autofree char *user = g_strdup_printf("%s%s%.0f", source->is_merged ? source->tenant : "",
                                            source->is_merged ? "/" : "", field[SWF_USER]);
    Row row = {
        .id = first,
        .name = field[SWF_PROGRAM] < 0 ? NULL : table_text(table, SWF_PROGRAM),
        .user = field[SWF_USER] < 0 ? NULL : user,
        .submit_s = field[SWF_SUBMIT],
        .duration_s = field[SWF_RUN],
        .estimate_s = field[SWF_TIME_ASKED],
        .n_gpus = (unsigned)CLAMP(n_gpus, 0, G_MAXINT),
        .has_start = field[SWF_WAIT] >= 0,
        .start_s = field[SWF_SUBMIT] + field[SWF_WAIT],
    };
    return source_add(source, &row, error);
}

bool read_swf(Source *source, GError **error)
{
    static const int USED[] = {SWF_SUBMIT,           SWF_WAIT,       SWF_RUN,    SWF_PROCESSORS,
                               SWF_PROCESSORS_ASKED, SWF_TIME_ASKED, SWF_STATUS, SWF_USER,
                               SWF_PROGRAM,          TABLE_NO_COLUMN};

    builder_note(source->builder, "A processor in SWF counts as a GPU.");
    return read_rows(source, read_swf_row, USED, error);
}

enum {
    POD_GPUS,
    POD_MILLI,
    POD_CREATED,
    POD_SCHEDULED,
    POD_DELETED,
    POD_NAME,
    POD_TYPES,
    N_POD_COLUMNS
};

static bool read_pod(Source *source, const int *at, GError **error)
{
    TableReader *table = source->table;
    Row row = {.id = table_text(table, at[POD_NAME]),
               .types = table_text(table, at[POD_TYPES]),
               .has_start = true};
    double milli = 0, end_s = 0;

    if (!field_count(table, at[POD_GPUS], &row.n_gpus, error) ||
        !field_amount(table, at[POD_MILLI], MILLI_PER_GPU, &milli, error) ||
        !field_amount(table, at[POD_CREATED], NAN, &row.submit_s, error) ||
        !field_amount(table, at[POD_SCHEDULED], -1, &row.start_s, error) ||
        !field_amount(table, at[POD_DELETED], -1, &end_s, error))
        return false;
    if (row.n_gpus > 0 && (row.start_s < 0 || end_s < 0)) {
        builder_skip(source->builder, row.start_s < 0 ? SKIP_NEVER_RAN : SKIP_NOT_ENDED);
        return true;
    }
    row.duration_s = end_s - row.start_s;
    if (milli > 0 && milli < MILLI_PER_GPU)
        row.mem_fraction = row.utilisation = fmax(milli, 1) / MILLI_PER_GPU;
    return source_add(source, &row, error);
}

bool read_alibaba(Source *source, GError **error)
{
    static const char *const HEADINGS[] = {"num_gpu",        "gpu_milli",     "creation_time",
                                           "scheduled_time", "deletion_time", NULL};
    int at[N_POD_COLUMNS] = {[POD_NAME] = table_column(source->table, "name"),
                             [POD_TYPES] = table_column(source->table, "gpu_spec")};

    builder_note(source->builder, "A pod that asks for part of a GPU uses that part of its memory "
                                  "and of its time. CPUs and RAM are not counted.");
    return find_all(source, HEADINGS, at, error) && read_rows(source, read_pod, at, error);
}

enum {
    MURI_GPUS,
    MURI_SUBMIT,
    MURI_DURATION,
    MURI_ID,
    MURI_MODEL,
    N_MURI_COLUMNS
};

static bool read_muri_row(Source *source, const int *at, GError **error)
{
    TableReader *table = source->table;
    Row row = {.id = table_text(table, at[MURI_ID]), .model = table_text(table, at[MURI_MODEL])};

    if (!field_count(table, at[MURI_GPUS], &row.n_gpus, error) ||
        !field_amount(table, at[MURI_SUBMIT], NAN, &row.submit_s, error) ||
        !field_amount(table, at[MURI_DURATION], 0, &row.duration_s, error))
        return false;
    row.submit_s /= MS_PER_S;
    row.duration_s /= MS_PER_S;
    return source_add(source, &row, error);
}

bool read_muri(Source *source, GError **error)
{
    static const char *const HEADINGS[] = {"num_gpu", "submit_time", "duration", NULL};
    int at[N_MURI_COLUMNS] = {[MURI_ID] = table_column(source->table, "job_id"),
                              [MURI_MODEL] = table_column(source->table, "model_name")};

    builder_note(source->builder, "Times in Muri's format are milliseconds.");
    return find_all(source, HEADINGS, at, error) && read_rows(source, read_muri_row, at, error);
}
