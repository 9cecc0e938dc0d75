/*
 * Reads the GPUs through NVML. Any one reading may be unsupported, and an old driver may lack its
 * function; both leave that reading out. Other failures mark the GPU as having a problem.
 */
#include "gpu/nvml.h"

#include <link.h>
#include <sys/sysinfo.h>

#include "gpu/inventory.h"
#include "gpu/nvml_private.h"
#include "util/error.h"

#define LIBRARY "libnvidia-ml.so.1"

static bool is_unsupported(nvmlReturn_t result)
{
    return result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_FUNCTION_NOT_FOUND ||
           result == NVML_ERROR_ARGUMENT_VERSION_MISMATCH || result == NVML_ERROR_NO_PERMISSION;
}

static const char *describe(const Nvml *nvml, nvmlReturn_t result)
{
    __typeof__(&nvmlErrorString) error_string = dlsym(nvml->library, "nvmlErrorString");

    switch (result) {
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "its kernel module is not loaded";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "its libraries and kernel module differ in version, which a reboot mends";
    case NVML_ERROR_GPU_IS_LOST:
        return "the GPU has fallen off the bus";
    default:
        return error_string ? error_string(result) : "an unknown error";
    }
}

static int compare_devices(const void *a, const void *b)
{
    uint64_t first = ((const Device *)a)->pci_order, second = ((const Device *)b)->pci_order;

    return (first > second) - (first < second);
}

static nvmlReturn_t open_device(const Nvml *nvml, Device *device)
{
    nvmlReturn_t result = CALL(nvml, nvmlDeviceGetHandleByIndex_v2, device->index, &device->handle);

    if (result != NVML_SUCCESS)
        return result;
    return CALL(nvml, nvmlDeviceGetUUID, device->handle, device->uuid, sizeof device->uuid);
}

static void add_device(Nvml *nvml, unsigned index)
{
    unsigned n_before = nvml->devices->len;
    Device device = {.index = index, .name = "GPU"};
    char name[sizeof device.name] = "";
    nvmlPciInfo_t pci;

    /* The count includes GPUs that we may not open. CUDA does not number those either. */
    device.failure = open_device(nvml, &device);
    if (device.failure == NVML_ERROR_NO_PERMISSION)
        return;

    /* A broken one keeps its place, or those after it would change their indices under jobs. */
    device.pci_order = n_before > 0 ? nvml_device(nvml, n_before - 1)->pci_order + 1 : 0;
    if (device.failure != NVML_SUCCESS) {
        device.handle = NULL;
        g_snprintf(device.uuid, sizeof device.uuid, INVENTORY_UNKNOWN_UUID "%u", index);
    } else if (CALL(nvml, nvmlDeviceGetPciInfo_v3, device.handle, &pci) == NVML_SUCCESS) {
        device.pci_order = nvml_pci_order(&pci);
    }
    if (device.handle &&
        CALL(nvml, nvmlDeviceGetName, device.handle, name, sizeof name) == NVML_SUCCESS &&
        g_utf8_validate(name, -1, NULL))
        g_strlcpy(device.name, name, sizeof device.name);
    g_array_append_val(nvml->devices, device);
}

/* Returns the file that the library's path leads to now: all zeros if there is none. */
static struct stat library_file(const Nvml *nvml)
{
    struct link_map *map = NULL;
    struct stat file;

    if (dlinfo(nvml->library, RTLD_DI_LINKMAP, (void *)&map) != 0 || stat(map->l_name, &file) != 0)
        return (struct stat){0};
    return file;
}

bool nvml_is_outdated(const Nvml *nvml)
{
    struct stat file = library_file(nvml);

    for (unsigned i = 0; i < nvml->devices->len; i++) {
        Device again = *nvml_device(nvml, i);

        if (again.failure != NVML_SUCCESS && open_device(nvml, &again) == NVML_SUCCESS)
            return true;
    }
    return file.st_dev != nvml->file.st_dev || file.st_ino != nvml->file.st_ino;
}

