/*
 * Memory nodes. An allocation has its address from the moment that its node is made. Physical
 * memory is taken when a graph is uploaded or launched, is shared by all of a device's graphs, and
 * goes back only in cuDeviceGraphMemTrim.
 */
#include "cuda/graph.h"
#include "cuda/memory.h"

/* An allocating node's work. While it is allocated, it holds a reference to itself. */
typedef struct {
    Work work;
    Region region;
    bool allocated;
    bool planned; /* scratch for graph_memory_reserve() */
} Allocation;

typedef struct {
    Work work;
    Allocation *allocation;
} Deallocation;

typedef struct {
    uint64_t allocated_bytes;
    uint64_t reserved_bytes;
    uint64_t most_reserved_bytes;
    Op *last_launch;
} GraphHeap;

static GraphHeap heaps[MAX_GPUS];

static GraphHeap *heap_of(const Allocation *allocation)
{
    return &heaps[allocation->region.device->ordinal];
}

static void release_allocation(Work *work)
{
    Region *region = &((Allocation *)work)->region;

    region_remove(region);
    pages_unmap(region_host(region), region->bytes);
}

static void release_deallocation(Work *work)
{
    work_unref(&((Deallocation *)work)->allocation->work);
}

static bool allocates(const Work *work)
{
    return work->release == release_allocation;
}

/* Returns the allocation that @work makes or frees, or NULL. */
static Allocation *allocation_of(Work *work)
{
    if (!work || work->kind != WORK_GRAPH_MEM)
        return NULL;
    return allocates(work) ? (Allocation *)work : ((Deallocation *)work)->allocation;
}

static Allocation *allocation_at(CUdeviceptr address)
{
    Region *region = region_find(address);

    if (!region || region->kind != REGION_GRAPH || region->address != address)
        return NULL;
    return (Allocation *)((char *)region - offsetof(Allocation, region));
}

static void set_allocated(Allocation *allocation, bool allocated)
{
    uint64_t bytes = round_up(allocation->region.bytes, ALLOCATION_ALIGNMENT);

    if (allocation->allocated == allocated)
        return;
    allocation->allocated = allocated;
    if (allocated) {
        heap_of(allocation)->allocated_bytes += bytes;
        work_ref(&allocation->work);
    } else {
        heap_of(allocation)->allocated_bytes -= bytes;
        work_unref(&allocation->work);
    }
}

