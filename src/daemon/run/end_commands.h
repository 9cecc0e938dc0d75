/*
 * Runs a job's --on-end command, and the config's on_job_end, when the job or array has ended. Each
 * runs as the job's user under a keeper of its own, which holds it to end_command_timeout.
 */
#pragma once

#include "daemon/daemon.h"

/* Takes up the commands that an earlier daemon had not yet started. */
EndCommands *end_commands_new(Daemon *daemon, GError **error);

/* Commands that are running go on. Free the queue first. */
void end_commands_free(EndCommands *commands);