Nvml *nvml_open(GError **error)
{
    g_autoptr(Nvml) nvml = g_new0(Nvml, 1);
    unsigned count = 0;

    nvml->devices = g_array_new(FALSE, FALSE, sizeof(Device));
    nvml->library = dlopen(LIBRARY, RTLD_NOW);
    if (!nvml->library) {
        error_set(error, ERROR_UNAVAILABLE, "no NVIDIA driver was found (%s)", dlerror());
        return NULL;
    }
    nvml->file = library_file(nvml);

    nvmlReturn_t result = CALL(nvml, nvmlInit_v2, );
    nvml->is_started = result == NVML_SUCCESS;
    if (nvml->is_started)
        result = CALL(nvml, nvmlDeviceGetCount_v2, &count);
    if (result != NVML_SUCCESS) {
        error_set(error, ERROR_UNAVAILABLE, "the NVIDIA driver does not start: %s",
                  describe(nvml, result));
        return NULL;
    }
    for (unsigned i = 0; i < count; i++)
        add_device(nvml, i);
    if (nvml->devices->len == 0) {
        error_set(error, ERROR_UNAVAILABLE, "the NVIDIA driver shows no GPU that may be used");
        return NULL;
    }
    g_array_sort(nvml->devices, compare_devices);
    nvml->links = nvml_score_links(nvml);
    nvml_watch_faults(nvml);
    return g_steal_pointer(&nvml);
}

/* The library stays loaded: it may have threads of its own. */
void nvml_free(Nvml *nvml)
{
    if (nvml->events)
        CALL(nvml, nvmlEventSetFree, nvml->events);
    if (nvml->is_started)
        CALL(nvml, nvmlShutdown, );
    json_decref(nvml->links);
    g_array_unref(nvml->devices);
    g_free(nvml);
}

static nvmlReturn_t read_memory(const Nvml *nvml, nvmlDevice_t handle, nvmlMemory_v2_t *memory)
{
    nvmlMemory_t old = {0};
    struct sysinfo host;

    *memory = (nvmlMemory_v2_t){.version = nvmlMemory_v2};
    nvmlReturn_t result = CALL(nvml, nvmlDeviceGetMemoryInfo_v2, handle, memory);
    if (!is_unsupported(result))
        return result;

    result = CALL(nvml, nvmlDeviceGetMemoryInfo, handle, &old);
    /* A GPU that has no memory of its own (GB10) uses the host's. */
    if (result == NVML_ERROR_NOT_SUPPORTED && sysinfo(&host) == 0) {
        old.total = old.free = (uint64_t)host.totalram * host.mem_unit;
        result = NVML_SUCCESS;
    }
    *memory = (nvmlMemory_v2_t){.total = old.total, .free = old.free};
    return result;
}

/* Drivers differ on whether "used" includes the reserve; they agree on "free". */
static uint64_t used_bytes(const nvmlMemory_v2_t *memory)
{
    return memory->total - MIN(memory->total, memory->free + memory->reserved);
}

static bool is_listed(const json_t *processes, unsigned pid)
{
    for (size_t i = 0; i < json_array_size(processes); i++) {
        if (json_get_int(json_array_get(processes, i), "pid") == pid)
            return true;
    }
    return false;
}

static void list_processes(const Nvml *nvml, nvmlDevice_t handle, bool compute, json_t *processes)
{
    g_autofree nvmlProcessInfo_t *infos = NULL;
    nvmlReturn_t result = NVML_ERROR_INSUFFICIENT_SIZE;
    unsigned count = 0;

    for (int attempt = 0; attempt < 4 && result == NVML_ERROR_INSUFFICIENT_SIZE; attempt++) {
        count = 2 * count + 64;
        infos = g_renew(nvmlProcessInfo_t, infos, count);
        if (compute)
            result = CALL(nvml, nvmlDeviceGetComputeRunningProcesses_v2, handle, &count, infos);
        else
            result = CALL(nvml, nvmlDeviceGetGraphicsRunningProcesses_v2, handle, &count, infos);
    }
    for (unsigned i = 0; result == NVML_SUCCESS && i < count; i++) {
        uint64_t bytes = infos[i].usedGpuMemory;

        /* A process that computes and draws is in both lists, each time with all its memory. */
        if (!compute && is_listed(processes, infos[i].pid))
            continue;
        if (bytes == (uint64_t)NVML_VALUE_NOT_AVAILABLE)
            bytes = 0;
        json_array_append_new(processes,
                              json_pack("{s:I, s:o, s:b}", "pid", (json_int_t)infos[i].pid,
                                        "mem_bytes", json_from_size(bytes), "compute", compute));
    }
}

