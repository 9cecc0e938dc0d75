/* Building a model on every GPU, and running its layers on any of them. */
#include "network.h"

#include <err.h>
#include <stdlib.h>

#include "ptx.h"

#define WIDTH 16
#define BATCH 4
#define N_INPUTS 8
#define ACTIVATION_BYTES (sizeof(float) * BATCH * WIDTH)
#define WEIGHT_BYTES (sizeof(float) * WIDTH * WIDTH)
#define STATE_BYTES (3 * ACTIVATION_BYTES)

Gpu gpu_load(unsigned index)
{
    Gpu gpu = {.context = gpu_open(index)};
    CUmodule dense, padding;

    MUST(cuModuleLoadData(&dense, TRAIN_PTX));
    MUST(cuModuleLoadData(&padding, SPIN_PTX));
    MUST(cuModuleGetFunction(&gpu.multiply, dense, "multiply"));
    MUST(cuModuleGetFunction(&gpu.rectify, dense, "rectify"));
    MUST(cuModuleGetFunction(&gpu.add_scaled, dense, "add_scaled"));
    MUST(cuModuleGetFunction(&gpu.spin, padding, "spin_ns"));
    return gpu;
}

/* Weights near the identity keep a signal alive through any number of layers. */
static void draw_constants(float *values, unsigned n_layers, uint64_t *random)
{
    for (unsigned i = 0; i < N_INPUTS * BATCH * WIDTH; i++)
        *values++ = draw(random);
    for (unsigned i = 0; i < n_layers * WIDTH * WIDTH; i++)
        *values++ = (float)(i / WIDTH % WIDTH == i % WIDTH) + draw(random) / 64;
}

void network_build(Network *network, const Gpu *gpus, unsigned n_gpus, unsigned first_gpu,
                   unsigned n_layers, uint64_t mean_ns, uint64_t seed)
{
    size_t bytes = N_INPUTS * ACTIVATION_BYTES + n_layers * WEIGHT_BYTES;
    float *constants = malloc(bytes);

    if (!constants)
        err(1, "cannot hold the weights");
    *network = (Network){.gpus = gpus, .n_layers = n_layers, .gpu = first_gpu};
    draw_constants(constants, n_layers, &seed);
    for (unsigned i = 0; i < n_layers; i++)
        network->layer_ns[i] = (uint64_t)((double)mean_ns * (1 + 0.75 * draw(&seed)));
    for (unsigned i = 0; i < n_gpus; i++) {
        Replica *replica = &network->replicas[i];

        MUST(cuCtxSetCurrent(gpus[i].context));
        MUST(cuStreamCreate(&replica->stream, CU_STREAM_NON_BLOCKING));
        MUST(cuEventCreate(&replica->began, 0));
        MUST(cuEventCreate(&replica->ended, CU_EVENT_BLOCKING_SYNC));
        MUST(cuMemAlloc_v2(&replica->constants, bytes));
        MUST(cuMemAlloc_v2(&replica->state, STATE_BYTES));
        MUST(cuMemcpyHtoD_v2(replica->constants, constants, bytes));
        MUST(cuCtxSynchronize());
    }
    free(constants);
    network_reset(network);
}

void network_reset(Network *network)
{
    const Replica *replica = &network->replicas[network->gpu];

    MUST(cuCtxSetCurrent(network->gpus[network->gpu].context));
    MUST(cuMemsetD8Async(replica->state, 0, STATE_BYTES, replica->stream));
    MUST(cuStreamSynchronize(replica->stream));
    network->n_run = 0;
}

void network_begin(Network *network, unsigned gpu)
{
    const Replica *from = &network->replicas[network->gpu], *to = &network->replicas[gpu];

    MUST(cuCtxSetCurrent(network->gpus[gpu].context));
    if (gpu != network->gpu) {
        MUST(cuMemcpyPeerAsync(to->state, network->gpus[gpu].context, from->state,
                               network->gpus[network->gpu].context, STATE_BYTES, to->stream));
        network->gpu = gpu;
        network->n_moves++;
    }
    MUST(cuEventRecord(to->began, to->stream));
}

static void launch(const Replica *replica, CUfunction kernel, unsigned n_threads, void **params)
{
    MUST(cuLaunchKernel(kernel, 1, 1, 1, n_threads, 1, 1, 0, replica->stream, params, NULL));
}

void network_launch_layer(Network *network)
{
    const Gpu *gpu = &network->gpus[network->gpu];
    const Replica *replica = &network->replicas[network->gpu];
    uint64_t layer = network->n_run % network->n_layers;
    uint64_t request = network->n_run++ / network->n_layers;
    CUdeviceptr input = layer == 0 ? replica->constants + request % N_INPUTS * ACTIVATION_BYTES
                                   : replica->state + (layer + 1) % 2 * ACTIVATION_BYTES;
    CUdeviceptr output = replica->state + layer % 2 * ACTIVATION_BYTES;
    CUdeviceptr sums = replica->state + 2 * ACTIVATION_BYTES;
    CUdeviceptr weights = replica->constants + N_INPUTS * ACTIVATION_BYTES + layer * WEIGHT_BYTES;
    unsigned rows = BATCH, width = WIDTH, one = 1, count = BATCH * WIDTH;
    float scale = 1;

    launch(
        replica, gpu->multiply, count,
        (void *[]){&output, &input, &weights, &rows, &width, &width, &width, &one, &width, &one});
    launch(replica, gpu->rectify, count, (void *[]){&output, &output, &count});
    if (layer == network->n_layers - 1)
        launch(replica, gpu->add_scaled, count, (void *[]){&sums, &output, &scale, &count});
    launch(replica, gpu->spin, 1, (void *[]){&network->layer_ns[layer]});
}

double network_end(Network *network)
{
    const Replica *replica = &network->replicas[network->gpu];
    float elapsed_ms;

    MUST(cuEventRecord(replica->ended, replica->stream));
    MUST(cuEventSynchronize(replica->ended));
    MUST(cuEventElapsedTime(&elapsed_ms, replica->began, replica->ended));
    return elapsed_ms / 1e3;
}

uint64_t network_checksum(const Network *network)
{
    float sums[BATCH * WIDTH];

    MUST(cuCtxSetCurrent(network->gpus[network->gpu].context));
    MUST(cuMemcpyDtoH_v2(sums, network->replicas[network->gpu].state + 2 * ACTIVATION_BYTES,
                         sizeof sums));
    return checksum(sums, sizeof sums);
}
