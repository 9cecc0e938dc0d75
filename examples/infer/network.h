/*
 * A model of infer: a chain of dense layers, with its weights on every GPU and its activations on
 * one. The layers are tiny, so each is padded to its stated length with spin's kernel.
 */
#pragma once

#include <stdbool.h>

#include "support.h"

#define MAX_GPUS 16
#define MAX_LAYERS 1000

/* A GPU's context, and the kernels loaded in it. */
typedef struct {
    CUcontext context;
    CUfunction multiply, rectify, add_scaled, spin;
} Gpu;

/* What a network has on one GPU. */
typedef struct {
    CUstream stream;
    CUevent began, ended;
    CUdeviceptr constants; /* the inputs, and then each layer's weights */
    CUdeviceptr state;     /* two layers' activations, and the sum of the outputs so far */
} Replica;

typedef struct {
    const Gpu *gpus;
    unsigned n_layers;
    uint64_t layer_ns[MAX_LAYERS];
    Replica replicas[MAX_GPUS];
    unsigned gpu;   /* the one that has its state */
    uint64_t n_run; /* layers, over all requests */
    uint64_t n_moves;
} Network;

Gpu gpu_load(unsigned index);

/* Its layers last between a quarter and seven quarters of @mean_ns. It starts on @first_gpu. */
void network_build(Network *network, const Gpu *gpus, unsigned n_gpus, unsigned first_gpu,
                   unsigned n_layers, uint64_t mean_ns, uint64_t seed);

/* Goes back to before the first request. */
void network_reset(Network *network);

/* Begins a run of layers on @gpu, and copies the state there if it is elsewhere. */
void network_begin(Network *network, unsigned gpu);

void network_launch_layer(Network *network);

/* Waits for the run, and returns its GPU time in seconds. */
double network_end(Network *network);

/* Depends on the seed, the layers and the number of requests, and not on where they ran. */
uint64_t network_checksum(const Network *network);
