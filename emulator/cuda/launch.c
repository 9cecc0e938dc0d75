/* Kernel launches: checking them, copying their parameters, and deciding how long they take. */
#include <limits.h>
#include <string.h>

#include "cuda/memory.h"
#include "cuda/module.h"
#include "cuda/stream.h"

/* The time of a kernel that has no twin to say otherwise. */
#define EMPTY_KERNEL_NS (3 * NS_PER_US)

/* Long enough to be endless, short enough that a full queue of them cannot overflow the demand. */
#define MAX_KERNEL_NS (NS_PER_S * 3600 * 24 * 7)

#define MAX_BLOCK_THREADS 1024

typedef struct {
    Work work;
    TwinKernel *twin;
    TwinLaunch launch;
    _Alignas(16) char storage[]; /* the parameters' values, then a pointer to each */
} TwinWork;

/* One run of a twin. A graph's node may be running in two streams at once. */
typedef struct {
    TwinLaunch launch;
    Context *context;
    CUresult result;
} TwinRun;

static void *reach_for_twin(const TwinLaunch *launch, uint64_t address, size_t bytes)
{
    TwinRun *run = (TwinRun *)launch;

    driver_lock();

    void *host = region_reach(run->context, address, bytes, false);

    driver_unlock();
    if (!host)
        run->result = CUDA_ERROR_ILLEGAL_ADDRESS;
    return host;
}

static CUresult run_twin(Work *work, Context *context)
{
    const TwinWork *kernel = (TwinWork *)work;
    TwinRun run = {kernel->launch, context, CUDA_SUCCESS};

    run.launch.memory = reach_for_twin;
    kernel->twin(&run.launch);
    return run.result;
}

