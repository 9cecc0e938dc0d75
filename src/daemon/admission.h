/* Refuses at once what this machine could never run. */
#pragma once

#include "daemon/daemon.h"

/* The error names the cause and the remedy. */
bool admission_check(const Daemon *daemon, const Demand *demand, GError **error);
