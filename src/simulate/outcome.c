/* Integrates what the GPUs do, into totals and into a timeline of fixed size. */
#include "simulate/outcome.h"

#include <string.h>

#define FIRST_COLUMN_S (1.0 / 1024)
#define OVERLOAD (1 + 1e-6) /* utilisations are floats */
#define JOBS_PER_PROGRESS 64

struct GpuRecord {
    GpuActivity activity;
    double since_s;
    unsigned row;
};

static unsigned count_rows(const Cluster *cluster, unsigned gpus_per_row)
{
    unsigned n_rows = 0;

    for (unsigned t = 0; t < cluster->n_types; t++)
        n_rows += (cluster->types[t].n_gpus + gpus_per_row - 1) / gpus_per_row;
    return n_rows;
}

static Timeline *timeline_new(const Cluster *cluster, GpuRecord *records)
{
    Timeline *timeline = g_new0(Timeline, 1);
    unsigned gpus_per_row = 1;

    while (count_rows(cluster, gpus_per_row) > TIMELINE_MAX_ROWS)
        gpus_per_row *= 2;
    timeline->column_s = FIRST_COLUMN_S;
    for (unsigned gpu = 0; gpu < cluster->n_gpus; gpu++) {
        if ((gpu - cluster->types[cluster->gpus[gpu].type].first_gpu) % gpus_per_row == 0)
            timeline->rows[timeline->n_rows++].first_gpu = gpu;
        records[gpu].row = timeline->n_rows - 1;
        timeline->rows[records[gpu].row].n_gpus++;
    }
    return timeline;
}

static void widen_columns(Timeline *timeline)
{
    for (unsigned row = 0; row < timeline->n_rows; row++) {
        TimelineCell *cells = timeline->cells[row];

        for (size_t i = 0; i < TIMELINE_COLUMNS / 2; i++) {
            TimelineCell a = cells[2 * i], b = cells[2 * i + 1];

            cells[i] = (TimelineCell){a.allocated_s + b.allocated_s, a.busy_s + b.busy_s,
                                      a.shared_s + b.shared_s};
        }
        memset(cells + TIMELINE_COLUMNS / 2, 0, sizeof *cells * TIMELINE_COLUMNS / 2);
    }
    timeline->column_s *= 2;
}

static void paint(Timeline *timeline, const GpuRecord *record, double since_s, double until_s)
{
    while (until_s >= timeline->column_s * TIMELINE_COLUMNS)
        widen_columns(timeline);

    double width_s = timeline->column_s;
    for (unsigned i = (unsigned)(since_s / width_s); i * width_s < until_s; i++) {
        TimelineCell *cell = &timeline->cells[record->row][i];
        float span_s = (float)(MIN(until_s, (i + 1) * width_s) - MAX(since_s, i * width_s));

        cell->allocated_s += span_s;
        cell->busy_s += span_s * (float)record->activity.busy;
        cell->shared_s += record->activity.n_jobs > 1 ? span_s : 0;
    }
}

Outcome *outcome_new(const Trace *trace, const Cluster *cluster, bool has_timeline)
{
    Outcome *outcome = g_new0(Outcome, 1);

    outcome->trace = trace;
    outcome->cluster = cluster;
    outcome->start_s = trace->n_jobs ? trace->jobs[0].submit_s : 0;
    outcome->jobs = g_new0(JobOutcome, trace->n_jobs);
    outcome->records = g_new0(GpuRecord, cluster->n_gpus);
    for (unsigned gpu = 0; gpu < cluster->n_gpus; gpu++) {
        outcome->records[gpu].activity.watts = cluster->types[cluster->gpus[gpu].type].idle_watts;
        outcome->records[gpu].since_s = outcome->start_s;
    }
    if (has_timeline)
        outcome->timeline = timeline_new(cluster, outcome->records);
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    g_free(outcome->jobs);
    g_free(outcome->records);
    g_free(outcome->timeline);
    g_free(outcome);
}

void outcome_set_gpu(Outcome *outcome, unsigned gpu, double now_s, GpuActivity activity)
{
    GpuRecord *record = &outcome->records[gpu];
    const GpuActivity *was = &record->activity;
    double span_s = now_s - record->since_s;

    if (span_s > 0) {
        GpuTotals *totals = &outcome->totals[outcome->cluster->gpus[gpu].type];

        totals->allocated_s += was->n_jobs > 0 ? span_s : 0;
        totals->shared_s += was->n_jobs > 1 ? span_s : 0;
        totals->overloaded_s += was->demand > OVERLOAD ? span_s : 0;
        totals->busy_s += was->busy * span_s;
        totals->joules += was->watts * span_s;
        if (outcome->timeline && was->n_jobs > 0)
            paint(outcome->timeline, record, record->since_s - outcome->start_s,
                  now_s - outcome->start_s);
        record->since_s = now_s;
    }
    record->activity = activity;
}

void outcome_end_job(Outcome *outcome, size_t job, double now_s)
{
    outcome->jobs[job].end_s = now_s;
    if (++outcome->n_ended % JOBS_PER_PROGRESS == 0 && outcome->on_progress)
        outcome->on_progress(outcome->n_ended, outcome->progress_data);
}

void outcome_finish(Outcome *outcome)
{
    for (size_t i = 0; i < outcome->trace->n_jobs; i++)
        outcome->end_s = MAX(outcome->end_s, outcome->jobs[i].end_s);
    for (unsigned gpu = 0; gpu < outcome->cluster->n_gpus; gpu++)
        outcome_set_gpu(outcome, gpu, outcome->end_s, (GpuActivity){0});
}
