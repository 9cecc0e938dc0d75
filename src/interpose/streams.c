/* Wrappers for the calls that change what a stream handle means. */
#include "interpose/captures.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/lanes.h"

#define DEFINE_STREAM_DESTROY(name)                                                                \
    CUresult name(CUstream stream)                                                                 \
    {                                                                                              \
        if (job_slot() && stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)  \
            lanes_orphan(stream);                                                                  \
                                                                                                   \
        CUresult result = CUDA(name, stream);                                                      \
                                                                                                   \
        if (result == CUDA_SUCCESS)                                                                \
            captures_forget(stream);                                                               \
        return result;                                                                             \
    }

DEFINE_STREAM_DESTROY(cuStreamDestroy)
DEFINE_STREAM_DESTROY(cuStreamDestroy_v2)

/* The default streams are those of the current context. */
#define DEFINE_CONTEXT_SWITCH(name, Argument)                                                      \
    CUresult name(Argument argument)                                                               \
    {                                                                                              \
        lanes_forget_current_context();                                                            \
        return CUDA(name, argument);                                                               \
    }

DEFINE_CONTEXT_SWITCH(cuCtxSetCurrent, CUcontext)
DEFINE_CONTEXT_SWITCH(cuCtxPushCurrent, CUcontext)
DEFINE_CONTEXT_SWITCH(cuCtxPushCurrent_v2, CUcontext)
DEFINE_CONTEXT_SWITCH(cuCtxPopCurrent, CUcontext *)
DEFINE_CONTEXT_SWITCH(cuCtxPopCurrent_v2, CUcontext *)
