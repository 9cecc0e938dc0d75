/* Run times, from a job's own pace or from its user's last jobs. Times are in seconds. */
#pragma once

#include <stdbool.h>

#define PACE_MAX_SAMPLES 256

typedef struct {
    double at_s; /* since the job started */
    double fraction;
} PaceSample;

/* How a job's progress has risen, thinned to a fixed size. It starts as zeros. */
typedef struct {
    PaceSample samples[PACE_MAX_SAMPLES];
    unsigned n_samples;
    double gap_s; /* between all but the last two */
} Pace;

/* What a job's progress comes to. */
typedef struct {
    PaceSample last;
    double rate;      /* fraction per second, or 0 while that is unknown */
    double last_step; /* the fraction between the last two samples */
} Trend;

/* A user's last two run times. It starts as zeros. */
typedef struct {
    double last_s;
    double before_s;
} RecentRuns;

typedef enum {
    BASIS_NONE,
    BASIS_LIMIT,
    BASIS_HISTORY,
    BASIS_PROGRESS,
    N_BASES,
} Basis;

typedef struct {
    Basis basis;
    double run_time_s; /* of the whole run, and never less than has passed; -1 with BASIS_NONE */
} Estimate;

/* Takes a sample if it shows progress, and returns whether it does. */
bool pace_add(Pace *pace, PaceSample sample);
Trend pace_trend(const Pace *pace);

void recent_runs_add(RecentRuns *runs, double run_time_s);

/* @trend and @runs may be NULL, and @limit_s is 0 for none. @elapsed_s is 0 for a waiting job. */
Estimate estimate_run_time(const Trend *trend, const RecentRuns *runs, double limit_s,
                           double elapsed_s);

/* Returns NULL for BASIS_NONE. */
const char *basis_name(Basis basis);
