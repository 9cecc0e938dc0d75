/* Exchanging NVML's handles, and the wrappers that hand one out by something other than index. */
#include "interpose/nvml_view.h"

#include "interpose/devices.h"
#include "interpose/job.h"
#include "interpose/mask.h"

/* No function takes a handle later than this. */
#define N_HANDLE_ARGUMENTS 2

bool nvml_view_start(void)
{
    static _Atomic enum {
        UNTRIED,
        WORKING,
        BROKEN
    } state;

    /* NVML counts its users, so the program's own nvmlShutdown leaves it running. */
    if (state == UNTRIED)
        state = NVML(nvmlInit_v2) == NVML_SUCCESS ? WORKING : BROKEN;
    return state == WORKING;
}

int nvml_view_device(nvmlDevice_t card)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];

    if (!job_page() || NVML(nvmlDeviceGetUUID, card, uuid, sizeof uuid) != NVML_SUCCESS)
        return NO_DEVICE;
    return device_of_uuid(uuid);
}

bool nvml_view_card(int device, nvmlDevice_t *card)
{
    return nvml_view_start() &&
           NVML(nvmlDeviceGetHandleByUUID, job_page()->devices[device].uuid, card) == NVML_SUCCESS;
}

static nvmlDevice_t handle_at(unsigned index)
{
    nvmlDevice_t handle;

    return NVML(nvmlDeviceGetHandleByIndex_v2, index, &handle) == NVML_SUCCESS ? handle : NULL;
}

/*
 * Returns @value, or if that is the handle of an index which a move has touched, the handle of
 * @exchange(index). It is only compared, so it may be anything at all.
 */
static uint64_t exchanged(uint64_t value, unsigned (*exchange)(const Page *, unsigned))
{
    const Page *page = job_page();

    for (unsigned i = 0; page && value && i < page_n_devices(page); i++) {
        unsigned indices[] = {page->devices[i].index, page->devices[i].present_index};

        for (unsigned end = 0; end < 2 && indices[0] != indices[1]; end++)
            if ((uintptr_t)handle_at(indices[end]) == value)
                return (uintptr_t)handle_at(exchange(page, indices[end]));
    }
    return value;
}

void nvml_view_redirect(RouteArguments arguments)
{
    for (unsigned i = 0; i < N_HANDLE_ARGUMENTS; i++)
        arguments[i] = exchanged(arguments[i], mask_true_index);
}

static nvmlReturn_t handed_out(nvmlDevice_t *handle, nvmlReturn_t result)
{
    if (result == NVML_SUCCESS)
        *handle = (nvmlDevice_t)(uintptr_t)exchanged((uintptr_t)*handle, mask_shown_index);
    return result;
}

/* A program that kept its GPU's UUID means its GPU, wherever that is now. */
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *handle)
{
    const Page *page = job_page();
    int device = page && uuid ? mask_device_with_uuid(page, uuid, PAGE_UUID_SIZE) : NO_DEVICE;

    if (device != NO_DEVICE)
        uuid = page->devices[device].uuid;
    return handed_out(handle, NVML(nvmlDeviceGetHandleByUUID, uuid, handle));
}

#define DEFINE_GET_HANDLE(name, Key)                                                               \
    nvmlReturn_t name(const Key *key, nvmlDevice_t *handle)                                        \
    {                                                                                              \
        return handed_out(handle, NVML(name, key, handle));                                        \
    }

DEFINE_GET_HANDLE(nvmlDeviceGetHandleByUUIDV, nvmlUUID_t)
DEFINE_GET_HANDLE(nvmlDeviceGetHandleBySerial, char)
DEFINE_GET_HANDLE(nvmlDeviceGetHandleByPciBusId, char)
DEFINE_GET_HANDLE(nvmlDeviceGetHandleByPciBusId_v2, char)
