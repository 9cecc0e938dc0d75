/* Jobs as clients see them. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/peer.h"

/*
 * Returns the job from memory, or else from the store. In that case *@stored is set to it too, and
 * the caller frees that.
 */
Job *job_view_find(const Daemon *daemon, int64_t id, Job **stored, GError **error);

/* Appends the members of job_view() to the open JSON object in @out. */
void job_view_write(GString *out, const Daemon *daemon, Job *job, const Peer *peer);

/* The same, but of a job that has not started only what a table shows. */
void job_view_write_brief(GString *out, const Daemon *daemon, Job *job, const Peer *peer);

/* Returns what @peer may see of the job in a list, with its usage as of now. */
json_t *job_view(const Daemon *daemon, Job *job, const Peer *peer);

/* Returns that, and its command, folder and output files if @peer may see those. */
json_t *job_view_in_full(const Daemon *daemon, Job *job, const Peer *peer);
