/* Making room under the cap, and refusing when there is none. */
#include "interpose/cap.h"

#include "interpose/captures.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/pools.h"

#define STREAM_DEADLINE_NS NS_PER_S
#define STREAM_POLL_NS (200 * NS_PER_US)

CUresult cap_refuse(void)
{
    job_page()->n_refusals++;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* The stream may be waiting for this very thread, so there is a deadline. */
static void await_stream(CUstream stream)
{
    for (int64_t deadline_ns = clock_now_ns() + STREAM_DEADLINE_NS; clock_now_ns() < deadline_ns;
         clock_sleep_ns(STREAM_POLL_NS)) {
        if (CUDA_RELAXED(cuStreamQuery, stream) != CUDA_ERROR_NOT_READY) {
            /* Pools count a free as done only once the host has synchronised. */
            CUDA_RELAXED(cuStreamSynchronize, stream);
            return;
        }
    }
}

void cap_make_room(int device, CUstream stream)
{
    if (!captures_are_open()) {
        if (stream)
            await_stream(stream);
        pools_trim(device);
    }
    pools_settle();
    budget_measure(device);
}

CUresult cap_charge(int device, MemoryKind kind, uint64_t bytes)
{
    budget_measure_if_stale(device);
    if (budget_try_charge(device, kind, bytes))
        return CUDA_SUCCESS;
    cap_make_room(device, NULL);
    return budget_try_charge(device, kind, bytes) ? CUDA_SUCCESS : cap_refuse();
}
