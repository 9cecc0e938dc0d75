/* What has happened since this daemon started, in counts, for the metrics and the live views. */
#pragma once

#include "daemon/daemon.h"
#include "job/job_moves.h"

#define TALLY_N_WAIT_BOUNDS 8
#define TALLY_N_LATEST 20

extern const double TALLY_WAIT_BOUNDS_S[TALLY_N_WAIT_BOUNDS];

typedef struct {
    double since;
    uint64_t n_ended[JOB_N_STATES];
    uint64_t n_started; /* for the first time */
    uint64_t n_started_within[TALLY_N_WAIT_BOUNDS];
    double wait_s;
    uint64_t n_moves[N_TRIP_KINDS];
    uint64_t n_failed_moves[N_TRIP_KINDS];
    int64_t latest_ended[TALLY_N_LATEST]; /* ids, the latest first, and then zeros */
} TallyCounts;

/* Free it after the queue. */
Tally *tally_new(Daemon *daemon);
void tally_free(Tally *tally);

/* Lists a job that ended before this daemon started as the latest, without counting it. */
void tally_recall(Tally *tally, const Job *job);

/* Counts a trip that ends now. */
void tally_add_move(Tally *tally, const Trip *trip);

const TallyCounts *tally_counts(const Tally *tally);
