/*
 * The emulated NVML: how the GPUs are connected. Each two share a PCI switch, and each four a CPU
 * socket. A GPU has the NVLinks that were injected, and without any it does not support them.
 */
#include "nvml/nvml.h"

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t first, nvmlDevice_t second,
                                                 nvmlGpuTopologyLevel_t *level)
{
    CHECK(first, level);
    CHECK(second, level);
    if (first->index / 2 == second->index / 2)
        *level = first == second ? NVML_TOPOLOGY_INTERNAL : NVML_TOPOLOGY_SINGLE;
    else
        *level = first->index / 4 == second->index / 4 ? NVML_TOPOLOGY_NODE : NVML_TOPOLOGY_SYSTEM;
    return NVML_SUCCESS;
}

/* Finds what is at the far end of a link: a GPU's index, or NVLINK_SWITCH. */
static nvmlReturn_t follow(nvmlDevice_t device, unsigned link, const void *out, unsigned *far_end)
{
    unsigned n_links = 0;

    CHECK(device, out);
    for (*far_end = 0; *far_end <= NVLINK_SWITCH; ++*far_end) {
        n_links += nvml_condition(device)->n_nvlinks[*far_end];
        if (link < n_links)
            return NVML_SUCCESS;
    }
    return n_links ? NVML_ERROR_INVALID_ARGUMENT : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state)
{
    unsigned far_end = 0;
    nvmlReturn_t result = follow(device, link, state, &far_end);

    if (result == NVML_SUCCESS)
        *state = NVML_FEATURE_ENABLED;
    return result;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t *type)
{
    unsigned far_end = 0;
    nvmlReturn_t result = follow(device, link, type, &far_end);

    if (result == NVML_SUCCESS)
        *type =
            far_end == NVLINK_SWITCH ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
    return result;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci)
{
    nvmlDevice_t peer = NULL;
    unsigned far_end = 0;
    nvmlReturn_t result = follow(device, link, pci, &far_end);

    if (result != NVML_SUCCESS)
        return result;
    if (nvmlDeviceGetHandleByIndex_v2(far_end, &peer) != NVML_SUCCESS)
        return NVML_ERROR_NOT_SUPPORTED;
    return nvmlDeviceGetPciInfo_v3(peer, pci);
}
