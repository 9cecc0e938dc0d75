/*
 * The folder of logs has the same group and group permission as its files. It is changed last, so
 * it tells whether they are up to date, even after a crash.
 */
#include "daemon/queue/log_access.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/fd.h"

/* A log is made under the name of a job that never exists. */
#define DRAFT_ID 0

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

int log_access_open(const Daemon *daemon, const Job *job, JobFile file, bool appends,
                    GError **error)
{
    const Config *config = daemon->config;
    g_autofree char *path = job_file_path(config, job->id, file);
    g_autofree char *draft = job_file_path(config, DRAFT_ID, file);
    Access wanted = wanted_access(daemon);
    struct stat status;

    /* After an older store was restored, the log may be that of another user's job. */
    if (appends && lstat(path, &status) == 0 && status.st_uid == job->uid)
        return job_file_append(config, job->id, file, job->uid, error);

    auto_fd int fd = job_file_create(config, DRAFT_ID, file, job->uid, error);
    if (fd < 0)
        return -1;
    if (wanted.group_bits)
        apply(fd, wanted, S_IRUSR | S_IWUSR);
    if ((appends && fcntl(fd, F_SETFL, O_APPEND) < 0) || rename(draft, path) < 0) {
        error_set_errno(error, "cannot make %s", path);
        return -1;
    }
    return fd_steal(&fd);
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
