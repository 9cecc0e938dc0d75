/* Refuses at once what this machine could never run. */
#pragma once

#include "daemon/daemon.h"

/* The error names the cause and the remedy. */
bool admission_check(const Daemon *daemon, uid_t uid, const Request *request, GError **error);

/* Fails if the user may not have @n_jobs more waiting. */
bool admission_check_count(const Daemon *daemon, uid_t uid, unsigned n_jobs, GError **error);
