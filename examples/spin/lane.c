/* Every driver call that spin makes on one GPU, in each of the ways that programs launch. */
#include "lane.h"

#include "ptx.h"

/* Programs built for per-thread default streams call these forms, with stream 0. */
#define ON_STREAM(lane, name) ((lane)->options->stream == STREAM_PER_THREAD ? name##_ptsz : (name))

#define MAX_FILL_BLOCKS 1024

static void launch_plain(const Lane *lane, CUfunction kernel, void **params)
{
    MUST(ON_STREAM(lane, cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, lane->stream, params, NULL));
}

static void launch_kernels(const Lane *lane)
{
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = lane->stream};
    uint64_t ns = lane->kernel_ns;
    void *params[] = {&ns};

    for (unsigned i = 0; i < lane->options->batch; i++) {
        if (lane->options->launch == LAUNCH_EX)
            MUST(ON_STREAM(lane, cuLaunchKernelEx)(&config, lane->spin_ns, params, NULL));
        else if (lane->options->launch == LAUNCH_COOPERATIVE)
            MUST(ON_STREAM(lane, cuLaunchCooperativeKernel)(lane->spin_ns, 1, 1, 1, 1, 1, 1, 0,
                                                            lane->stream, params));
        else
            launch_plain(lane, lane->spin_ns, params);
    }
}

static void launch_collective(const Lane *lane, uint32_t number)
{
    CUdeviceptr mine = lane->arrivals + lane->gpu * sizeof(uint32_t);

    for (unsigned peer = 0; peer < lane->options->n_gpus; peer++) {
        CUdeviceptr theirs = lane->arrivals + peer * sizeof(uint32_t);

        if (peer != lane->gpu)
            launch_plain(lane, lane->meet_peer, (void *[]){&mine, &theirs, &number});
    }
}

static void capture_batch(Lane *lane)
{
    CUgraph graph;

    MUST(ON_STREAM(lane, cuStreamBeginCapture_v2)(lane->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_kernels(lane);
    MUST(ON_STREAM(lane, cuStreamEndCapture)(lane->stream, &graph));
    MUST(cuGraphInstantiateWithFlags(&lane->graph, graph, 0));
    MUST(cuGraphDestroy(graph));
}

/* Takes ever smaller blocks until even 2 MiB is refused, then gives them all back. */
static void fill_memory(MemoryReport *memory)
{
    CUdeviceptr blocks[MAX_FILL_BLOCKS];
    unsigned n_blocks = 0;

    for (size_t bytes = 1024 * MIB; bytes >= 2 * MIB && n_blocks < MAX_FILL_BLOCKS;) {
        memory->refusal = cuMemAlloc_v2(&blocks[n_blocks], bytes);
        if (memory->refusal == CUDA_SUCCESS) {
            memory->filled_bytes += bytes;
            n_blocks++;
        } else {
            bytes /= 2;
        }
    }
    while (n_blocks > 0)
        MUST(cuMemFree_v2(blocks[--n_blocks]));
}

void lane_open(Lane *lane, const Options *options, unsigned gpu)
{
    CUmodule module;
    CUdevice device;
    size_t free_bytes;
    char name[256];

    *lane = (Lane){.options = options, .gpu = gpu, .context = gpu_open(gpu)};
    MUST(cuCtxGetDevice(&device));
    MUST(cuDeviceGetName(name, sizeof name, device));
    lane->kernel_ns = options_kernel_ns(options, name);
    MUST(cuModuleLoadData(&module, SPIN_PTX));
    MUST(cuModuleGetFunction(&lane->spin_ns, module, "spin_ns"));
    MUST(cuModuleGetFunction(&lane->meet_peer, module, "meet_peer"));
    if (options->stream == STREAM_OWN)
        MUST(cuStreamCreate(&lane->stream, CU_STREAM_NON_BLOCKING));
    for (unsigned i = 0; i < options->queue; i++)
        MUST(cuEventCreate(&lane->finished[i], CU_EVENT_DISABLE_TIMING));

    MUST(cuMemGetInfo_v2(&free_bytes, &lane->memory.total_bytes));
    if (options->fill)
        fill_memory(&lane->memory);
    gpu_hold(options->hold_mib);
    if (options->launch == LAUNCH_GRAPH)
        capture_batch(lane);
}

static void make_current(const Lane *lane)
{
    if (lane->options->n_gpus > 1 && !lane->options->ranks)
        MUST(cuCtxSetCurrent(lane->context));
}

void lane_join(Lane *lane, uint32_t *arrivals)
{
    make_current(lane);
    MUST(cuMemHostGetDevicePointer_v2(&lane->arrivals, arrivals, 0));
}

void lane_launch(const Lane *lane, uint64_t batch)
{
    const Options *options = lane->options;

    make_current(lane);
    if (options->launch == LAUNCH_GRAPH)
        MUST(ON_STREAM(lane, cuGraphLaunch)(lane->graph, lane->stream));
    else
        launch_kernels(lane);
    if (options->collective)
        launch_collective(lane, batch + 1);
    if (options->queue > 1)
        MUST(ON_STREAM(lane, cuEventRecord)(lane->finished[batch % options->queue], lane->stream));
}

void lane_wait(const Lane *lane, uint64_t batch)
{
    make_current(lane);
    if (lane->options->queue > 1)
        MUST(cuEventSynchronize(lane->finished[batch % lane->options->queue]));
    else
        MUST(ON_STREAM(lane, cuStreamSynchronize)(lane->stream));
}
