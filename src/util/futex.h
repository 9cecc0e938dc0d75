/* Waiting on a word that threads or processes share. Needs libc alone. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"

/* Sleeps while *@word is @expected, for at most @timeout_ns. It may also return for no reason. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t timeout_ns)
{
    struct timespec timeout = clock_timespec(timeout_ns > 0 ? timeout_ns : 0);

    syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout, NULL, 0);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Changes a counter and wakes its waiters, so that one about to sleep does not miss the news. */
static inline void futex_ring(_Atomic uint32_t *counter)
{
    atomic_fetch_add(counter, 1);
    futex_wake(counter);
}
