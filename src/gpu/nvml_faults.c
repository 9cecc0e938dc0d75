/* Xid errors. Those that a program's own bug can cause say nothing about the GPU. */
#include "gpu/nvml_private.h"

/* The rest wait for the next sample. */
#define MAX_EVENTS 256

static bool is_applications_fault(unsigned long long xid)
{
    switch (xid) {
    case 13:  /* an exception in a kernel */
    case 31:  /* a bad address */
    case 43:  /* the GPU stopped a faulty program */
    case 45:  /* cleaning up after a killed program */
    case 68:  /* an exception in the video decoder */
    case 109: /* a context switch timed out */
        return true;
    default:
        return false;
    }
}

static const char *meaning_of(unsigned long long xid)
{
    switch (xid) {
    case 48:
    case 94:
    case 95:
        return "an uncorrectable memory error";
    case 63:
    case 64:
        return "bad memory must be retired";
    case 74:
        return "an NVLink error";
    case 79:
        return "the GPU has fallen off the bus";
    case 119:
    case 120:
        return "its firmware has failed";
    default:
        return "see the kernel's log";
    }
}

void nvml_watch_faults(Nvml *nvml)
{
    if (CALL(nvml, nvmlEventSetCreate, &nvml->events) != NVML_SUCCESS)
        nvml->events = NULL;
    for (unsigned i = 0; nvml->events && i < nvml->devices->len; i++)
        CALL(nvml, nvmlDeviceRegisterEvents, nvml_device(nvml, i)->handle,
             nvmlEventTypeXidCriticalError, nvml->events);
}

void nvml_add_faults(const Nvml *nvml, json_t *gpus)
{
    nvmlEventData_t event;

    for (unsigned count = 0; nvml->events && count < MAX_EVENTS; count++) {
        if (CALL(nvml, nvmlEventSetWait_v2, nvml->events, &event, 0) != NVML_SUCCESS)
            return;
        if (event.eventType != nvmlEventTypeXidCriticalError ||
            is_applications_fault(event.eventData))
            continue;
        for (unsigned i = 0; i < nvml->devices->len; i++) {
            json_t *gpu = json_array_get(gpus, i);

            if (nvml_device(nvml, i)->handle == event.device && !json_has(gpu, "fault"))
                json_object_set_new(
                    gpu, "fault",
                    json_sprintf("Xid %llu, %s", event.eventData, meaning_of(event.eventData)));
        }
    }
}
