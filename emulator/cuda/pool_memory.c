/* Allocating and freeing in stream order: from a pool or, within a capture, as graph nodes. */
#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/pool.h"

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
    pool_free_if_finished(pooled->pool);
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
