/*
 * Wrappers for everything that launches kernels.
 *
 * The usual launch of a job that is alone counts itself, compares two cached words and jumps to the
 * driver. All the rest is in a function of its own, so that the usual one needs no stack frame.
 * A route leads to a wrapper only if the driver has that function.
 */
#include "interpose/driver.h"
#include "interpose/gate.h"
#include "interpose/graphs.h"
#include "interpose/lanes.h"

#define UNPACK(...) __VA_ARGS__

/* Defines @name with @parameters. It launches into @stream, and passes @arguments on. */
#define DEFINE_LAUNCH(name, stream, parameters, arguments)                                         \
    __attribute__((noinline)) static CUresult gated_##name parameters                              \
    {                                                                                              \
        Lane *lane = gate_enter(stream);                                                           \
        CUresult result = CUDA(name, UNPACK arguments);                                            \
                                                                                                   \
        gate_leave(lane);                                                                          \
        return result;                                                                             \
    }                                                                                              \
                                                                                                   \
    CUresult name parameters                                                                       \
    {                                                                                              \
        lane_cache.n_launches++;                                                                   \
        if (__builtin_expect(lanes_is_usual(stream), true))                                        \
            return driver.name(UNPACK arguments);                                                  \
        return gated_##name(UNPACK arguments);                                                     \
    }

#define SHAPE_PARAMETERS                                                                           \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,         \
        unsigned block_z, unsigned shared_bytes
#define SHAPE_ARGUMENTS grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes

#define DEFINE_LAUNCH_KERNEL(name, default_stream)                                                 \
    DEFINE_LAUNCH(                                                                                 \
        name, stream_named(stream, default_stream),                                                \
        (CUfunction kernel, SHAPE_PARAMETERS, CUstream stream, void **params, void **extra),       \
        (kernel, SHAPE_ARGUMENTS, stream, params, extra))

#define DEFINE_LAUNCH_KERNEL_EX(name, default_stream)                                              \
    DEFINE_LAUNCH(name, stream_named(config ? config->hStream : NULL, default_stream),             \
                  (const CUlaunchConfig *config, CUfunction kernel, void **params, void **extra),  \
                  (config, kernel, params, extra))

#define DEFINE_LAUNCH_COOPERATIVE(name, default_stream)                                            \
    DEFINE_LAUNCH(name, stream_named(stream, default_stream),                                      \
                  (CUfunction kernel, SHAPE_PARAMETERS, CUstream stream, void **params),           \
                  (kernel, SHAPE_ARGUMENTS, stream, params))

DEFINE_WITH_PTSZ(DEFINE_LAUNCH_KERNEL, cuLaunchKernel)
DEFINE_WITH_PTSZ(DEFINE_LAUNCH_KERNEL_EX, cuLaunchKernelEx)
DEFINE_WITH_PTSZ(DEFINE_LAUNCH_COOPERATIVE, cuLaunchCooperativeKernel)

DEFINE_LAUNCH(cuLaunch, CU_STREAM_LEGACY, (CUfunction kernel), (kernel))
DEFINE_LAUNCH(cuLaunchGrid, CU_STREAM_LEGACY, (CUfunction kernel, int width, int height),
              (kernel, width, height))
DEFINE_LAUNCH(cuLaunchGridAsync, stream_named(stream, CU_STREAM_LEGACY),
              (CUfunction kernel, int width, int height, CUstream stream),
              (kernel, width, height, stream))

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned n_launches,
                                              unsigned flags)
{
    Lane *lanes[PAGE_MAX_DEVICES];
    unsigned n_lanes = 0;

    for (; launches && n_lanes < n_launches && n_lanes < PAGE_MAX_DEVICES; n_lanes++)
        lanes[n_lanes] = gate_enter(stream_named(launches[n_lanes].hStream, CU_STREAM_LEGACY));

    CUresult result = CUDA(cuLaunchCooperativeKernelMultiDevice, launches, n_launches, flags);

    while (n_lanes > 0)
        gate_leave(lanes[--n_lanes]);
    return result;
}

#define DEFINE_GRAPH_LAUNCH(name, default_stream)                                                  \
    __attribute__((noinline)) static CUresult gated_##name(CUgraphExec graph, CUstream stream)     \
    {                                                                                              \
        CUstream named = stream_named(stream, default_stream);                                     \
        bool may_allocate = graphs_n_allocating > 0;                                               \
        GraphBytes charged;                                                                        \
        CUresult result = may_allocate ? graphs_charge(graph, named, &charged) : CUDA_SUCCESS;     \
                                                                                                   \
        if (result != CUDA_SUCCESS)                                                                \
            return result;                                                                         \
                                                                                                   \
        Lane *lane = gate_enter(named);                                                            \
                                                                                                   \
        result = CUDA(name, graph, stream);                                                        \
        gate_leave(lane);                                                                          \
        return may_allocate ? graphs_settle(graph, &charged, result) : result;                     \
    }                                                                                              \
                                                                                                   \
    CUresult name(CUgraphExec graph, CUstream stream)                                              \
    {                                                                                              \
        __typeof__(name) *launch = driver.name;                                                    \
                                                                                                   \
        lane_cache.n_launches++;                                                                   \
        if (graphs_n_allocating > 0 || !lanes_is_usual(stream_named(stream, default_stream)))      \
            launch = gated_##name;                                                                 \
        return launch(graph, stream);                                                              \
    }

DEFINE_WITH_PTSZ(DEFINE_GRAPH_LAUNCH, cuGraphLaunch)
