/* Finds and kills the processes of a job whose keeper was killed. */
#pragma once

#include "daemon/keeper/protocol.h"
#include "job/job.h"

/*
 * Sends SIGKILL to the job's processes and returns whether there were any; call it until there are
 * none. @known (Proc) carries them from call to call, and starts empty. @session is the keeper's,
 * or 0 if it died so long ago that its number may have been used again.
 */
bool orphans_kill(const Job *job, const KeeperRecord *record, pid_t session, GArray *known);
