/* Entry points that are another one in disguise: older forms, and per-thread-stream forms. */
#include "cuda/driver.h"

#define FORWARD(name, params, call)                                                                \
    CUresult name params                                                                           \
    {                                                                                              \
        return call;                                                                               \
    }

#define ON(device) (&(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device})

static CUstream own(CUstream stream)
{
    return stream ?: CU_STREAM_PER_THREAD;
}

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function, void **params,
                               void **extra)
{
    REQUIRE(config, INVALID_VALUE);

    CUlaunchConfig resolved = *config;

    resolved.hStream = own(config->hStream);
    return cuLaunchKernelEx(&resolved, function, params, extra);
}

CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec *exec, CUgraph graph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    REQUIRE(params, INVALID_VALUE);

    CUstream given = params->hUploadStream;

    params->hUploadStream = own(given);

    CUresult result = cuGraphInstantiateWithParams(exec, graph, params);

    params->hUploadStream = given;
    return result;
}

// clang-format off
FORWARD(cuMemAllocAsync_ptsz, (CUdeviceptr *address, size_t bytes, CUstream stream),
        cuMemAllocAsync(address, bytes, own(stream)))
FORWARD(cuMemAllocFromPoolAsync_ptsz, (CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
            CUstream stream),
        cuMemAllocFromPoolAsync(address, bytes, pool, own(stream)))
FORWARD(cuMemFreeAsync_ptsz, (CUdeviceptr address, CUstream stream),
        cuMemFreeAsync(address, own(stream)))
FORWARD(cuStreamGetCtx_ptsz, (CUstream stream, CUcontext *context),
        cuStreamGetCtx(own(stream), context))
FORWARD(cuStreamGetFlags_ptsz, (CUstream stream, unsigned *flags),
        cuStreamGetFlags(own(stream), flags))
FORWARD(cuStreamQuery_ptsz, (CUstream stream), cuStreamQuery(own(stream)))
FORWARD(cuStreamSynchronize_ptsz, (CUstream stream), cuStreamSynchronize(own(stream)))
FORWARD(cuStreamWaitEvent_ptsz, (CUstream stream, CUevent event, unsigned flags),
        cuStreamWaitEvent(own(stream), event, flags))
FORWARD(cuStreamAddCallback_ptsz, (CUstream stream, CUstreamCallback callback, void *data, unsigned
            flags),
        cuStreamAddCallback(own(stream), callback, data, flags))
FORWARD(cuLaunchHostFunc_ptsz, (CUstream stream, CUhostFn function, void *data),
        cuLaunchHostFunc(own(stream), function, data))
FORWARD(cuLaunchHostFunc_v2_ptsz, (CUstream stream, CUhostFn function, void *data, unsigned mode),
        cuLaunchHostFunc_v2(own(stream), function, data, mode))
FORWARD(cuEventRecord_ptsz, (CUevent event, CUstream stream), cuEventRecord(event, own(stream)))
FORWARD(cuEventRecordWithFlags_ptsz, (CUevent event, CUstream stream, unsigned flags),
        cuEventRecordWithFlags(event, own(stream), flags))
FORWARD(cuLaunchKernel_ptsz, (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned
            bx, unsigned by, unsigned bz, unsigned shared, CUstream stream, void **params, void
            **extra),
        cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, own(stream), params, extra))
FORWARD(cuLaunchCooperativeKernel_ptsz, (CUfunction function, unsigned gx, unsigned gy, unsigned gz,
            unsigned bx, unsigned by, unsigned bz, unsigned shared, CUstream stream, void **params),
        cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shared, own(stream), params))
FORWARD(cuGraphLaunch_ptsz, (CUgraphExec exec, CUstream stream), cuGraphLaunch(exec, own(stream)))
FORWARD(cuGraphUpload_ptsz, (CUgraphExec exec, CUstream stream), cuGraphUpload(exec, own(stream)))
FORWARD(cuStreamBeginCapture_ptsz, (CUstream stream), cuStreamBeginCapture(own(stream)))
FORWARD(cuStreamBeginCapture_v2_ptsz, (CUstream stream, CUstreamCaptureMode mode),
        cuStreamBeginCapture_v2(own(stream), mode))
FORWARD(cuStreamBeginCaptureToGraph_ptsz, (CUstream stream, CUgraph graph, const CUgraphNode *after,
            const CUgraphEdgeData *edges, size_t n, CUstreamCaptureMode mode),
        cuStreamBeginCaptureToGraph(own(stream), graph, after, edges, n, mode))
FORWARD(cuStreamEndCapture_ptsz, (CUstream stream, CUgraph *graph),
        cuStreamEndCapture(own(stream), graph))
FORWARD(cuStreamIsCapturing_ptsz, (CUstream stream, CUstreamCaptureStatus *status),
        cuStreamIsCapturing(own(stream), status))
FORWARD(cuStreamGetCaptureInfo_ptsz, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t
            *id),
        cuStreamGetCaptureInfo(own(stream), status, id))
FORWARD(cuStreamGetCaptureInfo_v2_ptsz, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t
            *id, CUgraph *graph, const CUgraphNode **frontier, size_t *n),
        cuStreamGetCaptureInfo_v2(own(stream), status, id, graph, frontier, n))
