/* Starts the daemon's helpers without copying the daemon or leaking its state to them. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* The descriptor at which a helper finds the first of those passed to it. */
#define HELPER_FIRST_FD 3
#define HELPER_MAX_FDS 8

/*
 * Starts the program at @argv[0] in a session of its own, with default signals and with /dev/null
 * for stdin and stdout. It gets @fds at HELPER_FIRST_FD and up. Returns its pid, or -1.
 */
pid_t helper_spawn(const char *const *argv, const int *fds, int n_fds, GError **error);
