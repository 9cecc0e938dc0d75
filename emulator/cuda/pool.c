/*
 * Stream-ordered allocation. A pool reserves physical memory in steps, and keeps what is freed
 * until it is trimmed or a synchronising call finds it above its release threshold. The driver
 * remaps a pool's pages as needed, so there is no fragmentation to model: a pool only counts.
 */
#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/memory.h"

#define HOST_SLOT MAX_GPUS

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

typedef struct {
    Region region;
    Pool *pool;
    bool freeing;
} Pooled;

/* The point in a stream at which memory is freed. */
typedef struct {
    Work work;
    Pooled *pooled;
} Free;

static Pool *pools;
static Pool *default_pools[HOST_SLOT + 1], *chosen_pools[HOST_SLOT + 1];

static int slot_of(const Device *device)
{
    return device ? device->ordinal : HOST_SLOT;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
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

static void free_if_finished(Pool *pool)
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
    free_if_finished(pool);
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

static CUresult pool_find(CUmemoryPool handle, Pool **pool)
{
    *pool = handle_get(handle, KIND_POOL);
    REQUIRE(*pool, INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* Gives the device's default pool or, if @current, the one that cuMemAllocAsync uses. */
static CUresult pool_of(Device *device, bool current, Pool **pool)
{
    int slot = slot_of(device);

    if (!default_pools[slot])
        TRY(pool_new(device, &default_pools[slot]));
    *pool = current && chosen_pools[slot] ? chosen_pools[slot] : default_pools[slot];
    return CUDA_SUCCESS;
}

static CUresult take(Pool *pool, size_t bytes, CUdeviceptr *address)
{
    uint64_t used = pool->used_bytes + round_up(bytes, ALLOCATION_ALIGNMENT);
    uint64_t reserved = larger(pool->reserved_bytes, round_up(used, POOL_GROWTH_BYTES));

    REQUIRE(bytes <= MAX_REQUEST_BYTES && (!pool->max_bytes || used <= pool->max_bytes),
            OUT_OF_MEMORY);
    TRY(device_charge(pool->device, reserved - pool->reserved_bytes));
    pool->reserved_bytes = reserved;
    pool->most_reserved_bytes = larger(pool->most_reserved_bytes, reserved);

    Pooled *pooled = malloc(sizeof *pooled);

    REQUIRE(pooled, OUT_OF_MEMORY);
    *pooled =
        (Pooled){{.kind = REGION_POOLED, .bytes = bytes, .device = pool->device}, pool, false};
    if (region_map(&pooled->region) != CUDA_SUCCESS) {
        free(pooled);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pool->used_bytes = used;
    pool->most_used_bytes = larger(pool->most_used_bytes, used);
    *address = pooled->region.address;
    return CUDA_SUCCESS;
}

/* A NULL @handle means the current pool of the stream's device. */
static CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool handle, CUstream in)
{
    Stream *stream;
    Pool *pool;
    Work *work;

    ENTER();
    REQUIRE(address, INVALID_VALUE);
    TRY(stream_for_work(in, &stream));
    TRY(handle ? pool_find(handle, &pool) : pool_of(stream->context->device, true, &pool));
    *address = 0;
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (!stream->capture)
        return take(pool, bytes, address);
    REQUIRE(pool->device, NOT_SUPPORTED);
    TRY(graph_memory_allocate(pool->device, bytes, address, &work));
    return stream_submit(stream, work, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    return allocate(address, bytes, NULL, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    REQUIRE(pool, INVALID_VALUE);
    return allocate(address, bytes, pool, stream);
}

static void begin_free(Pooled *pooled)
{
    uint64_t bytes = round_up(pooled->region.bytes, ALLOCATION_ALIGNMENT);

    pooled->freeing = true;
    pooled->pool->used_bytes -= bytes;
    pooled->pool->freeing_bytes += bytes;
}

static void end_free(Pooled *pooled)
{
    region_remove(&pooled->region);
    pages_unmap(region_host(&pooled->region), pooled->region.bytes);
    pooled->pool->freeing_bytes -= round_up(pooled->region.bytes, ALLOCATION_ALIGNMENT);
    free_if_finished(pooled->pool);
    free(pooled);
}

CUresult pool_free_now(Region *region)
{
    Pooled *pooled = (Pooled *)region;

    REQUIRE(!pooled->freeing, INVALID_VALUE);
    begin_free(pooled);
    end_free(pooled);
    pools_release_spare();
    return CUDA_SUCCESS;
}

static void on_free_reached(Work *work)
{
    end_free(((Free *)work)->pooled);
}

static CUresult free_pooled(Pooled *pooled, Stream *stream)
{
    REQUIRE(!pooled->freeing && !stream->capture, INVALID_VALUE);

    Free *point = work_new(WORK_FREE, sizeof *point);

    REQUIRE(point, OUT_OF_MEMORY);
    point->pooled = pooled;
    point->work.release = on_free_reached;
    begin_free(pooled);
    return stream_submit(stream, &point->work, CU_GRAPH_NODE_TYPE_MEM_FREE);
}

/* Frees from a pool or a graph. Says so if the memory is of another kind. */
static CUresult free_in_order(CUdeviceptr address, CUstream in, bool *other_kind)
{
    Stream *stream;
    Work *work;

    ENTER();
    TRY(stream_for_work(in, &stream));
    if (!address)
        return CUDA_SUCCESS;

    Region *region = region_find(address);

    REQUIRE(region && region->address == address, INVALID_VALUE);
    if (region->kind == REGION_POOLED)
        return free_pooled((Pooled *)region, stream);
    if (region->kind != REGION_GRAPH && !stream->capture) {
        *other_kind = true;
        return CUDA_SUCCESS;
    }
    TRY(graph_memory_free(address, &work));

    CUresult result = stream->capture ? CUDA_SUCCESS : graph_memory_release(address);

    if (result == CUDA_SUCCESS)
        return stream_submit(stream, work, CU_GRAPH_NODE_TYPE_MEM_FREE);
    work_unref(work);
    return result;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    bool other_kind = false;

    TRY(free_in_order(address, stream, &other_kind));
    return other_kind ? cuMemFree_v2(address) : CUDA_SUCCESS;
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
