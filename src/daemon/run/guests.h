/*
 * Jobs that Slurm or Kubernetes run. Each has a page and no keeper: the daemon holds it to its cap
 * and share, and neither places, moves nor stops it. docs/api.md describes their terms.
 */
#pragma once

#include "daemon/daemon.h"
#include "util/proc.h"

/* Returns the live guest with @key, or NULL. */
Job *guests_find(const Daemon *daemon, const char *key);

/* Takes in a new guest on @terms. It has its page once the next turn has committed it. */
Job *guests_admit(Daemon *daemon, json_t *terms, GError **error);

/* Makes @process one of the guest's anchors: it ends when the last of them has. */
void guests_anchor(Daemon *daemon, Job *job, const Proc *process);

/* Ends the guests whose anchors have gone. */
void guests_review(Daemon *daemon);
