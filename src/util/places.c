/*
 * A user's daemon keeps everything, its socket too, under the home folder: XDG_RUNTIME_DIR is
 * removed at logout, while jobs run on. The host's name is in the path, as homes are often shared.
 */
#include "util/places.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"

#define SYSTEM_STATE_DIR "/var/lib/fairslice"
#define SYSTEM_PAGE_DIR "/run/fairslice/pages"
/* Long enough for a daemon that was just told to stop. */
#define LOCK_PATIENCE_NS NS_PER_S
/* What Linux shows for a uid that this user namespace does not map. */
#define OVERFLOW_UID 65534

/* Where the namespace maps that number too, as the host's does, it is the user nobody. */
static bool stands_for_unmapped(uid_t uid)
{
    g_autofree char *map = NULL;

    if (uid != OVERFLOW_UID || !g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL))
        return false;
    for (char *cursor = map;;) {
        enum {
            INSIDE,
            OUTSIDE,
            COUNT,
            N_FIELDS
        };
        uint64_t range[N_FIELDS];

        for (int i = 0; i < N_FIELDS; i++)
            range[i] = g_ascii_strtoull(cursor, &cursor, 10);
        if (range[COUNT] == 0)
            return true;
        if (uid >= range[INSIDE] && uid - range[INSIDE] < range[COUNT])
            return false;
    }
}

bool places_trusts(uid_t uid)
{
    return uid == 0 || uid == geteuid() || stands_for_unmapped(uid);
}

bool places_system_is_installed(void)
{
    return access(SYSTEM_CONFIG, F_OK) == 0 || access(SYSTEM_SOCKET, F_OK) == 0;
}

char *places_user_config(void)
{
    return g_build_filename(g_get_user_config_dir(), "fairslice", "fairslice.conf", NULL);
}

void places_default_to_system(Config *config)
{
    if (!config->socket)
        config->socket = g_strdup(SYSTEM_SOCKET);
    if (!config->state_dir)
        config->state_dir = g_strdup(SYSTEM_STATE_DIR);
    if (!config->page_dir)
        config->page_dir = g_strdup(SYSTEM_PAGE_DIR);
}

void places_default_to_user(Config *config)
{
    const char *base = g_getenv("XDG_STATE_HOME");
    g_autofree char *in_home = g_build_filename(g_get_home_dir(), ".local", "state", NULL);

    if (!base || !g_path_is_absolute(base))
        base = in_home;
    if (!config->state_dir)
        config->state_dir = g_build_filename(base, "fairslice", g_get_host_name(), NULL);
    if (!config->socket)
        config->socket = g_build_filename(config->state_dir, "socket", NULL);
    if (!config->page_dir)
        config->page_dir = g_build_filename(config->state_dir, "pages", NULL);
}

static bool others_can_write(const struct stat *status)
{
    return (status->st_mode & S_IWOTH) ||
           ((status->st_mode & S_IWGRP) && status->st_gid != getegid());
}

static bool is_opening(const char *path)
{
    struct stat status;
    struct statvfs disk;

    if (lstat(path, &status) < 0 || (statvfs(path, &disk) == 0 && (disk.f_flag & ST_RDONLY)))
        return false;
    if (!places_trusts(status.st_uid))
        return true;
    /* In a sticky folder, others can replace only what is theirs. */
    return !S_ISLNK(status.st_mode) && !(S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX)) &&
           others_can_write(&status);
}

/* Returns the first folder on the way to @path that meets @test, or NULL. */
static char *find_on_the_way(const char *path, bool (*test)(const char *folder))
{
    for (const char *end = path; *end && (end = strchr(end + 1, '/'));) {
        g_autofree char *folder = g_strndup(path, (size_t)(end - path));

        if (test(folder))
            return g_steal_pointer(&folder);
    }
    return NULL;
}

/* As find_on_the_way(), with @path itself, and then along the way to where its links lead. */
static char *find_on_both_ways(const char *path, bool (*test)(const char *folder))
{
    g_autofree char *target = realpath(path, NULL);
    g_autofree char *as_named = g_strconcat(path, "/", NULL);
    g_autofree char *as_linked = g_strconcat(target ? target : path, "/", NULL);
    char *found = find_on_the_way(as_named, test);

    return found ? found : find_on_the_way(as_linked, test);
}

char *places_find_opening(const char *path)
{
    return find_on_both_ways(path, is_opening);
}

/* Whoever could put their own store in place of root's could have a job run as any user. */
static bool check_way(const char *path, GError **error)
{
    g_autofree char *opening = geteuid() == 0 ? places_find_opening(path) : NULL;

    return !opening ||
           fail(error, ERROR_FAILED,
                "another user can change %s, and so replace %s; choose a folder that "
                "only root can change, as under /var/lib, with --state-dir or in the config",
                opening, path);
}

bool places_make_folder(const char *path, GError **error)
{
    struct stat status;

    /* Also beforehand, lest root leave folders of its own in a user's home. */
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !check_way(path, error))
        return false;

    mode_t mask = umask(0);
    int result = g_mkdir_with_parents(path, geteuid() == 0 ? 0711 : 0700);
    umask(mask);
    if (result < 0 || stat(path, &status) < 0)
        return fail_errno(error, "cannot make the folder %s", path);
    if (status.st_uid != geteuid())
        return fail(error, ERROR_FAILED, "%s belongs to another user; choose a folder of your own",
                    path);
    if (others_can_write(&status))
        return fail(error, ERROR_FAILED,
                    "other users can write to %s; choose another folder, or run chmod go-w on it",
                    path);
    return check_way(path, error);
}

int places_lock_state(const char *state_dir, GError **error)
{
    if (!places_make_folder(state_dir, error))
        return -1;

    g_autofree char *path = g_build_filename(state_dir, "daemon.pid", NULL);
    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    int64_t deadline_ns = clock_now_ns() + LOCK_PATIENCE_NS;

    while (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK) {
            error_set_errno(error, "cannot lock %s", path);
            return -1;
        }
        if (clock_now_ns() > deadline_ns) {
            error_set(error, ERROR_CONFLICT,
                      "another daemon is already using %s; stop it (its pid is in daemon.pid "
                      "there), or choose another --state-dir",
                      state_dir);
            return -1;
        }
        clock_sleep_ns(20 * NS_PER_MS);
    }
    /* The pid is for people; a full disk is no reason not to look after running jobs. */
    if (ftruncate(fd, 0) == 0)
        dprintf(fd, "%d\n", getpid());
    return fd_steal(&fd);
}

static bool is_barrier(const char *folder)
{
    struct stat status;

    if (geteuid() != 0)
        return access(folder, X_OK) < 0 && errno == EACCES;
    return stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH);
}

char *places_find_barrier(const char *path)
{
    return find_on_the_way(path, is_barrier);
}

char *places_find_barrier_into(const char *folder)
{
    return find_on_both_ways(folder, is_barrier);
}
