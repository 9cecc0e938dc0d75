/* Who is on the other end of a connection. All of it comes from the kernel, none from the peer. */
#pragma once

#include <sys/socket.h>

#include "daemon/shares/accounts.h"
#include "daemon/store/launch.h"
#include "job/job.h"

typedef struct {
    int fd; /* the connection's; not owned */
    struct ucred credentials;
    bool is_admin; /* root, the daemon's own user, or in the admin group */
} Peer;

/* Fails for a peer that this daemon does not serve. */
bool peer_identify(Peer *peer, int fd, Accounts *accounts, GError **error);

/* Whether the peer may steer @job, and see its command and output. */
bool peer_may_manage(const Peer *peer, const Job *job);

/* Copies the peer's groups and resource limits to @launch. */
bool peer_fill_launch(const Peer *peer, Launch *launch, GError **error);

/* Returns the user's name, or the number if there is none. The string is never freed. */
const char *user_name(uid_t uid);