static void add_modes(const Nvml *nvml, nvmlDevice_t handle, json_t *gpu)
{
    nvmlComputeMode_t mode = NVML_COMPUTEMODE_DEFAULT;
    unsigned mig = NVML_DEVICE_MIG_DISABLE, pending_mig = 0;

    CALL(nvml, nvmlDeviceGetComputeMode, handle, &mode);
    CALL(nvml, nvmlDeviceGetMigMode, handle, &mig, &pending_mig);
    json_object_set_new(gpu, "unshareable", json_boolean(mode != NVML_COMPUTEMODE_DEFAULT));
    if (mode == NVML_COMPUTEMODE_PROHIBITED)
        json_object_set_new(gpu, "problem", json_string("its compute mode is Prohibited"));
    if (mig == NVML_DEVICE_MIG_ENABLE)
        json_object_set_new(gpu, "problem", json_string("it is divided by MIG"));
}

static void add_power(const Nvml *nvml, nvmlDevice_t handle, json_t *gpu)
{
    unsigned long long millijoules = 0;
    unsigned milliwatts = 0;

    if (CALL(nvml, nvmlDeviceGetPowerUsage, handle, &milliwatts) == NVML_SUCCESS)
        json_object_set_new(gpu, "power_w", json_real(milliwatts / 1000.0));
    if (CALL(nvml, nvmlDeviceGetTotalEnergyConsumption, handle, &millijoules) == NVML_SUCCESS)
        json_object_set_new(gpu, "energy_j", json_real((double)millijoules / 1000));
}

static void add_failure(const Nvml *nvml, json_t *gpu, nvmlReturn_t failure)
{
    json_object_set_new(gpu, "problem", json_string(describe(nvml, failure)));
    if (failure == NVML_ERROR_GPU_IS_LOST)
        json_object_set_new(gpu, "fault", json_string(describe(nvml, failure)));
}

static json_t *sample_device(const Nvml *nvml, const Device *device)
{
    json_t *processes = json_array();
    json_t *gpu = json_pack("{s:s, s:s, s:o}", "uuid", device->uuid, "name", device->name,
                            "processes", processes);
    nvmlMemory_v2_t before = {0}, after = {0};
    nvmlUtilization_t busy;

    if (device->failure != NVML_SUCCESS) {
        add_failure(nvml, gpu, device->failure);
        return gpu;
    }

    /*
     * Memory is read on both sides of the list, and the lower figure counts. Otherwise what a job
     * allocates or frees meanwhile would seem to be a stranger's.
     */
    nvmlReturn_t result = read_memory(nvml, device->handle, &before);
    list_processes(nvml, device->handle, true, processes);
    list_processes(nvml, device->handle, false, processes);
    if (result == NVML_SUCCESS)
        result = read_memory(nvml, device->handle, &after);
    if (result != NVML_SUCCESS) {
        add_failure(nvml, gpu, result);
        return gpu;
    }
    json_object_set_new(gpu, "total_bytes", json_from_size(after.total));
    json_object_set_new(gpu, "driver_bytes", json_from_size(after.reserved));
    json_object_set_new(gpu, "used_bytes",
                        json_from_size(MIN(used_bytes(&before), used_bytes(&after))));
    if (CALL(nvml, nvmlDeviceGetUtilizationRates, device->handle, &busy) == NVML_SUCCESS)
        json_object_set_new(gpu, "utilisation", json_real(busy.gpu / 100.0));
    add_power(nvml, device->handle, gpu);
    add_modes(nvml, device->handle, gpu);
    return gpu;
}

json_t *nvml_sample(const Nvml *nvml)
{
    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE] = "";
    json_t *gpus = json_array();

    for (unsigned i = 0; i < nvml->devices->len; i++) {
        json_t *gpu = sample_device(nvml, nvml_device(nvml, i));

        json_object_set(gpu, "links", json_array_get(nvml->links, i));
        json_array_append_new(gpus, gpu);
    }
    nvml_add_faults(nvml, gpus);
    CALL(nvml, nvmlSystemGetDriverVersion, version, sizeof version);
    return json_pack("{s:o, s:s}", "gpus", gpus, "driver_version", version);
}
