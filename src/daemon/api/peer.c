/* Identity from the socket, and resource limits from /proc. */
#include "daemon/api/peer.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/fd.h"
#include "util/text.h"

/* The width of the first column of /proc/PID/limits. */
#define LIMIT_NAME_WIDTH 26

static bool read_groups(const Peer *peer, GArray *groups)
{
    socklen_t length = 0;

    if (getsockopt(peer->fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &length) == 0)
        return true;
    if (errno != ERANGE)
        return false;
    g_array_set_size(groups, length / sizeof(gid_t));
    return getsockopt(peer->fd, SOL_SOCKET, SO_PEERGROUPS, groups->data, &length) == 0;
}

static bool is_in_group(const Peer *peer, gid_t gid)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(gid_t));

    if (!read_groups(peer, groups))
        g_array_set_size(groups, 0);
    for (unsigned i = 0; i < groups->len; i++) {
        if (g_array_index(groups, gid_t, i) == gid)
            return true;
    }
    return peer->credentials.gid == gid;
}

static bool note_groups(const Peer *peer, Accounts *accounts, GError **error)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(gid_t));

    /* An old kernel tells only the primary group. */
    if (!read_groups(peer, groups) && errno != ENOPROTOOPT)
        return fail_errno(error, "cannot read the caller's groups");
    accounts_note_groups(accounts, peer->credentials.uid, peer->credentials.gid, groups);
    return true;
}

bool peer_identify(Peer *peer, int fd, Accounts *accounts, GError **error)
{
    socklen_t length = sizeof peer->credentials;
    gid_t admins = 0;

    peer->fd = fd;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer->credentials, &length) < 0)
        return fail_errno(error, "cannot tell who is calling");
    if (geteuid() != 0 && peer->credentials.uid != geteuid())
        return fail(error, ERROR_DENIED,
                    "this daemon serves only %s; a daemon for all users must be run by root",
                    user_name(geteuid()));
    peer->is_admin = peer->credentials.uid == geteuid() ||
                     (accounts_admin_group(accounts, &admins) && is_in_group(peer, admins));
    return accounts_of(accounts, peer->credentials.uid)->is_listed ||
           note_groups(peer, accounts, error);
}

bool peer_may_manage(const Peer *peer, const Job *job)
{
    return peer->is_admin || peer->credentials.uid == job->uid;
}

static rlim_t parse_limit(char **cursor)
{
    *cursor += strspn(*cursor, " ");
    if (!g_str_has_prefix(*cursor, "unlimited"))
        return g_ascii_strtoull(*cursor, cursor, 10);
    *cursor += strlen("unlimited");
    return RLIM_INFINITY;
}

/* A root daemon can raise any limit, so it must not take the peer's word for what they are. */
static bool read_limits(const Peer *peer, KeeperLimits *limits)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/limits", peer->credentials.pid);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    char text[4096];

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != peer->credentials.uid)
        return false;

    ssize_t length = read(fd, text, sizeof text - 1);
    if (length <= 0)
        return false;
    text[length] = '\0';

    /* After a heading comes one line for each resource, in the order of their numbers. */
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines + 1; *line && strlen(*line) > LIMIT_NAME_WIDTH; line++) {
        char *cursor = *line + LIMIT_NAME_WIDTH;

        if (limits->n_limits == KEEPER_N_LIMITS)
            break;
        limits->limits[limits->n_limits].rlim_cur = parse_limit(&cursor);
        limits->limits[limits->n_limits++].rlim_max = parse_limit(&cursor);
    }
    return true;
}

bool peer_fill_launch(const Peer *peer, Launch *launch, GError **error)
{
    launch->gid = peer->credentials.gid;
    if (geteuid() == 0 && !read_groups(peer, launch->groups))
        return fail_errno(error, "cannot read the submitter's groups");
    /* The daemon's own user loses nothing by getting the daemon's limits. */
    if (!read_limits(peer, &launch->limits) && peer->credentials.uid != geteuid())
        return fail(error, ERROR_DENIED,
                    "cannot read the submitter's resource limits; submit from a process that the "
                    "daemon can see in /proc");
    return true;
}

const char *user_name(uid_t uid)
{
    /* A look-up may go over the network, so each is made once. */
    static GHashTable *names;

    if (!names)
        names = g_hash_table_new(NULL, NULL);

    char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(uid));
    if (!name) {
        const struct passwd *entry = getpwuid(uid);

        name = entry ? text_safe(entry->pw_name) : g_strdup_printf("%u", uid);
        g_hash_table_insert(names, GUINT_TO_POINTER(uid), name);
    }
    return name;
}
