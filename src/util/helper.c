/* posix_spawn, set up the same way for every helper. */
#include "util/helper.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#include "util/error.h"
#include "util/fd.h"

pid_t helper_spawn(const char *const *argv, const int *fds, int n_fds, GError **error)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    int copies[HELPER_MAX_FDS];
    int result = 0;
    pid_t pid = -1;

    g_assert(n_fds <= HELPER_MAX_FDS);
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    for (int i = 0; i < n_fds; i++) {
        /* From above the targets, or placing one descriptor could overwrite the next. */
        copies[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, HELPER_FIRST_FD + n_fds);
        if (copies[i] < 0)
            result = errno;
        else
            posix_spawn_file_actions_adddup2(&actions, copies[i], HELPER_FIRST_FD + i);
    }
    if (result == 0)
        result = posix_spawn(&pid, argv[0], &actions, &attributes, (char **)argv, environ);

    for (int i = 0; i < n_fds; i++)
        fd_close(&copies[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (result != 0) {
        error_set(error, ERROR_FAILED, "cannot start %s: %s", argv[0], g_strerror(result));
        return -1;
    }
    return pid;
}
