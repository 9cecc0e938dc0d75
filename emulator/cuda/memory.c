/* Memory that belongs to a context: plain, managed and pinned. */
#include "cuda/memory.h"

#include <limits.h>
#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/checkpoint.h"
#include "util/fd.h"

#define MAX_SHARED_BYTES (PAGE_BYTES / 2)

/* Physical pages: those of one large allocation, or a single one that small allocations share. */
struct Block {
    Block *next; /* if shared */
    CUdeviceptr address;
    size_t bytes;
    size_t used_bytes;
    int fd; /* the file behind it once it is shared with other processes, else -1 */
};

typedef struct {
    Region region;
    Block *block; /* if plain */
    bool has_ipc_handle;
} Buffer;

static CUresult block_new(Context *context, size_t bytes, Block **out)
{
    TRY(device_charge(context->device, bytes));

    Block *block = calloc(1, sizeof *block);
    void *pages = block ? pages_map(bytes, PAGE_BYTES) : NULL;

    if (!pages) {
        free(block);
        device_refund(context->device, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    block->address = (uintptr_t)pages | DEVICE_ADDRESS_BIT;
    block->bytes = bytes;
    block->fd = -1;
    *out = block;
    return CUDA_SUCCESS;
}

static void block_give_back(Context *context, Block *block, size_t bytes)
{
    Block **link = &context->shared_blocks;

    block->used_bytes -= round_up(bytes, ALLOCATION_ALIGNMENT);
    if (block->used_bytes > 0)
        return;
    while (*link && *link != block)
        link = &(*link)->next;
    if (*link)
        *link = block->next;
    pages_unmap(as_pointer(block->address & ~DEVICE_ADDRESS_BIT), block->bytes);
    device_refund(context->device, block->bytes);
    fd_close(&block->fd);
    free(block);
}

/* Returns an address in @block with @bytes free, or 0. */
static CUdeviceptr find_gap(const Block *block, size_t bytes)
{
    if (block->used_bytes + bytes > block->bytes)
        return 0;

    /* Unless something was freed, all the room is at the end. */
    const Region *beyond = region_find_from(block->address + block->used_bytes);

    if (!beyond || beyond->address >= block->address + block->bytes)
        return block->address + block->used_bytes;
    for (CUdeviceptr gap = block->address; gap + bytes <= block->address + block->bytes;) {
        const Region *next = region_find_from(gap);

        if (!next || next->address >= gap + bytes)
            return gap;
        gap = next->address + round_up(next->bytes, ALLOCATION_ALIGNMENT);
    }
    return 0;
}

static CUresult place_plain(Buffer *buffer)
{
    Region *region = &buffer->region;
    Context *context = region->owner;
    size_t bytes = round_up(region->bytes, ALLOCATION_ALIGNMENT);
    Block *block = bytes <= MAX_SHARED_BYTES ? context->shared_blocks : NULL;

    for (; block; block = block->next) {
        region->address = find_gap(block, bytes);
        if (region->address)
            break;
    }
    if (!block) {
        TRY(block_new(context, round_up(bytes, PAGE_BYTES), &block));
        region->address = block->address;
        if (bytes <= MAX_SHARED_BYTES) {
            block->next = context->shared_blocks;
            context->shared_blocks = block;
        }
    }
    block->used_bytes += bytes;
    buffer->block = block;

    CUresult result = region_insert(region);

    if (result != CUDA_SUCCESS)
        block_give_back(context, block, bytes);
    return result;
}

static void buffer_free(Region *region)
{
    Buffer *buffer = (Buffer *)region;

    region_remove(region);
    if (region->kind == REGION_PLAIN)
        block_give_back(region->owner, buffer->block, region->bytes);
    else if (region->kind != REGION_REGISTERED)
        pages_unmap(region_host(region), region->bytes);
    if (region->kind == REGION_MANAGED) {
        region->device->account->managed_bytes -= round_up(region->bytes, ALLOCATION_ALIGNMENT);
        hazard_count(HAZARD_MANAGED, -1);
    }
    if (buffer->has_ipc_handle)
        hazard_count(HAZARD_IPC, -1);
    free(buffer);
}

static CUresult place(Buffer *buffer)
{
    Region *region = &buffer->region;

    if (region->kind == REGION_PLAIN)
        return place_plain(buffer);
    if (region->kind == REGION_REGISTERED) {
        const Region *next = region_find_from(region->address);

        REQUIRE(!next || next->address >= region->address + region->bytes,
                HOST_MEMORY_ALREADY_REGISTERED);
        return region_insert(region);
    }
    TRY(region_map(region));
    if (region->kind == REGION_MANAGED) {
        region->device->account->managed_bytes += round_up(region->bytes, ALLOCATION_ALIGNMENT);
        hazard_count(HAZARD_MANAGED, 1);
    }
    return CUDA_SUCCESS;
}

/* For registered memory, *@address says where it is. */
static CUresult allocate(RegionKind kind, size_t bytes, CUdeviceptr *address)
{
    Context *context;

    ENTER();
    TRY(context_current(&context));
    REQUIRE(address && bytes > 0, INVALID_VALUE);
    TRY(capture_check_unsafe());
    REQUIRE(bytes <= MAX_REQUEST_BYTES, OUT_OF_MEMORY);

    Buffer *buffer = calloc(1, sizeof *buffer);

    REQUIRE(buffer, OUT_OF_MEMORY);
    buffer->region = (Region){
        .kind = kind,
        .address = kind == REGION_REGISTERED ? *address : 0,
        .bytes = bytes,
        .device = kind == REGION_PLAIN || kind == REGION_MANAGED ? context->device : NULL,
        .owner = context,
        .free = buffer_free,
    };

    CUresult result = place(buffer);

    if (result == CUDA_SUCCESS)
        *address = buffer->region.address;
    else
        free(buffer);
    return result;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    return allocate(REGION_PLAIN, bytes, address);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_bytes)
{
    size_t bytes;

    REQUIRE(pitch && width <= INT_MAX, INVALID_VALUE);
    REQUIRE(element_bytes == 4 || element_bytes == 8 || element_bytes == 16, INVALID_VALUE);
    *pitch = round_up(width, ALLOCATION_ALIGNMENT);
    REQUIRE(!__builtin_mul_overflow(*pitch, height, &bytes), OUT_OF_MEMORY);
    return allocate(REGION_PLAIN, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, INVALID_VALUE);
    return allocate(REGION_MANAGED, bytes, address);
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    CUdeviceptr address;

    REQUIRE(host, INVALID_VALUE);
    TRY(allocate(REGION_PINNED, bytes, &address));
    *host = as_pointer(address);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags)
{
    CUdeviceptr address = (uintptr_t)host;

    REQUIRE(host && address < DEVICE_ADDRESS_BIT, INVALID_VALUE);
    return allocate(REGION_REGISTERED, bytes, &address);
}

CUresult region_find_idle(CUdeviceptr address, Region **region)
{
    TRY(capture_check_unsafe());
    *region = region_find(address);
    if (*region && (*region)->owner) {
        engine_drain((*region)->owner, false);
        *region = region_find(address);
    }
    REQUIRE(*region && (*region)->address == address, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult buffer_share(CUdeviceptr address, int *fd, size_t *offset, size_t *bytes)
{
    Region *region;

    TRY(region_find_idle(address, &region));
    REQUIRE(region->kind == REGION_PLAIN, INVALID_VALUE);

    Buffer *buffer = (Buffer *)region;
    Block *block = buffer->block;

    if (block->fd < 0)
        block->fd = pages_share(as_pointer(block->address & ~DEVICE_ADDRESS_BIT), block->bytes);
    REQUIRE(block->fd >= 0, OUT_OF_MEMORY);
    if (!buffer->has_ipc_handle)
        hazard_count(HAZARD_IPC, 1);
    buffer->has_ipc_handle = true;
    *fd = block->fd;
    *offset = address - block->address;
    *bytes = region->bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    Region *region;

    ENTER();
    if (!address)
        return CUDA_SUCCESS;
    TRY(region_find_idle(address, &region));
    if (region->kind == REGION_POOLED)
        return pool_free_now(region);
    if (region->kind == REGION_GRAPH)
        return graph_memory_release(address);
    REQUIRE(region->kind == REGION_PLAIN || region->kind == REGION_MANAGED, INVALID_VALUE);
    buffer_free(region);
    return CUDA_SUCCESS;
}

static CUresult free_host(void *host, RegionKind kind)
{
    Region *region;

    ENTER();
    REQUIRE(kind != REGION_REGISTERED || region_find((uintptr_t)host), HOST_MEMORY_NOT_REGISTERED);
    TRY(region_find_idle((uintptr_t)host, &region));
    REQUIRE(region->kind == kind, INVALID_VALUE);
    buffer_free(region);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *host)
{
    return host ? free_host(host, REGION_PINNED) : CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *host)
{
    return free_host(host, REGION_REGISTERED);
}
