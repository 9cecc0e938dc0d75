/*
 * Follows the wall clock when it is set. job_clock() itself runs steadily, so no span that the
 * daemon measures can take in a jump. Once this notices one, it moves job_clock() and every time
 * that the daemon holds by the same amount. Ended jobs keep the times that they were given.
 */
#pragma once

#include "daemon/daemon.h"

/* Takes up the clock of this boot's last daemon. Make it before anything calls job_clock(). */
ClockWatch *clock_watch_new(Daemon *daemon, GError **error);
void clock_watch_free(ClockWatch *watch);

/* Looks now, and from now on by itself. Call it once the queue has all its observers. */
void clock_watch_start(ClockWatch *watch);
