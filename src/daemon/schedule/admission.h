/* Refuses at once what this machine could never run. */
#pragma once

#include "daemon/daemon.h"

/* The error names the cause and the remedy. */
bool admission_check(const Daemon *daemon, uid_t uid, const Request *request, GError **error);

/* Whether the cap of @demand is too large or too small for every GPU that it may have. */
bool admission_refuses_cap(const Daemon *daemon, const Demand *demand);

/* Fails if the user may not have @n_jobs more waiting. */
bool admission_check_count(const Daemon *daemon, uid_t uid, unsigned n_jobs, GError **error);

/* The part of admission_check() that a running job's new time limit has to pass too. */
bool admission_check_signal(const Request *request, GError **error);

/* After a restart, gives each user without an account the groups of their latest queued job. */
void admission_recall_groups(const Daemon *daemon);
