/* Fills in the page that is installed beside this program. Its script draws the charts. */
#include "simulate/command/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "simulate/command/results.h"
#include "util/error.h"
#include "util/install.h"

#define MAX_USERS 24
#define LEVELS 63 /* a cell's three parts are each a character, counted from FIRST_LEVEL */
#define FIRST_LEVEL '?'

static int compare_work(const void *a, const void *b)
{
    double x = json_get_number(*(json_t *const *)a, "work_gpu_s");
    double y = json_get_number(*(json_t *const *)b, "work_gpu_s");

    return (x < y) - (x > y);
}

static json_t *largest_users(const json_t *users)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    json_t *largest = json_array();

    for (size_t i = 0; i < json_array_size(users); i++)
        g_ptr_array_add(sorted, json_array_get(users, i));
    g_ptr_array_sort(sorted, compare_work);
    for (unsigned i = 0; i < MIN(sorted->len, MAX_USERS); i++)
        json_array_append(largest, sorted->pdata[i]);
    return largest;
}

static char level(double part)
{
    return (char)(FIRST_LEVEL + lround(CLAMP(part, 0, 1) * LEVELS));
}

static json_t *describe_rows(const Outcome *outcome, unsigned n_columns)
{
    const Timeline *timeline = outcome->timeline;
    const Cluster *cluster = outcome->cluster;
    json_t *rows = json_array();

    for (unsigned row = 0; row < timeline->n_rows; row++) {
        unsigned first = timeline->rows[row].first_gpu, n_gpus = timeline->rows[row].n_gpus;
        double capacity_s = n_gpus * timeline->column_s;
        char cells[3 * TIMELINE_COLUMNS + 1] = "", *next = cells;

        for (unsigned i = 0; i < n_columns; i++) {
            *next++ = level(timeline->cells[row][i].allocated_s / capacity_s);
            *next++ = level(timeline->cells[row][i].busy_s / capacity_s);
            *next++ = level(timeline->cells[row][i].shared_s / capacity_s);
        }
        json_array_append_new(rows, json_pack("{s:s s:i s:i s:s}", "type",
                                              cluster->types[cluster->gpus[first].type].name,
                                              "first", first, "gpus", n_gpus, "cells", cells));
    }
    return rows;
}

/* Adds @change to the count from @at columns on, as differences between the columns' means. */
static void add_step(double *differences, double at, double change)
{
    size_t column = MIN((size_t)at, TIMELINE_COLUMNS - 1);

    differences[column] += change * ((double)column + 1 - at);
    differences[column + 1] += change * (at - (double)column);
}

/* Returns each column's mean number of jobs that are submitted and not started, or not ended. */
static json_t *count_jobs(const Outcome *outcome, unsigned n_columns, bool until_end)
{
    double differences[TIMELINE_COLUMNS + 1] = {0}, column_s = outcome->timeline->column_s;
    json_t *counts = json_array();
    double count = 0;

    for (size_t i = 0; i < outcome->trace->n_jobs; i++) {
        double until_s = until_end ? outcome->jobs[i].end_s : outcome->jobs[i].start_s;

        add_step(differences, (outcome->trace->jobs[i].submit_s - outcome->start_s) / column_s, 1);
        add_step(differences, (until_s - outcome->start_s) / column_s, -1);
    }
    for (unsigned i = 0; i < n_columns; i++) {
        count += differences[i];
        json_array_append_new(counts, json_real(fmax(round(count * 100) / 100, 0)));
    }
    return counts;
}

json_t *report_describe_run(const Outcome *outcome, json_t *result, json_t *curves)
{
    double column_s = outcome->timeline->column_s;
    unsigned n_columns =
        (unsigned)CLAMP(ceil(results_makespan_s(outcome) / column_s), 1, TIMELINE_COLUMNS);
    json_t *run = json_copy(result);

    json_object_set_new(run, "users", json_integer(outcome->trace->n_users));
    json_object_set_new(run, "by_user", largest_users(json_object_get(result, "by_user")));
    json_object_set(run, "curves", curves);
    json_object_set_new(run, "column_s", json_real(column_s));
    json_object_set_new(run, "rows", describe_rows(outcome, n_columns));
    json_object_set_new(run, "queue", count_jobs(outcome, n_columns, false));
    json_object_set_new(run, "unfinished", count_jobs(outcome, n_columns, true));
    return run;
}

static char *read_part(const char *name, GError **error)
{
    g_autofree char *relative = g_build_filename("report", name, NULL);
    g_autofree char *path = install_private_path(relative);
    char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        error_set(error, ERROR_FAILED, "cannot read %s; is fairslice fully installed?", path);
    return text;
}

bool report_write(FILE *file, const Summary *summary, json_t *runs, GError **error)
{
    static const char *const PARTS[] = {"style.css", "charts.js", "timeline.js", "page.js"};
    g_autoptr(json_t) data = json_pack("{s:O s:O s:O}", "workloads", summary->workloads,
                                       "sentences", summary->sentences, "runs", runs);
    g_autofree char *dumped = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(10));
    g_autofree char *frame = read_part("page.html", error);
    g_autoptr(GString) page = g_string_new(frame);
    g_autoptr(GString) safe = g_string_new(NULL);

    if (!frame)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        g_autofree char *mark = g_strdup_printf("@%s@", PARTS[i]);
        g_autofree char *part = read_part(PARTS[i], error);

        if (!part)
            return false;
        g_string_replace(page, mark, part, 1);
    }
    /* Without these, no name can end the element that holds the data, or look like markup. */
    for (const char *c = dumped; *c; c++) {
        if (strchr("<>&", *c))
            g_string_append_printf(safe, "\\u%04x", *c);
        else
            g_string_append_c(safe, *c);
    }
    g_string_replace(page, "@data@", safe->str, 1);
    fputs(page->str, file);
    return true;
}