/* Copies the parameters into @buffer, from either of the two forms in which they can be given. */
static CUresult gather(const Signature *signature, const CUDA_KERNEL_NODE_PARAMS *launch,
                       void *buffer)
{
    const void *packed = NULL;
    const size_t *packed_bytes = NULL;

    for (unsigned i = 0; launch->kernelParams && i < signature->n_params; i++) {
        REQUIRE(launch->kernelParams[i], INVALID_VALUE);
        memcpy((char *)buffer + signature->params[i].offset, launch->kernelParams[i],
               signature->params[i].bytes);
    }
    if (launch->kernelParams || signature->n_params == 0)
        return CUDA_SUCCESS;
    for (void **extra = launch->extra; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            packed = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            packed_bytes = extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    REQUIRE(packed && packed_bytes && *packed_bytes >= signature->bytes, INVALID_VALUE);
    memcpy(buffer, packed, signature->bytes);
    return CUDA_SUCCESS;
}

static CUresult make_timed(uint64_t ns, Work **work)
{
    *work = work_new(WORK_KERNEL, sizeof **work);
    REQUIRE(*work, OUT_OF_MEMORY);
    (*work)->duration_ns = ns > MAX_KERNEL_NS ? MAX_KERNEL_NS : max_ns((int64_t)ns, 1);
    return CUDA_SUCCESS;
}

static CUresult make_meeting(const Function *function, const CUDA_KERNEL_NODE_PARAMS *launch,
                             Work **work)
{
    struct {
        uint64_t mine, theirs;
        uint32_t value;
    } params = {0};

    TRY(gather(&function->signature, launch, &params));

    Meeting *meeting = work_new(WORK_MEETING, sizeof *meeting);

    REQUIRE(meeting, OUT_OF_MEMORY);
    meeting->work.duration_ns = EMPTY_KERNEL_NS;
    meeting->mine = params.mine;
    meeting->theirs = params.theirs;
    meeting->value = params.value;
    *work = &meeting->work;
    return CUDA_SUCCESS;
}

static CUresult make_twin(const Function *function, const CUDA_KERNEL_NODE_PARAMS *launch,
                          const Model *model, Work **work)
{
    const Signature *signature = &function->signature;
    size_t value_bytes = round_up(signature->bytes, sizeof(void *));
    TwinWork *kernel =
        work_new(WORK_KERNEL, sizeof *kernel + value_bytes + signature->n_params * sizeof(void *));

    REQUIRE(kernel, OUT_OF_MEMORY);

    void **params = (void **)(kernel->storage + value_bytes);
    CUresult result = gather(signature, launch, kernel->storage);

    if (result != CUDA_SUCCESS) {
        work_unref(&kernel->work);
        return result;
    }
    for (unsigned i = 0; i < signature->n_params; i++)
        params[i] = kernel->storage + signature->params[i].offset;
    kernel->twin = function->twin;
    kernel->launch = (TwinLaunch){
        .grid = {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
        .block = {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
        .params = params,
    };
    kernel->work.effect = function->twin ? run_twin : NULL;
    kernel->work.duration_ns = EMPTY_KERNEL_NS;
    if (function->twin_duration) {
        uint64_t ns = function->twin_duration(&kernel->launch);

        ns = (ns > MAX_KERNEL_NS ? MAX_KERNEL_NS : ns) * 100 / model->speed_percent;
        kernel->work.duration_ns = max_ns((int64_t)ns, 1);
    }
    *work = &kernel->work;
    return CUDA_SUCCESS;
}

static bool within(unsigned extent, unsigned limit)
{
    return extent >= 1 && extent <= limit;
}

static CUresult check_shape(const Function *function, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    REQUIRE(within(launch->gridDimX, INT_MAX) && within(launch->gridDimY, 65535) &&
                within(launch->gridDimZ, 65535),
            INVALID_VALUE);
    REQUIRE(within(launch->blockDimX, 1024) && within(launch->blockDimY, 1024) &&
                within(launch->blockDimZ, 64) &&
                launch->blockDimX * launch->blockDimY * launch->blockDimZ <= MAX_BLOCK_THREADS,
            INVALID_VALUE);
    REQUIRE(launch->sharedMemBytes <= (unsigned)function->max_dynamic_shared_bytes, INVALID_VALUE);
    REQUIRE(!launch->kernelParams || !launch->extra, INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult make_work(const CUDA_KERNEL_NODE_PARAMS *launch, const Context *context,
                          Work **work)
{
    const Function *function = handle_get(launch->func ?: (CUfunction)launch->kern, KIND_FUNCTION);
    uint64_t ns = 0;

    REQUIRE(function && (!function->context || function->context == context), INVALID_HANDLE);
    TRY(check_shape(function, launch));
    if (function->behaviour == BEHAVIOUR_SPIN) {
        TRY(gather(&function->signature, launch, &ns));
        return make_timed(ns, work);
    }
    if (function->behaviour == BEHAVIOUR_MEET)
        return make_meeting(function, launch, work);
    if (function->twin || function->twin_duration)
        return make_twin(function, launch, context->device->model, work);
    return make_timed(EMPTY_KERNEL_NS, work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void **params, void **extra)
{
    const CUDA_KERNEL_NODE_PARAMS launch = {function, grid_x,  grid_y,  grid_z,
                                            block_x,  block_y, block_z, shared_bytes,
                                            params,   extra,   NULL,    NULL};
    Stream *stream;
    Work *work;

    ENTER();
    TRY(stream_for_work(handle, &stream));
    TRY(make_work(&launch, stream->context, &work));
    return stream_submit(stream, work, CU_GRAPH_NODE_TYPE_KERNEL);
}

/* Launch attributes are accepted, and change nothing. */
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
                          void **extra)
{
    REQUIRE(config, INVALID_VALUE);
    return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                          config->blockDimX, config->blockDimY, config->blockDimZ,
                          config->sharedMemBytes, config->hStream, params, extra);
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned n_launches,
                                              unsigned flags)
{
    REQUIRE(launches && n_launches > 0, INVALID_VALUE);
    for (const CUDA_LAUNCH_PARAMS *one = launches; one < launches + n_launches; one++)
        TRY(cuLaunchKernel(one->function, one->gridDimX, one->gridDimY, one->gridDimZ,
                           one->blockDimX, one->blockDimY, one->blockDimZ, one->sharedMemBytes,
                           one->hStream, one->kernelParams, NULL));
    return CUDA_SUCCESS;
}

CUresult cuLaunchGridAsync(CUfunction handle, int grid_x, int grid_y, CUstream stream_handle)
{
    Stream *stream;
    Work *work;

    ENTER();
    TRY(stream_for_work(stream_handle, &stream));

    Function *function = handle_get(handle, KIND_FUNCTION);

    REQUIRE(function, INVALID_HANDLE);

    const unsigned *block = function->preset_block;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, function->preset_params,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &function->preset_bytes, CU_LAUNCH_PARAM_END};
    const CUDA_KERNEL_NODE_PARAMS launch = {handle,   grid_x,   grid_y,   1,
                                            block[0], block[1], block[2], .extra = extra};

    TRY(make_work(&launch, stream->context, &work));
    return stream_submit(stream, work, CU_GRAPH_NODE_TYPE_KERNEL);
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after,
                                 size_t n_after, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    Context *context;
    Work *work;

    ENTER();
    REQUIRE(launch, INVALID_VALUE);
    TRY(context_current(&context));
    TRY(make_work(launch, context, &work));
    return graph_add_for_caller(handle, graph, after, n_after, CU_GRAPH_NODE_TYPE_KERNEL, work);
}
