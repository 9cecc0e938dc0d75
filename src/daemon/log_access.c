/*
 * The folder of logs has the same group and group permission as its files. It is changed last, so
 * it tells whether they are up to date, even after a crash.
 */
#include "daemon/log_access.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/job_files.h"
#include "util/error.h"
#include "util/fd.h"

typedef struct {
    gid_t gid;
    mode_t group_bits;
} Access;

static Access wanted_access(const Daemon *daemon)
{
    gid_t gid = 0;

    if (geteuid() == 0 && accounts_admin_group(daemon->accounts, &gid))
        return (Access){gid, S_IRGRP};
    return (Access){getegid(), 0};
}

static bool apply(int fd, Access access, mode_t other_bits)
{
    return fchown(fd, (uid_t)-1, access.gid) == 0 &&
           fchmod(fd, other_bits | access.group_bits) == 0;
}

void log_access_grant(const Daemon *daemon, int fd)
{
    Access access = wanted_access(daemon);

    if (access.group_bits)
        apply(fd, access, S_IRUSR | S_IWUSR);
}

void log_access_update(void *data)
{
    const Daemon *daemon = data;
    Access access = wanted_access(daemon);
    g_autofree char *any_log = job_file_path(daemon->config, 0, JOB_FILE_STDOUT);
    g_autofree char *path = g_path_get_dirname(any_log);
    auto_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (geteuid() != 0 || folder < 0 || fstat(folder, &status) < 0 ||
        ((status.st_mode & S_IRGRP) == access.group_bits &&
         (status.st_gid == access.gid || !access.group_bits)))
        return;

    g_autoptr(GDir) logs = g_dir_open(path, 0, NULL);
    bool ok = logs != NULL;
    for (const char *name; logs && (name = g_dir_read_name(logs));) {
        auto_fd int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

        ok &= fd >= 0 && apply(fd, access, S_IRUSR | S_IWUSR);
    }
    if (!ok || !apply(folder, access, status.st_mode & ACCESSPERMS & ~S_IRGRP))
        say("cannot give all the logs in %s to the admin group alone", path);
}
