/*
 * Wrappers that say which GPUs there are. They leave out the ones that only the driver was shown,
 * and correct PCI addresses, which the driver does not bring up to date after a move.
 */
#include <stdio.h>

#include "interpose/devices.h"
#include "interpose/job.h"
#include "interpose/nvml_view.h"

CUresult cuDeviceGetCount(int *n_ordinals)
{
    CUresult result = CUDA(cuDeviceGetCount, n_ordinals);

    if (result == CUDA_SUCCESS)
        *n_ordinals = ordinals_count();
    return result;
}

static bool has_moved(int device)
{
    return device != NO_DEVICE && job_page()->devices[device].former_uuids[0][0];
}

static bool find_present_address(CUdevice ordinal, nvmlPciInfo_t *address)
{
    int device = device_of_ordinal(ordinal);
    nvmlDevice_t card;

    return has_moved(device) && nvml_view_card(device, &card) &&
           NVML(nvmlDeviceGetPciInfo_v3, card, address) == NVML_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice ordinal)
{
    CUresult result = CUDA(cuDeviceGetPCIBusId, text, size, ordinal);
    nvmlPciInfo_t address;

    if (result == CUDA_SUCCESS && size > 0 && find_present_address(ordinal, &address))
        snprintf(text, (size_t)size, "%04X:%02X:%02X.0", address.domain, address.bus,
                 address.device);
    return result;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal)
{
    CUresult result = CUDA(cuDeviceGetAttribute, value, attribute, ordinal);
    nvmlPciInfo_t address;
    const unsigned *part = attribute == CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID   ? &address.domain
                           : attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID    ? &address.bus
                           : attribute == CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID ? &address.device
                                                                            : NULL;

    if (result == CUDA_SUCCESS && part && find_present_address(ordinal, &address))
        *value = (int)*part;
    return result;
}

/* Returns the ordinal of the job's GPU that a move has brought to the address @text, or -1. */
static CUdevice moved_ordinal_at(const char *text)
{
    nvmlDevice_t card;

    if (!job_slot() || !nvml_view_start() ||
        NVML(nvmlDeviceGetHandleByPciBusId_v2, text, &card) != NVML_SUCCESS)
        return -1;

    int device = nvml_view_device(card);

    return has_moved(device) ? device_ordinal(device) : -1;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *ordinal, const char *text)
{
    CUdevice found = ordinal && text ? moved_ordinal_at(text) : -1;
    CUresult result =
        found >= 0 ? CUDA_SUCCESS : CUDA(cuDeviceGetByPCIBusId, ordinal ? &found : NULL, text);

    if (result != CUDA_SUCCESS || !ordinal)
        return result;
    if (ordinal_is_hidden(found))
        return CUDA_ERROR_INVALID_DEVICE;
    *ordinal = found;
    return result;
}
