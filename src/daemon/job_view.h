/* Jobs as clients see them. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/peer.h"

/*
 * Returns the job from memory, or else from the store. In that case *@stored is set to it too, and
 * the caller frees that.
 */
Job *job_view_find(const Daemon *daemon, int64_t id, Job **stored, GError **error);

/* Returns what @peer may see of the job in a list, with its usage as of now. */
json_t *job_view(const Daemon *daemon, Job *job, const Peer *peer);

/* Returns that, and its command, folder and output files if @peer may see those. */
json_t *job_view_in_full(const Daemon *daemon, Job *job, const Peer *peer);
