/*
 * How long jobs will run. Each answer takes constant time. A prediction is only ever advice: no job
 * is stopped for outliving it. docs/progress.md describes the sources.
 */
#pragma once

#include "daemon/daemon.h"
#include "policy/prediction.h"

/* What clients are told. Numbers that are unknown are NAN, and their names NULL. */
typedef struct {
    double progress; /* from 0 to 1 */
    const char *progress_source;
    double remaining_s; /* of a running job */
    double run_time_s;  /* the present prediction; once the job has ended, the recorded one */
    const char *basis;
    double error_s; /* that prediction less the run time, if the job completed */
} Prediction;

/* Call it before runner_adopt_all(), and free the result after the queue. */
Predictor *predictor_new(Daemon *daemon, GError **error);
void predictor_free(Predictor *predictor);

/* Call it when a job goes on that has stood still, so that the gap is not taken for its pace. */
void predict_go_on(const Daemon *daemon, const Job *job);

/* Returns the seconds that a waiting job has yet to run, or a negative number if nothing tells. */
double predict_run_time(const Daemon *daemon, const Job *job);

/* Returns the seconds that a running job has left, or a negative number if nothing tells. */
double predict_remaining(const Daemon *daemon, const Job *job);

/* The same for any job that has run, but only if its own progress tells. */
double predict_remaining_by_progress(const Daemon *daemon, const Job *job);

/* Returns whether the running job has told its progress. @scale is a ProgressReading's. */
bool predict_latest_progress(const Daemon *daemon, const Job *job, PaceSample *sample,
                             double *scale);

/* For a job that has ended, this reads the store. */
Prediction predict_describe(const Daemon *daemon, const Job *job);
