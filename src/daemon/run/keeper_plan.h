/* Encodes the plan of keeper/protocol.h, and hands it to a new keeper. */
#pragma once

#include "daemon/store/launch.h"
#include "util/config.h"

#define KEEPER_N_FDS (KEEPER_FD_END - KEEPER_FD_PLAN)

/* Completes @head. @strings go by KeeperString, and may be NULL. Returns a descriptor, or -1. */
int keeper_plan_write(KeeperPlan head, const Config *config, const Launch *launch,
                      const char *const *strings, char **argv, char **env, GError **error);

/* Starts a keeper with @fds, of which the first is its plan. Returns its pid, or -1. */
pid_t keeper_plan_run(int64_t job_id, const int fds[KEEPER_N_FDS], GError **error);
