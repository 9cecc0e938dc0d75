/* Carries a job's GPUs, cap and share into a container. The runtime runs as the job's user. */
#pragma once

#include "daemon/daemon.h"

/*
 * Adds to a job's @env what makes any "apptainer exec" within the job take the interposer along.
 * Like g_environ_setenv(), it takes @env and returns the result.
 */
char **container_prepare_apptainer(char **env, const char *interposer);

/* Returns the name under which Docker or Podman knows the job's container, or NULL. */
char *container_name(const Job *job, const Launch *launch);

/* Returns the command that runs @argv, which it takes, in the launch's container. */
char **container_wrap(const Daemon *daemon, const Job *job, const Launch *launch, char ***env,
                      char **argv);
