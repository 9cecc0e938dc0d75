/* The user is changed last, as that gives up the right to change the groups. */
#include "util/identity.h"

#include <errno.h>
#include <grp.h>
#include <unistd.h>

bool identity_assume(uid_t uid, gid_t gid, const gid_t *groups, size_t n_groups)
{
    if (geteuid() != 0) {
        errno = EPERM;
        return uid == geteuid();
    }
    /* Root in a user namespace may be barred from changing groups. Its own jobs need not. */
    if (setgroups(n_groups, groups) < 0 && uid != 0)
        return false;
    return setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0;
}
