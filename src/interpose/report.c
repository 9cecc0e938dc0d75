/*
 * Wrappers that show the cap as the card's size, so that a program which sizes itself by the card
 * (JAX, vLLM, TensorFlow) sizes itself by its cap.
 */
#include <limits.h>

#include "interpose/budget.h"
#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/pools.h"

typedef struct {
    uint64_t total_bytes;
    uint64_t free_bytes;
} Card;

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool has_cap(int device)
{
    return device != NO_DEVICE && budget_cap(device) > 0;
}

/* Returns the card as the job should see it. It never promises more than the real one has free. */
static Card capped_card(int device, uint64_t really_free_bytes)
{
    uint64_t cap_bytes = budget_cap(device);

    if (job_slot()) {
        pools_settle();
        budget_measure_if_stale(device);
    }
    job_reap();

    uint64_t free_bytes = cap_bytes - smaller(budget_used(device), cap_bytes);

    return (Card){cap_bytes, smaller(free_bytes, really_free_bytes)};
}

#define DEFINE_REPORTS(get_info, total_mem, Size, max_size)                                        \
    CUresult get_info(__typeof__(Size) *free_bytes, __typeof__(Size) *total_bytes)                 \
    {                                                                                              \
        CUresult result = CUDA(get_info, free_bytes, total_bytes);                                 \
        int device = result == CUDA_SUCCESS ? device_current() : NO_DEVICE;                        \
                                                                                                   \
        if (has_cap(device)) {                                                                     \
            Card card = capped_card(device, free_bytes ? *free_bytes : 0);                         \
                                                                                                   \
            if (free_bytes)                                                                        \
                *free_bytes = card.free_bytes;                                                     \
            if (total_bytes)                                                                       \
                *total_bytes = smaller(card.total_bytes, max_size);                                \
        }                                                                                          \
        return result;                                                                             \
    }                                                                                              \
                                                                                                   \
    CUresult total_mem(__typeof__(Size) *total_bytes, CUdevice ordinal)                            \
    {                                                                                              \
        CUresult result = CUDA(total_mem, total_bytes, ordinal);                                   \
        int device = result == CUDA_SUCCESS ? device_of_ordinal(ordinal) : NO_DEVICE;              \
                                                                                                   \
        if (has_cap(device))                                                                       \
            *total_bytes = smaller(budget_cap(device), max_size);                                  \
        return result;                                                                             \
    }

DEFINE_REPORTS(cuMemGetInfo, cuDeviceTotalMem, unsigned, UINT_MAX)
DEFINE_REPORTS(cuMemGetInfo_v2, cuDeviceTotalMem_v2, size_t, SIZE_MAX)

static int device_of_nvml(nvmlDevice_t gpu)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];

    if (!job_page() || NVML(nvmlDeviceGetUUID, gpu, uuid, sizeof uuid) != NVML_SUCCESS)
        return NO_DEVICE;
    return device_of_uuid(uuid);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t gpu, nvmlMemory_t *memory)
{
    nvmlReturn_t result = NVML(nvmlDeviceGetMemoryInfo, gpu, memory);
    int device = result == NVML_SUCCESS ? device_of_nvml(gpu) : NO_DEVICE;

    if (has_cap(device)) {
        Card card = capped_card(device, memory->free);

        *memory = (nvmlMemory_t){
            .total = card.total_bytes,
            .free = card.free_bytes,
            .used = card.total_bytes - card.free_bytes,
        };
    }
    return result;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t gpu, nvmlMemory_v2_t *memory)
{
    nvmlReturn_t result = NVML(nvmlDeviceGetMemoryInfo_v2, gpu, memory);
    int device = result == NVML_SUCCESS ? device_of_nvml(gpu) : NO_DEVICE;

    if (has_cap(device)) {
        Card card = capped_card(device, memory->free);

        /* The driver's reserve lies outside every job's cap. */
        *memory = (nvmlMemory_v2_t){
            .version = memory->version,
            .total = card.total_bytes,
            .free = card.free_bytes,
            .used = card.total_bytes - card.free_bytes,
        };
    }
    return result;
}
