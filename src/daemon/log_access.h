/* Lets the admin group read the logs, which clients open for themselves. */
#pragma once

#include "daemon/daemon.h"

/* Opens the new log at @fd to the group, if there is one. */
void log_access_grant(const Daemon *daemon, int fd);

/* Brings all logs into line, if the group has changed. A SettingsFunc for a Daemon. */
void log_access_update(void *data);
