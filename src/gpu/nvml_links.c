/* How well the GPUs are connected. Most cards support only some of these questions, or none. */
#include "gpu/inventory.h"
#include "gpu/nvml_private.h"

/* More than any card has. A link that is not there is an invalid argument. */
#define MAX_NVLINKS 64

typedef struct {
    unsigned to_gpu[INVENTORY_MAX_GPUS];
    unsigned to_switches;
} Nvlinks;

static unsigned count_devices(const Nvml *nvml)
{
    return MIN(nvml->devices->len, INVENTORY_MAX_GPUS);
}

static void count_nvlinks(const Nvml *nvml, nvmlDevice_t handle, Nvlinks *nvlinks)
{
    for (unsigned link = 0; link < MAX_NVLINKS; link++) {
        nvmlEnableState_t state = NVML_FEATURE_DISABLED;
        nvmlIntNvLinkDeviceType_t type = NVML_NVLINK_DEVICE_TYPE_GPU;
        nvmlPciInfo_t remote;

        if (CALL(nvml, nvmlDeviceGetNvLinkState, handle, link, &state) != NVML_SUCCESS ||
            state != NVML_FEATURE_ENABLED)
            continue;
        CALL(nvml, nvmlDeviceGetNvLinkRemoteDeviceType, handle, link, &type);
        nvlinks->to_switches += type == NVML_NVLINK_DEVICE_TYPE_SWITCH;
        if (CALL(nvml, nvmlDeviceGetNvLinkRemotePciInfo_v2, handle, link, &remote) != NVML_SUCCESS)
            continue;
        for (unsigned i = 0; i < count_devices(nvml); i++)
            nvlinks->to_gpu[i] += nvml_device(nvml, i)->pci_order == nvml_pci_order(&remote);
    }
}

/* NVML's levels run from 0, on one board, to 50, across CPU sockets, in tens. */
static unsigned score_pci(const Nvml *nvml, unsigned a, unsigned b)
{
    nvmlGpuTopologyLevel_t level = NVML_TOPOLOGY_SYSTEM;

    if (CALL(nvml, nvmlDeviceGetTopologyCommonAncestor, nvml_device(nvml, a)->handle,
             nvml_device(nvml, b)->handle, &level) != NVML_SUCCESS)
        return 0;
    return 1 + (NVML_TOPOLOGY_SYSTEM - MIN(level, NVML_TOPOLOGY_SYSTEM)) / NVML_TOPOLOGY_SINGLE;
}

json_t *nvml_score_links(const Nvml *nvml)
{
    g_autofree Nvlinks *nvlinks = g_new0(Nvlinks, INVENTORY_MAX_GPUS);
    json_t *rows = json_array();

    for (unsigned a = 0; a < count_devices(nvml); a++)
        count_nvlinks(nvml, nvml_device(nvml, a)->handle, &nvlinks[a]);
    for (unsigned a = 0; a < count_devices(nvml); a++) {
        json_t *row = json_array();

        for (unsigned b = 0; b < count_devices(nvml); b++) {
            unsigned n_links = MIN(nvlinks[a].to_gpu[b], nvlinks[b].to_gpu[a]) +
                               MIN(nvlinks[a].to_switches, nvlinks[b].to_switches);
            unsigned score =
                a == b ? 0
                       : score_pci(nvml, MIN(a, b), MAX(a, b)) + n_links * INVENTORY_NVLINK_SCORE;

            json_array_append_new(row, json_integer(score));
        }
        json_array_append_new(rows, row);
    }
    return rows;
}
