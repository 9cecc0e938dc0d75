/*
 * Wrappers for virtual memory management. Memory from cuMemCreate lives, and stays charged, until
 * its last handle is released and its last mapping is gone.
 */
#include "interpose/virtual_memory.h"

#include <pthread.h>
#include <stdlib.h>

#include "interpose/cap.h"
#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/sizes.h"
#include "interpose/table.h"

typedef struct {
    int device;
    uint64_t bytes;
    unsigned n_references;
} Memory;

/* A handle, or a mapping of `bytes` at an address. A handle that was retained has several. */
typedef struct {
    TableNode node;
    uint64_t bytes;
    Memory *memory;
} Reference;

typedef struct {
    uint64_t start;
    uint64_t bytes;
} Range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Table handles, mappings;

/* With the lock held. Without host memory the reference is lost, and NVML shows what it kept. */
static bool add_reference(Table *table, uint64_t key, uint64_t bytes, Memory *memory)
{
    Reference *reference = malloc(sizeof *reference);

    if (!reference)
        return false;
    *reference = (Reference){.node.key = key, .bytes = bytes, .memory = memory};
    memory->n_references++;
    table_put(table, &reference->node);
    return true;
}

/* With the lock held. */
static void drop_reference(Reference *reference)
{
    Memory *memory = reference->memory;

    if (--memory->n_references == 0) {
        budget_release(memory->device, MEMORY_DEVICE, memory->bytes);
        free(memory);
    }
    free(reference);
}

static bool add_memory(uint64_t handle, int device, uint64_t bytes)
{
    Memory *memory = malloc(sizeof *memory);

    if (!memory)
        return false;
    *memory = (Memory){.device = device, .bytes = bytes};
    pthread_mutex_lock(&lock);
    bool is_added = add_reference(&handles, handle, 0, memory);
    pthread_mutex_unlock(&lock);
    if (!is_added)
        free(memory);
    return is_added;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    int device = properties ? device_of_location(&properties->location) : NO_DEVICE;

    if (device == NO_DEVICE)
        return CUDA(cuMemCreate, handle, size, properties, flags);

    uint64_t bytes = size_of_allocation(size);
    CUresult result = cap_charge(device, MEMORY_DEVICE, bytes);

    if (result != CUDA_SUCCESS)
        return result;
    result = CUDA(cuMemCreate, handle, size, properties, flags);
    if (result == CUDA_SUCCESS && add_memory(*handle, device, bytes))
        budget_note_peak(device);
    else
        budget_release(device, MEMORY_DEVICE, bytes);
    return result;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    if (!job_slot())
        return CUDA(cuMemRelease, handle);

    /* Taken first: once it is released, the driver may give the same handle to another thread. */
    pthread_mutex_lock(&lock);
    Reference *reference = table_take(&handles, handle);
    pthread_mutex_unlock(&lock);

    CUresult result = CUDA(cuMemRelease, handle);

    pthread_mutex_lock(&lock);
    if (reference && result == CUDA_SUCCESS)
        drop_reference(reference);
    else if (reference)
        table_put(&handles, &reference->node);
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    CUresult result = CUDA(cuMemMap, address, size, offset, handle, flags);

    if (result == CUDA_SUCCESS && job_slot()) {
        pthread_mutex_lock(&lock);
        const Reference *reference = table_find(&handles, handle);

        if (reference)
            add_reference(&mappings, address, size, reference->memory);
        pthread_mutex_unlock(&lock);
    }
    return result;
}

static bool overlaps(const TableNode *node, const void *data)
{
    const Range *range = data;

    return node->key < range->start + range->bytes &&
           range->start < node->key + ((const Reference *)node)->bytes;
}

int virtual_memory_device(CUdeviceptr address)
{
    pthread_mutex_lock(&lock);
    const Reference *mapping = table_find(&mappings, address);
    int device = mapping ? mapping->memory->device : NO_DEVICE;
    pthread_mutex_unlock(&lock);
    return device;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    CUresult result = CUDA(cuMemUnmap, address, size);

    if (result == CUDA_SUCCESS && job_slot()) {
        pthread_mutex_lock(&lock);
        TableNode *taken = table_take_if(&mappings, overlaps, &(Range){address, size});

        for (TableNode *next; taken; taken = next) {
            next = taken->next;
            drop_reference((Reference *)taken);
        }
        pthread_mutex_unlock(&lock);
    }
    return result;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    CUresult result = CUDA(cuMemRetainAllocationHandle, handle, address);

    if (result == CUDA_SUCCESS && job_slot()) {
        pthread_mutex_lock(&lock);
        const Reference *mapping =
            table_find_if(&mappings, overlaps, &(Range){(uintptr_t)address, 1});

        if (mapping)
            add_reference(&handles, *handle, 0, mapping->memory);
        pthread_mutex_unlock(&lock);
    }
    return result;
}
