/*
 * Stream-ordered allocation. A pool reserves physical memory in steps, and keeps what is freed
 * until it is trimmed or a synchronising call finds it above its release threshold. The driver
 * remaps a pool's pages as needed, so there is no fragmentation to model: a pool only counts.
 */
#pragma once

#include "cuda/memory.h"

typedef struct Pool Pool;

struct Pool {
    Pool *next;
    CUmemoryPool handle; /* NULL once destroyed; it lives on until its memory is freed */
    Device *device;      /* NULL for host memory */
    uint64_t max_bytes, threshold_bytes;
    uint64_t reserved_bytes, most_reserved_bytes;
    uint64_t used_bytes, most_used_bytes;
    uint64_t freeing_bytes; /* reusable in stream order, but not yet releasable */
    int reuse_policies[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES + 1];
};

CUresult pool_find(CUmemoryPool handle, Pool **pool);

/* Gives the device's default pool or, if @current, the one that cuMemAllocAsync uses. */
CUresult pool_of(Device *device, bool current, Pool **pool);

/* Frees a pool that has been destroyed and holds no allocation. */
void pool_free_if_finished(Pool *pool);

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
