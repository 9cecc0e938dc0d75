/*
 * Runs beside each node's daemon. It publishes the daemon's GPUs on the node, and registers the
 * pods that the API server shows there, so no quota comes from a pod's own word.
 */
#pragma once

#include "cluster/kubernetes/api.h"

/* Returns after api_stop_all(). */
bool agent_run(const ApiAccess *access, const char *node, const char *host_dir, GError **error);
