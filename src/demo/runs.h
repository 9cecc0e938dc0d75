/* The demo's jobs: submitting the examples, watching them run, and reading what they printed. */
#pragma once

#include "demo/stage.h"

#define MAX_RUNS 8

typedef struct {
    const char *name;
    const char *options; /* of submit, split at spaces */
    const char *command; /* an example and its arguments, likewise */

    int64_t id;
    int64_t gpu;
    double start_s; /* as seen by polling, from when the first was submitted */
    double end_s;
    char *output;
} Run;

/* Jobs that are submitted together. The caller fills in the first three fields of each. */
typedef struct {
    Run runs[MAX_RUNS];
    unsigned n_runs;
    bool in_step; /* they are all spin, and start at the same instant */
} Batch;

void batch_clear(Batch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)

/* Runs the jobs to their end, and fills in the other fields. Fails if any job does. */
bool batch_run(Batch *batch, Stage *stage, GError **error);

/* Returns when the last job ended. */
double batch_seconds(const Batch *batch);

/* Submits a job that keeps other jobs off one GPU. Returns its id, or 0. */
int64_t reserve_gpu(Stage *stage, GError **error);

/* Returns the report that spin printed, or NULL. The caller frees it. */
json_t *run_report(const Run *run, GError **error);

/* Returns the rest of the output's line that starts with @key, or NULL. The caller frees it. */
char *run_value(const Run *run, const char *key, GError **error);
