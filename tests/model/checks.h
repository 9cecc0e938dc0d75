/* The invariants. Each compares the daemon with the world, never with its own books. */
#pragma once

#include "world.h"

/* No GPU, CPU or max_gpus is overbooked. This holds at every moment, with or without a daemon. */
void check_bookings(void);

/* No job is lost, and those that have ended did so as their programs did. */
void check_jobs(const Daemon *daemon);

/* No GPU idles while a job could start, no user is passed over, and no job is left frozen or
 * asleep. */
void check_waits(const Daemon *daemon, double span_s);

/* Every job has ended, is stored so, and has left no file behind. */
void check_the_end(const Daemon *daemon);
