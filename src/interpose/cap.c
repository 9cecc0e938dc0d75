/* Making room under the cap, and refusing when there is none. */
#include "interpose/cap.h"

#include "interpose/captures.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/pools.h"

CUresult cap_refuse(void)
{
    job_page()->n_refusals++;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

void cap_make_room(int device, CUstream stream)
{
    if (!captures_are_open()) {
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;

        /* Another thread may begin a capture at any moment. */
        CUDA(cuThreadExchangeStreamCaptureMode, &mode);
        if (stream)
            CUDA(cuStreamSynchronize, stream);
        pools_trim(device);
        CUDA(cuThreadExchangeStreamCaptureMode, &mode);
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
