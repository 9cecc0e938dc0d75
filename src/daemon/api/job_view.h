/* Jobs as clients see them. */
#pragma once

#include "daemon/api/peer.h"
#include "daemon/daemon.h"

/*
 * Returns the job from memory, or else from the store. In that case *@stored is set to it too, and
 * the caller frees that.
 */
Job *job_view_find(const Daemon *daemon, int64_t id, Job **stored, GError **error);

/* Appends the members of job_view() to the open JSON object in @out. */
void job_view_write(GString *out, const Daemon *daemon, Job *job, const Peer *peer);

/* The texts of the latest job that a brief list gave in short. It starts out zeroed. */
typedef struct {
    char *texts[4]; /* name, user, state and reason */
} Ditto;

void ditto_clear(Ditto *ditto);

/* The same, but of a job that has not started only what a table shows and @ditto does not hold. */
void job_view_write_brief(GString *out, const Daemon *daemon, Job *job, const Peer *peer,
                          Ditto *ditto);

/* Returns what @peer may see of the job in a list, with its usage as of now. */
json_t *job_view(const Daemon *daemon, Job *job, const Peer *peer);

/* Appends that and its details, with its command, folder and files if @peer may see those. */
void job_view_write_in_full(GString *out, const Daemon *daemon, Job *job, const Peer *peer);
