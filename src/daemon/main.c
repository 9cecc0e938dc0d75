/*
 * fairslice-daemon [CONFIG_FILE] KEY=VALUE...
 *
 * "fairslice daemon" chooses the config file, settles the paths, and executes this. The first
 * argument may be empty; the others override the file.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/api/server.h"
#include "daemon/measure/meters.h"
#include "daemon/settings.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/places.h"

/* Time for the replies that are on their way. */
static const struct timeval STOP_DELAY = {.tv_usec = 20000};

/* Sheds what the starter left behind, so that keepers and jobs inherit none of it. */
static void prepare_process(void)
{
    g_autoptr(GDir) fds = g_dir_open("/proc/self/fd", 0, NULL);
    struct rlimit files;
    sigset_t none;
    const char *name;

    while (fds && (name = g_dir_read_name(fds))) {
        int fd = (int)g_ascii_strtoll(name, NULL, 10);

        if (fd > STDERR_FILENO)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    umask(022);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Keepers and workers report through descriptors, so the kernel may as well reap them. */
    signal(SIGCHLD, SIG_IGN);
}

static void on_stop_signal(evutil_socket_t number, short events, void *data)
{
    Daemon *daemon = data;

    say("stopping; running jobs go on, and the next daemon adopts them");
    server_close(daemon->server);
    meters_save_soon(daemon->meters);
    event_base_loopexit(daemon->base, &STOP_DELAY);
}

static void serve(Daemon *daemon)
{
    struct event *on_term = evsignal_new(daemon->base, SIGTERM, on_stop_signal, daemon);
    struct event *on_int = evsignal_new(daemon->base, SIGINT, on_stop_signal, daemon);

    event_add(on_term, NULL);
    event_add(on_int, NULL);
    event_base_dispatch(daemon->base);
    event_free(on_term);
    event_free(on_int);
}

static bool run(Config *config, char *const *args, GError **error)
{
    auto_fd int lock = places_lock_state(config->state_dir, error);
    g_auto(Daemon) daemon = {.config = config};

    if (lock < 0 || !daemon_start(&daemon, args, error))
        return false;
    if (chdir("/") < 0)
        return fail_errno(error, "cannot enter /");
    serve(&daemon);
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    prepare_process();

    g_autoptr(Config) config = settings_read(argv + 1, &error);
    if (!config || !run(config, argv + 1, &error))
        return error_report(error);
    return EXIT_SUCCESS;
}
