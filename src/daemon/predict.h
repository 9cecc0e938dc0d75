/*
 * How long jobs will run. Each answer takes constant time. A prediction is only ever advice: no job
 * is stopped for outliving it. docs/progress.md describes the sources.
 */
#pragma once

#include "daemon/daemon.h"

/* Returns the seconds that a waiting job will run for, or a negative number if nothing tells. */
double predict_run_time(const Daemon *daemon, const Job *job);

/* Returns the seconds that a running job has left, or a negative number if nothing tells. */
double predict_remaining(const Daemon *daemon, const Job *job);
