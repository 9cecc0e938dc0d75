/* What a run was of and what it assumed. */
#pragma once

#include "simulate/command/options.h"
#include "util/json.h"

/* Of all the runs: each policy on each cluster. */
typedef struct {
    json_t *results;   /* one for each run */
    json_t *workloads; /* a sentence for each cluster, on it and the jobs that fit it */
    json_t *sentences; /* one for each assumption */
} Summary;

Summary summary_new(void);
void summary_clear(Summary *summary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Summary, summary_clear)

/* Describes the setting's cluster, and @trace on it. */
void summary_add_cluster(Summary *summary, const Options *options, const Trace *trace);

/* Returns the start of a run's result, to which results_add() adds the figures. */
json_t *summary_new_result(Policy policy, const char *cluster);

/* Adds the skipped rows and the assumptions. */
void summary_add_setting(json_t *result, const Options *options, const Trace *trace);
