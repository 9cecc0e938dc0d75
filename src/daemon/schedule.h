/* Between the daemon's jobs and GPUs and the placement policy. */
#pragma once

#include "daemon/daemon.h"

/* Describes the GPUs of the monitor's inventory to the policy, and returns their number. */
unsigned schedule_describe_gpus(const Daemon *daemon, PlacementGpu gpus[PLACEMENT_MAX_GPUS]);

/* Gives GPUs to the pending jobs that can start, and notes why the others wait. */
void schedule_pending(Daemon *daemon);

/* Returns in plain words why a pending job waits. The caller frees it. */
char *schedule_explain(const Daemon *daemon, const Job *job);

/* Returns the seconds until a pending job should start, or a negative number if that is unknown. */
double schedule_predicted_start_s(const Daemon *daemon, const Job *job);
