/* GPUs as clients see them. docs/usage.md describes the JSON. */
#pragma once

#include "daemon/api/peer.h"
#include "daemon/daemon.h"

/* Returns a new reference to what @peer may see of each GPU. */
json_t *gpu_view_all(const Daemon *daemon, const Peer *peer);