CUresult graph_memory_allocate(Device *device, size_t bytes, CUdeviceptr *address, Work **work)
{
    Allocation *allocation = work_new(WORK_GRAPH_MEM, sizeof *allocation);

    REQUIRE(allocation, OUT_OF_MEMORY);
    allocation->region = (Region){.kind = REGION_GRAPH, .bytes = bytes, .device = device};
    if (region_map(&allocation->region) != CUDA_SUCCESS) {
        work_unref(&allocation->work);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocation->work.release = release_allocation;
    *address = allocation->region.address;
    *work = &allocation->work;
    return CUDA_SUCCESS;
}

CUresult graph_memory_free(CUdeviceptr address, Work **work)
{
    Allocation *allocation = allocation_at(address);

    REQUIRE(allocation, INVALID_VALUE);

    Deallocation *deallocation = work_new(WORK_GRAPH_MEM, sizeof *deallocation);

    REQUIRE(deallocation, OUT_OF_MEMORY);
    deallocation->allocation = (Allocation *)work_ref(&allocation->work);
    deallocation->work.release = release_deallocation;
    *work = &deallocation->work;
    return CUDA_SUCCESS;
}

CUresult graph_memory_release(CUdeviceptr address)
{
    Allocation *allocation = allocation_at(address);

    REQUIRE(allocation && allocation->allocated, INVALID_VALUE);
    set_allocated(allocation, false);
    return CUDA_SUCCESS;
}

static CUresult reserve(Device *device, uint64_t bytes)
{
    GraphHeap *heap = &heaps[device->ordinal];
    uint64_t wanted = round_up(bytes, POOL_GROWTH_BYTES);

    if (wanted <= heap->reserved_bytes)
        return CUDA_SUCCESS;
    TRY(device_charge(device, wanted - heap->reserved_bytes));
    heap->reserved_bytes = wanted;
    if (wanted > heap->most_reserved_bytes)
        heap->most_reserved_bytes = wanted;
    return CUDA_SUCCESS;
}

/* Returns the most that will be allocated on @device at any point of a run of @works. */
static uint64_t peak_bytes(const WorkList *works, const Device *device)
{
    uint64_t bytes = heaps[device->ordinal].allocated_bytes, peak = bytes;

    for (size_t i = 0; i < works->n; i++) {
        Allocation *allocation = allocation_of(works->items[i]);

        if (!allocation || allocation->region.device != device ||
            allocation->planned == allocates(works->items[i]))
            continue;
        allocation->planned = !allocation->planned;
        if (allocation->planned)
            bytes += round_up(allocation->region.bytes, ALLOCATION_ALIGNMENT);
        else
            bytes -= round_up(allocation->region.bytes, ALLOCATION_ALIGNMENT);
        if (bytes > peak)
            peak = bytes;
    }
    return peak;
}

CUresult graph_memory_reserve(const WorkList *works, bool auto_free)
{
    uint64_t involved = 0;
    Device *device;

    for (size_t i = 0; i < works->n; i++) {
        Allocation *allocation = allocation_of(works->items[i]);

        if (!allocation)
            continue;
        REQUIRE(auto_free || !allocation->allocated || !allocates(works->items[i]), INVALID_VALUE);
        allocation->planned = allocation->allocated;
        involved |= UINT64_C(1) << allocation->region.device->ordinal;
    }
    for (int i = 0; involved && device_find(i, &device) == CUDA_SUCCESS; i++) {
        if (involved >> i & 1)
            TRY(reserve(device, peak_bytes(works, device)));
    }
    return CUDA_SUCCESS;
}

void graph_memory_commit(const WorkList *works, Op *last)
{
    for (size_t i = 0; i < works->n; i++) {
        Allocation *allocation = allocation_of(works->items[i]);

        if (!allocation)
            continue;
        op_unref(heap_of(allocation)->last_launch);
        heap_of(allocation)->last_launch = op_ref(last);
        set_allocated(allocation, allocates(works->items[i]));
    }
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after,
                                size_t n_after, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    Device *device;
    Work *work;

    ENTER();
    REQUIRE(params && params->bytesize > 0, INVALID_VALUE);
    TRY(device_at(&params->poolProps.location, &device));
    REQUIRE(device, NOT_SUPPORTED);
    TRY(graph_memory_allocate(device, params->bytesize, &params->dptr, &work));
    return graph_add_for_caller(handle, graph, after, n_after, CU_GRAPH_NODE_TYPE_MEM_ALLOC, work);
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after,
                               size_t n_after, CUdeviceptr address)
{
    Work *work;

    ENTER();
    TRY(graph_memory_free(address, &work));
    return graph_add_for_caller(handle, graph, after, n_after, CU_GRAPH_NODE_TYPE_MEM_FREE, work);
}

static const Region *region_of_node(CUgraphNode handle, CUgraphNodeType type)
{
    const Node *node = handle_get(handle, KIND_GRAPH_NODE);
    const Allocation *allocation = node && node->type == type ? allocation_of(node->work) : NULL;

    return allocation ? &allocation->region : NULL;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode handle, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    ENTER();

    const Region *region = region_of_node(handle, CU_GRAPH_NODE_TYPE_MEM_ALLOC);

    REQUIRE(region && params, INVALID_VALUE);
    *params = (CUDA_MEM_ALLOC_NODE_PARAMS){
        .poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, region->device->ordinal},
        .bytesize = region->bytes,
        .dptr = region->address,
    };
    return CUDA_SUCCESS;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode handle, CUdeviceptr *address)
{
    ENTER();

    const Region *region = region_of_node(handle, CU_GRAPH_NODE_TYPE_MEM_FREE);

    REQUIRE(region && address, INVALID_VALUE);
    *address = region->address;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice ordinal)
{
    Device *device;

    ENTER();
    TRY(device_find(ordinal, &device));
    engine_progress();

    GraphHeap *heap = &heaps[ordinal];
    uint64_t needed = round_up(heap->allocated_bytes, POOL_GROWTH_BYTES);

    if (!heap->last_launch || heap->last_launch->state == OP_DONE) {
        device_refund(device, heap->reserved_bytes - needed);
        heap->reserved_bytes = needed;
    }
    return CUDA_SUCCESS;
}

/* Memory counts as used for as long as a graph has it mapped, which here is until the trim. */
CUresult cuDeviceGetGraphMemAttribute(CUdevice ordinal, CUgraphMem_attribute attribute, void *value)
{
    Device *device;

    ENTER();
    TRY(device_find(ordinal, &device));
    REQUIRE(value && attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, INVALID_VALUE);

    bool high = attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ||
                attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;

    *(cuuint64_t *)value =
        high ? heaps[ordinal].most_reserved_bytes : heaps[ordinal].reserved_bytes;
    return CUDA_SUCCESS;
}
