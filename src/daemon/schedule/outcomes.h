/* What is kept of each job's prediction, and the users' recent run times, which follow from that.
 */
#pragma once

#include "daemon/daemon.h"
#include "policy/prediction.h"
#include "policy/progress_line.h"

typedef struct Outcomes Outcomes;

typedef struct {
    Estimate estimate; /* the one that is judged: from a tenth of its progress, or from its start */
    ProgressSource source;
    double fraction; /* the last that was seen */
} PredictOutcome;

/* Loads the run times, and takes part in the queue's commits. Free the result after the queue. */
Outcomes *outcomes_new(Daemon *daemon, GError **error);
void outcomes_free(Outcomes *outcomes);

/* Has @outcome saved. If the job has run its course, its run time joins its user's. */
void outcomes_put(Outcomes *outcomes, const Job *job, const PredictOutcome *outcome);

/* Returns false if nothing was kept for the job's latest start. */
bool outcomes_find(const Outcomes *outcomes, const Job *job, PredictOutcome *outcome);

/* Returns the runs of @job's user that had GPUs if it has, and else the others. May return NULL. */
const RecentRuns *outcomes_recent_runs(const Outcomes *outcomes, const Job *job);
