/* Lets the admin group read the logs, which clients open for themselves. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/queue/job_files.h"

/*
 * Opens a log of the job's for writing, or returns -1. Unless it @appends, an old one is replaced.
 * A new one appears with its owner and group set, as a client may already be looking for it.
 */
int log_access_open(const Daemon *daemon, const Job *job, JobFile file, bool appends,
                    GError **error);

/* Brings all logs into line, if the group has changed. A SettingsFunc for a Daemon. */
void log_access_update(void *data);
