/* Which of the machine's GPUs the process sees, in what order, and what they say of themselves. */
#include "cuda/driver.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine/account.h"

static Machine machine;
static Device devices[MAX_GPUS];
static int n_devices;
static Account *accounts[MAX_GPUS]; /* by GPU, so that they outlast moves */

/* Lists the GPUs in the order that the indices of CUDA_VISIBLE_DEVICES refer to. */
static void order_gpus(unsigned order[MAX_GPUS])
{
    const char *rule = getenv("CUDA_DEVICE_ORDER");
    bool fastest_first = !rule || strcmp(rule, "PCI_BUS_ID") != 0;

    for (unsigned gpu = 0; gpu < machine.header.n_gpus; gpu++) {
        int speed = machine_model(&machine, gpu)->speed_percent;
        unsigned i = gpu;

        while (fastest_first && i > 0 &&
               machine_model(&machine, order[i - 1])->speed_percent < speed) {
            order[i] = order[i - 1];
            i--;
        }
        order[i] = gpu;
    }
}

/* Returns the GPU that an index or a unique prefix of a UUID names, or -1. */
static int parse_entry(const char *entry, size_t length, const unsigned order[MAX_GPUS])
{
    int found = -1;

    if (strncmp(entry, "GPU-", 4) != 0) {
        char *end;
        long index = strtol(entry, &end, 10);

        return end != entry && index >= 0 && index < machine.header.n_gpus ? (int)order[index] : -1;
    }
    for (unsigned gpu = 0; gpu < machine.header.n_gpus; gpu++) {
        char uuid[UUID_TEXT_SIZE];

        machine_format_uuid(&machine, gpu, uuid);
        if (strncmp(uuid, entry, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = (int)gpu;
    }
    return found;
}

static bool add_device(unsigned gpu)
{
    for (int i = 0; i < n_devices; i++) {
        if (devices[i].gpu == gpu)
            return false;
    }
    devices[n_devices] =
        (Device){n_devices, gpu, machine_pci_bus(gpu), machine_model(&machine, gpu), NULL};
    n_devices++;
    return true;
}

bool devices_init(void)
{
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    unsigned order[MAX_GPUS] = {0};

    if (!machine_open(&machine) || !machine_join(&machine))
        return false;
    order_gpus(order);
    for (unsigned i = 0; !entry && i < machine.header.n_gpus; i++)
        add_device(order[i]);
    while (entry) {
        size_t length = strcspn(entry, ",");
        int gpu = parse_entry(entry, length, order);

        /* A wrong entry ends the list; a repeated one spoils all of it. */
        if (gpu < 0)
            break;
        if (!add_device(gpu))
            return false;
        entry = entry[length] ? entry + length + 1 : NULL;
    }
    return n_devices > 0;
}

const Machine *devices_machine(void)
{
    return &machine;
}

int devices_count(void)
{
    return n_devices;
}

Device *device_of(CUdevice ordinal)
{
    return &devices[ordinal];
}

void device_move(Device *device, unsigned gpu)
{
    device->gpu = gpu;
    device->account = accounts[gpu];
}

CUresult device_find(CUdevice ordinal, Device **device)
{
    REQUIRE(ordinal >= 0 && ordinal < n_devices, INVALID_DEVICE);
    *device = &devices[ordinal];
    return CUDA_SUCCESS;
}

CUresult device_at(const CUmemLocation *location, Device **device)
{
    switch (location->type) {
    case CU_MEM_LOCATION_TYPE_DEVICE:
        return device_find(location->id, device);
    case CU_MEM_LOCATION_TYPE_HOST:
    case CU_MEM_LOCATION_TYPE_HOST_NUMA:
    case CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT:
        *device = NULL;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult device_charge(Device *device, uint64_t bytes)
{
    if (!device || bytes == 0)
        return CUDA_SUCCESS;
    if (!device->account)
        device->account = accounts[device->gpu] = account_open(&machine, device->gpu);
    REQUIRE(device->account && account_charge(&machine, device->gpu, device->account, bytes),
            OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

void device_refund(Device *device, uint64_t bytes)
{
    if (device && bytes > 0)
        device->account->bytes -= bytes;
}

/* Only its GPU changes after cuInit, so the rest of a device can be read without the lock. */
static CUresult look_up(CUdevice ordinal, const void *out, Device **device)
{
    ENTER();
    REQUIRE(out, INVALID_VALUE);
    return device_find(ordinal, device);
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    REQUIRE(count, INVALID_VALUE);
    *count = n_devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *out, int ordinal)
{
    Device *device;

    TRY(look_up(ordinal, out, &device));
    *out = device->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice ordinal)
{
    Device *device;

    TRY(look_up(ordinal, name, &device));
    REQUIRE(size > 0, INVALID_VALUE);
    snprintf(name, size, "%s", device->model->name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice ordinal)
{
    Device *device;

    TRY(look_up(ordinal, id, &device));
    REQUIRE(size > 0, INVALID_VALUE);
    snprintf(id, size, "0000:%02X:00.0", device->pci_bus);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *ordinal, const char *id)
{
    ENTER();
    REQUIRE(ordinal && id, INVALID_VALUE);

    char *end;
    unsigned long bus = strtoul(machine_pci_skip_domain(id), &end, 16);

    REQUIRE(*end == ':', INVALID_VALUE);
    for (int i = 0; i < n_devices; i++) {
        if (devices[i].pci_bus == bus && strtoul(end + 1, NULL, 16) == 0) {
            *ordinal = i;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice ordinal)
{
    Device *device;

    ENTER();
    REQUIRE(uuid, INVALID_VALUE);
    TRY(device_find(ordinal, &device));
    memcpy(uuid->bytes, machine.header.gpus[device->gpu].uuid, sizeof uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice ordinal)
{
    return cuDeviceGetUuid_v2(uuid, ordinal);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice ordinal)
{
    Device *device;

    TRY(look_up(ordinal, bytes, &device));
    *bytes = device->model->mem_bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(unsigned *bytes, CUdevice ordinal)
{
    Device *device;

    TRY(look_up(ordinal, bytes, &device));
    *bytes = UINT_MAX; /* every model has more */
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice ordinal, CUdevice peer_ordinal)
{
    Device *device, *peer;

    TRY(look_up(ordinal, can, &device));
    TRY(look_up(peer_ordinal, can, &peer));
    *can = device != peer && device->model == peer->model;
    return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice ordinal)
{
    TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal));
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal);
}

/* Whatever is not listed reads as 0, which for a feature means that it is absent. */
static int attribute_of(const Device *device, CUdevice_attribute attribute)
{
    const int values[] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = device->model->major,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = device->model->minor,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = device->model->n_multiprocessors,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = device->model->clock_mhz * 1000,
        [CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = (int)device->pci_bus,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 * KIB,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT_MAX,
        [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = 64 * KIB,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT] = 512,
        [CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT] = 32,
        [CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT] = 2,
        [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
        [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = 1,
        [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED] = model_has_multicast(device->model),
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    };

    return attribute < sizeof values / sizeof values[0] ? values[attribute] : 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal)
{
    Device *device;

    TRY(look_up(ordinal, value, &device));
    REQUIRE((int)attribute > 0, INVALID_VALUE);
    *value = attribute_of(device, attribute);
    return CUDA_SUCCESS;
}
