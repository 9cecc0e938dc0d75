/* A keeper that runs a job's end command. It takes no commands, and no later daemon adopts it. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/keeper/protocol.h"

typedef struct {
    int gone_fd; /* becomes readable when it has gone */
    int record_fd;
} KeeperErrand;

/* Runs @text with /bin/sh as the job's user. Call keeper_errand_clear() if this succeeds. */
bool keeper_errand_start(KeeperErrand *errand, const Daemon *daemon, const Job *job,
                         const Launch *launch, const char *text, GError **error);
KeeperRecord keeper_errand_result(const KeeperErrand *errand);
void keeper_errand_clear(KeeperErrand *errand);
