/* The environment that a job starts with. */
#pragma once

#include "daemon/daemon.h"

/*
 * Returns a path to the interposer that LD_PRELOAD can hold, making a link in the page folder if
 * the installed path will not do; or NULL. The caller frees it.
 */
char *job_env_find_interposer(const Config *config);

/* Returns a TCP port that is free and that none of the @running jobs was given, or 0. */
unsigned job_env_pick_port(const GPtrArray *running);

/* Returns the submitter's environment with the result of a job that has ended. The caller frees it.
 */
char **job_env_build_for_end(const Daemon *daemon, const Job *job, const Launch *launch);

/* Returns the submitter's @env with the job's additions. @page may be NULL. The caller frees it. */
char **job_env_build(const Daemon *daemon, const Job *job, char **env, const char *page);

/* The same for a task of a guest's, whose own scheduler has named its GPUs. */
char **job_env_build_for_guest(const Daemon *daemon, const Job *job, char **env);
