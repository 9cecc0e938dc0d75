/* The pools themselves: making, choosing, trimming and inspecting them. */
#include "cuda/pool.h"
#include "cuda/capture.h"

#include <stdlib.h>

#include "cuda/engine.h"

#define HOST_SLOT MAX_GPUS

static Pool *pools;
static Pool *default_pools[HOST_SLOT + 1], *chosen_pools[HOST_SLOT + 1];

static int slot_of(const Device *device)
{
    return device ? device->ordinal : HOST_SLOT;
}

static void trim(Pool *pool, uint64_t keep_bytes)
{
    keep_bytes = larger(keep_bytes, pool->used_bytes + pool->freeing_bytes);
    if (keep_bytes >= pool->reserved_bytes)
        return;
    keep_bytes = round_up(keep_bytes, POOL_GROWTH_BYTES);
    device_refund(pool->device, pool->reserved_bytes - keep_bytes);
    pool->reserved_bytes = keep_bytes;
}

void pools_release_spare(void)
{
    for (Pool *pool = pools; pool; pool = pool->next)
        trim(pool, pool->threshold_bytes / POOL_GROWTH_BYTES * POOL_GROWTH_BYTES);
}

void pool_free_if_finished(Pool *pool)
{
    Pool **link = &pools;

    if (pool->handle || pool->used_bytes + pool->freeing_bytes > 0)
        return;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    trim(pool, 0);
    free(pool);
}

static void pool_close(void *object)
{
    Pool *pool = object;

    if (chosen_pools[slot_of(pool->device)] == pool)
        chosen_pools[slot_of(pool->device)] = NULL;
    pool->handle = NULL;
    pool_free_if_finished(pool);
}

static CUresult pool_new(Device *device, Pool **out)
{
    Pool *pool = malloc(sizeof *pool);

    REQUIRE(pool, OUT_OF_MEMORY);
    *pool = (Pool){.next = pools, .device = device, .reuse_policies = {0, 1, 1, 1}};
    pools = pool;

    CUmemoryPool handle = handle_new(KIND_POOL, pool, NULL, pool_close);

    REQUIRE(handle, OUT_OF_MEMORY);
    pool->handle = handle;
    *out = pool;
    return CUDA_SUCCESS;
}

CUresult pool_find(CUmemoryPool handle, Pool **pool)
{
    *pool = handle_get(handle, KIND_POOL);
    REQUIRE(*pool, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult pool_of(Device *device, bool current, Pool **pool)
{
    int slot = slot_of(device);

    if (!default_pools[slot])
        TRY(pool_new(device, &default_pools[slot]));
    *pool = current && chosen_pools[slot] ? chosen_pools[slot] : default_pools[slot];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *props)
{
    Device *device;
    Pool *pool;

    ENTER();
    REQUIRE(handle && props, INVALID_VALUE);
    REQUIRE(props->allocType != CU_MEM_ALLOCATION_TYPE_MANAGED, NOT_SUPPORTED);
    REQUIRE(props->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    TRY(device_at(&props->location, &device));
    TRY(pool_new(device, &pool));
    pool->max_bytes = props->maxSize;
    *handle = pool->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
    Pool *pool;

    ENTER();
    engine_progress();
    TRY(pool_find(handle, &pool));
    REQUIRE(pool != default_pools[slot_of(pool->device)], INVALID_VALUE);
    return handle_close(handle, KIND_POOL);
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t keep_bytes)
{
    Pool *pool;

    ENTER();
    engine_progress();
    TRY(pool_find(handle, &pool));
    trim(pool, keep_bytes);
    return CUDA_SUCCESS;
}

static bool is_reuse_policy(CUmemPool_attribute attribute)
{
    return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
           attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    Pool *pool;

    ENTER();
    TRY(capture_check_unsafe());
    TRY(pool_find(handle, &pool));

    const uint64_t sizes[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->threshold_bytes,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->reserved_bytes,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->most_reserved_bytes,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used_bytes,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->most_used_bytes,
    };

    REQUIRE(value && attribute > 0 && attribute < sizeof sizes / sizeof sizes[0], INVALID_VALUE);
    if (is_reuse_policy(attribute))
        *(int *)value = pool->reuse_policies[attribute];
    else
        *(cuuint64_t *)value = sizes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    Pool *pool;

    ENTER();
    TRY(pool_find(handle, &pool));
    REQUIRE(value, INVALID_VALUE);
    if (is_reuse_policy(attribute))
        pool->reuse_policies[attribute] = *(int *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->threshold_bytes = *(cuuint64_t *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && *(cuuint64_t *)value == 0)
        pool->most_reserved_bytes = pool->reserved_bytes;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && *(cuuint64_t *)value == 0)
        pool->most_used_bytes = pool->used_bytes;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static CUresult locate(const CUmemLocation *location, CUmemAllocationType type, Device **device)
{
    REQUIRE(location, INVALID_VALUE);
    REQUIRE(type == CU_MEM_ALLOCATION_TYPE_PINNED, NOT_SUPPORTED);
    return device_at(location, device);
}

static CUresult get_pool(CUmemoryPool *handle, const CUmemLocation *location,
                         CUmemAllocationType type, bool current)
{
    Device *device;
    Pool *pool;

    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    TRY(locate(location, type, &device));
    TRY(pool_of(device, current, &pool));
    *handle = pool->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *handle, CUmemLocation *location,
                                CUmemAllocationType type)
{
    return get_pool(handle, location, type, false);
}

CUresult cuMemGetMemPool(CUmemoryPool *handle, CUmemLocation *location, CUmemAllocationType type)
{
    return get_pool(handle, location, type, true);
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool handle)
{
    Device *device;
    Pool *pool;

    ENTER();
    TRY(locate(location, type, &device));
    TRY(pool_find(handle, &pool));
    REQUIRE(pool->device == device, INVALID_VALUE);
    chosen_pools[slot_of(device)] = pool;
    return CUDA_SUCCESS;
}
