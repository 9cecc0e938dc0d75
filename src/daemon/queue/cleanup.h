/*
 * Removes old jobs and their logs. It leaves a job that another depends on or whose end command is
 * still to run, and the tasks of an array that has not ended. Files that users named are never
 * touched. A job whose end is unsaved loses only its logs. Usage and run times are in tables of
 * their own, and stay.
 */
#pragma once

#include "daemon/daemon.h"

/* One pass over the store, from the newest job to the oldest. */
typedef struct {
    double jobs_ended_before; /* these go, with their logs */
    double logs_ended_before; /* these lose their logs */
    double logs_ended_after;  /* the logs of earlier ones are known to be gone */
    bool is_for_one_user;
    uid_t uid;

    int64_t below_id; /* where it goes on; 0 when it is done */
    unsigned n_jobs;  /* removed so far */
    unsigned n_logs;
} Sweep;

/* Takes the sweep a short way on, so that requests are answered in between. */
bool cleanup_step(Daemon *daemon, Sweep *sweep, GError **error);

/* Sweeps by the config's keep_jobs and keep_logs, at once and then every hour. */
Cleanup *cleanup_new(Daemon *daemon);
void cleanup_free(Cleanup *cleanup);
