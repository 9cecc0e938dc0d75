/*
 * An interactive job starts without its GPUs, and is then on standby. Its page is vacant, and shows
 * GPUs that it might get, so that programs which only count them are content. A process that calls
 * cuInit waits there, which puts the job in the queue. Once no CUDA process is left, the job gives
 * its GPUs back and is on standby again.
 */
#pragma once

#include "daemon/daemon.h"

/* Make it before runner_adopt_all(), and free it after the queue. */
Standby *standby_new(Daemon *daemon);
void standby_free(Standby *standby);

/* Returns the GPUs that a job on standby is shown, one for each that it asks for; or NULL. */
Grant *standby_guess_grants(const Daemon *daemon, const Job *job);

/* Gives @grants, which it takes, to a job that wants them. It may use them once that is saved. */
void standby_grant(Standby *standby, Job *job, Grant *grants);
