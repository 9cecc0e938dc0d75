/* A job's moves as clients see them. All of it is public. */
#pragma once

#include "daemon/daemon.h"

/* Returns why the job is suspended or what move it is in, or NULL. The caller frees it. */
char *move_view_reason(const Daemon *daemon, const Job *job);

/* Returns the move that is under way, or null. */
json_t *move_view_present(const Job *job);

/* Returns which ways are open to a job that runs on GPUs, or null. */
json_t *move_view_ways(const Daemon *daemon, const Job *job);
