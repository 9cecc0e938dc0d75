/*
 * What an engine records of one run. It fills in the jobs and the counts, and tells
 * outcome_set_gpu() of each change on a GPU. Every result is computed from this.
 */
#pragma once

#include "simulate/trace.h"

#define TIMELINE_MAX_ROWS 64
#define TIMELINE_COLUMNS 1024

typedef struct {
    double start_s; /* the first */
    double end_s;
    double held_s;     /* with GPUs, the cost of moves included; the rest of its time is waiting */
    float predicted_s; /* the run time that the policy expected at the first start, or 0 */
    uint32_t n_suspensions; /* stopped for another job, and later resumed as it was */
    uint32_t n_migrations;  /* moved live to other GPUs */
    uint32_t n_restarts;    /* started again from its own checkpoint, on any type */
    uint32_t type;          /* on which it ended */
} JobOutcome;

/* What is true of a GPU until its next change. */
typedef struct {
    unsigned n_jobs; /* that have it booked */
    double busy;     /* the part of the time that it does jobs' work, up to 1 */
    double demand;   /* the sum of its jobs' utilisations; over 1 it is overloaded */
    double watts;
} GpuActivity;

/* Integrals over time and GPUs. */
typedef struct {
    double allocated_s;
    double busy_s;
    double shared_s; /* with several jobs */
    double overloaded_s;
    double joules;
} GpuTotals;

typedef struct {
    float allocated_s, busy_s, shared_s;
} TimelineCell;

/* A row is some neighbouring GPUs of one type. Columns count from the first submission. */
typedef struct {
    struct {
        unsigned first_gpu, n_gpus;
    } rows[TIMELINE_MAX_ROWS];
    unsigned n_rows;
    double column_s;
    TimelineCell cells[TIMELINE_MAX_ROWS][TIMELINE_COLUMNS];
} Timeline;

typedef struct GpuRecord GpuRecord;

typedef struct {
    JobOutcome *jobs; /* one for each of the trace's, zeroed at first */
    double moving_s;  /* GPU time that went to sampling, suspending, moving and restarting */

    /* The rest is not the engine's to write. */
    const Trace *trace;
    const Cluster *cluster;
    double start_s, end_s;               /* the first submission and the last end */
    GpuTotals totals[CLUSTER_MAX_TYPES]; /* between them */
    Timeline *timeline;                  /* or NULL */
    GpuRecord *records;
    size_t n_ended;
    void (*on_progress)(size_t n_ended, void *data); /* or NULL */
    void *progress_data;
} Outcome;

/* All GPUs start empty, at their idle power. @trace and @cluster must outlive the outcome. */
Outcome *outcome_new(const Trace *trace, const Cluster *cluster, bool has_timeline);
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

/* For one GPU, @now_s never goes back. */
void outcome_set_gpu(Outcome *outcome, unsigned gpu, double now_s, GpuActivity activity);

/* Sets the job's end_s, and shows the progress of a long run. */
void outcome_end_job(Outcome *outcome, size_t job, double now_s);

/* Closes the books at the last job's end. The engine's caller does this. */
void outcome_finish(Outcome *outcome);
