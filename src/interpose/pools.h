/*
 * Memory that the driver keeps in pools: those of cuMemAllocAsync, and each device's pool for
 * graphs. A pool is charged for all that it holds, in use or not, as the driver reports it.
 */
#pragma once

#include <stdbool.h>

#include "gpu/cuda_abi.h"

/* Brings every pool's charge up to date. */
void pools_settle(void);

/* The same, after a call that can shrink a pool. Returns that call's @result. */
CUresult pools_settled(CUresult result);

/* Returns the device that @handle draws on, or NO_DEVICE for a pool of host memory. */
int pools_device(CUmemoryPool handle);

/* Has the pools on @device give back what they hold unused. */
void pools_trim(int device);

/* Returns by how much the graph pool of @device may grow to give out @bytes. */
uint64_t pools_graph_growth(int device, uint64_t bytes);

/* Counts the times that graph pools were trimmed, which takes memory from graphs that had it. */
unsigned pools_n_graph_trims(void);