FORWARD(cuStreamGetCaptureInfo_v3_ptsz, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t
            *id, CUgraph *graph, const CUgraphNode **frontier, const CUgraphEdgeData **edges, size_t
            *n),
        cuStreamGetCaptureInfo_v3(own(stream), status, id, graph, frontier, edges, n))

FORWARD(cuCtxCreate, (CUcontext *context, unsigned flags, CUdevice device),
        cuCtxCreate_v2(context, flags, device))
FORWARD(cuCtxDestroy, (CUcontext context), cuCtxDestroy_v2(context))
FORWARD(cuCtxDetach, (CUcontext context), cuCtxDestroy_v2(context))
FORWARD(cuCtxPushCurrent, (CUcontext context), cuCtxPushCurrent_v2(context))
FORWARD(cuCtxPopCurrent, (CUcontext *context), cuCtxPopCurrent_v2(context))
FORWARD(cuCtxGetDevice, (CUdevice *device), cuCtxGetDevice_v2(device, NULL))
FORWARD(cuCtxSynchronize, (void), cuCtxSynchronize_v2(NULL))
FORWARD(cuDevicePrimaryCtxRelease, (CUdevice device), cuDevicePrimaryCtxRelease_v2(device))
FORWARD(cuDevicePrimaryCtxReset, (CUdevice device), cuDevicePrimaryCtxReset_v2(device))
FORWARD(cuDevicePrimaryCtxSetFlags, (CUdevice device, unsigned flags),
        cuDevicePrimaryCtxSetFlags_v2(device, flags))
FORWARD(cuModuleLoadFatBinary, (CUmodule *module, const void *image),
        cuModuleLoadData(module, image))
FORWARD(cuLibraryUnload, (CUlibrary library), cuModuleUnload((CUmodule)library))
FORWARD(cuLibraryGetKernel, (CUkernel *kernel, CUlibrary library, const char *name),
        cuModuleGetFunction((CUfunction *)kernel, (CUmodule)library, name))
FORWARD(cuMemAllocHost_v2, (void **host, size_t bytes), cuMemHostAlloc(host, bytes, 0))
FORWARD(cuMemHostRegister, (void *host, size_t bytes, unsigned flags),
        cuMemHostRegister_v2(host, bytes, flags))
FORWARD(cuDeviceGetDefaultMemPool, (CUmemoryPool *pool, CUdevice device),
        cuMemGetDefaultMemPool(pool, ON(device), CU_MEM_ALLOCATION_TYPE_PINNED))
FORWARD(cuDeviceGetMemPool, (CUmemoryPool *pool, CUdevice device),
        cuMemGetMemPool(pool, ON(device), CU_MEM_ALLOCATION_TYPE_PINNED))
FORWARD(cuDeviceSetMemPool, (CUdevice device, CUmemoryPool pool),
        cuMemSetMemPool(ON(device), CU_MEM_ALLOCATION_TYPE_PINNED, pool))
FORWARD(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *copy), cuMemcpy2D_v2(copy))
FORWARD(cuMemcpy2DUnaligned_v2_ptds, (const CUDA_MEMCPY2D *copy), cuMemcpy2D_v2_ptds(copy))
FORWARD(cuStreamDestroy, (CUstream stream), cuStreamDestroy_v2(stream))
FORWARD(cuEventDestroy, (CUevent event), cuEventDestroy_v2(event))
FORWARD(cuEventElapsedTime, (float *ms, CUevent start, CUevent end),
        cuEventElapsedTime_v2(ms, start, end))
FORWARD(cuLaunchHostFunc_v2, (CUstream stream, CUhostFn function, void *data, unsigned mode),
        cuLaunchHostFunc(stream, function, data))
FORWARD(cuLaunchCooperativeKernel, (CUfunction function, unsigned gx, unsigned gy, unsigned gz,
            unsigned bx, unsigned by, unsigned bz, unsigned shared, CUstream stream, void **params),
        cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, params, NULL))
FORWARD(cuLaunch, (CUfunction function), cuLaunchGridAsync(function, 1, 1, NULL))
FORWARD(cuLaunchGrid, (CUfunction function, int x, int y), cuLaunchGridAsync(function, x, y, NULL))
FORWARD(cuStreamBeginCapture, (CUstream stream),
        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL))
FORWARD(cuStreamGetCaptureInfo, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id),
        cuStreamGetCaptureInfo_v3(stream, status, id, NULL, NULL, NULL, NULL))
FORWARD(cuStreamGetCaptureInfo_v2, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
            CUgraph *graph, const CUgraphNode **frontier, size_t *n),
        cuStreamGetCaptureInfo_v3(stream, status, id, graph, frontier, NULL, n))
FORWARD(cuGraphAddNode_v2, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const
            CUgraphEdgeData *edges, size_t n, CUgraphNodeParams *params),
        cuGraphAddNode(node, graph, after, n, params))
FORWARD(cuGraphInstantiate, (CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit, char *log,
            size_t log_size),
        cuGraphInstantiateWithFlags(exec, graph, 0))
FORWARD(cuGraphInstantiate_v2, (CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit, char *log,
            size_t log_size),
        cuGraphInstantiateWithFlags(exec, graph, 0))
// clang-format on
