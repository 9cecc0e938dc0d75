/*
 * An NVML that offers as little as a real one might: old or unsupported readings, and GPUs in an
 * order that is not PCI's. The device with index 2 may not be opened, and the one with 3 is lost.
 */
#include <stdint.h>
#include <stdio.h>

#include "gpu/nvml_abi.h"

static unsigned index_of(nvmlDevice_t device)
{
    return (unsigned)(uintptr_t)device - 1;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 4;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)((uintptr_t)index + 1);
    return index == 2 ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
{
    snprintf(uuid, size, "GPU-00000000-0000-0000-0000-%012u", index_of(device));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    snprintf(name, size, "%s", index_of(device) == 1 ? "NVIDIA GB10" : "Tesla T4");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = 9 - index_of(device)};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    if (index_of(device) != 0)
        return index_of(device) == 1 ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_GPU_IS_LOST;
    *memory = (nvmlMemory_t){.total = 15ULL << 30, .free = 14ULL << 30, .used = 1ULL << 30};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    return NVML_ERROR_NOT_SUPPORTED;
}
