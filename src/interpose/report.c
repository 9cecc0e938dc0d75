/*
 * Wrappers that show the cap as the card's size, so that a program which sizes itself by the card
 * (JAX, vLLM, TensorFlow) sizes itself by its cap. An elastic cap shows as the most that it may be
 * raised to, all of it free but for what the job holds: the size never changes under the program.
 */
#include <limits.h>

#include "interpose/budget.h"
#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/hold.h"
#include "interpose/job.h"
#include "interpose/nvml_view.h"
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
    return device != NO_DEVICE && budget_most(device) > 0;
}

/* Returns the card as the job should see it. A fixed cap promises no more than is really free. */
static Card capped_card(int device, uint64_t really_free_bytes)
{
    uint64_t cap_bytes = budget_most(device);

    /* NVML answers while the job is held, and the driver would not. */
    if (job_slot() && !hold_is_set()) {
        pools_settle();
        budget_measure_if_stale(device);
    }
    job_reap();

    uint64_t free_bytes = cap_bytes - smaller(budget_used(device), cap_bytes);

    /* Neighbours make way for an elastic cap, and a job that is held may be on no card at all. */
    if (job_page()->devices[device].max_cap_bytes == 0 && !hold_is_set())
        free_bytes = smaller(free_bytes, really_free_bytes);
    return (Card){cap_bytes, free_bytes};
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
            *total_bytes = smaller(budget_most(device), max_size);                                 \
        return result;                                                                             \
    }

DEFINE_REPORTS(cuMemGetInfo, cuDeviceTotalMem, unsigned, UINT_MAX)
DEFINE_REPORTS(cuMemGetInfo_v2, cuDeviceTotalMem_v2, size_t, SIZE_MAX)

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t gpu, nvmlMemory_t *memory)
{
    nvmlReturn_t result = NVML(nvmlDeviceGetMemoryInfo, gpu, memory);
    int device = result == NVML_SUCCESS ? nvml_view_device(gpu) : NO_DEVICE;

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
    int device = result == NVML_SUCCESS ? nvml_view_device(gpu) : NO_DEVICE;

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
