/* Whether there is room for a move: on the GPUs, in host RAM, and in the queue's plans. */
#pragma once

#include "daemon/daemon.h"

/* Returns the memory that nobody has booked or taken on a GPU; 0 if it cannot be shared now. */
uint64_t room_to_share(const Daemon *daemon, unsigned index);

/*
 * Fails unless the other jobs' bookings, and strangers' processes, leave room for the job on
 * @grants. The job @leaving, which may be NULL, counts only on its target.
 */
bool room_check_books(const Daemon *daemon, const Job *job, const Grant *grants, const Job *leaving,
                      GError **error);

/* Fails unless the latest reading shows as much free on @grants as the job has yet to restore. */
bool room_check_free(const Daemon *daemon, const Job *job, const Grant *grants, GError **error);

/* Fails unless the host can hold @bytes of the job's GPU memory, besides other moves'. */
bool room_check_host(const Daemon *daemon, const Job *job, uint64_t bytes, GError **error);

/* Fails unless placement would start the running job on @to if it were the last to wait. */
bool room_check_turn(const Daemon *daemon, const Job *job, GpuSet to, GError **error);
