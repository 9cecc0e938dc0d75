/* The jobs that a live view shows: few enough that its cost does not grow with the queue. */
#pragma once

#include "daemon/api/peer.h"
#include "daemon/daemon.h"

/*
 * Appends "jobs" and "is_cut" to an open JSON object. It lists up to @limit jobs: the active ones,
 * then the waiting ones by predicted start, then the other waiting ones by id. The latest that
 * ended follow. Unless @match is NULL, a job must have it in its id, name, user or state.
 * "user:NAME" is that user's jobs, and "waiting" the pending and held ones.
 */
void digest_write(GString *out, const Daemon *daemon, const Peer *peer, unsigned limit,
                  const char *match);
