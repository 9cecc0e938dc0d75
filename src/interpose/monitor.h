/*
 * The monitor: the interposer's one thread, started by the first launch. It looks at the lanes at
 * short, irregular intervals, tells the page whether the process has work in flight, and counts
 * its GPU time. It sleeps while there is nothing to see, and while the job is held.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpu/cuda_abi.h"

/* Counts the time from @from_ns to @now_ns as time in which the job wanted @device. */
void monitor_count_wanted(int device, int64_t from_ns, int64_t now_ns);

/* Starts or wakes it. Returns false if it is not running, so that nothing may wait for it. */
bool monitor_wake(void);

/*
 * Returns once a look in progress at @context has ended. Later looks see what the caller wrote
 * before. A look that the driver holds up in another context is not waited for long.
 */
void monitor_await_look(CUcontext context);
