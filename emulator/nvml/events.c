/* The emulated NVML: Xid events. A set hears of those that come after it was registered. */
#include "nvml/nvml.h"

#include <stdlib.h>

#define POLL_NS (5 * NS_PER_MS)

struct nvmlEventSet_st {
    nvmlDevice_t devices[MAX_GPUS]; /* NULL where not registered */
    uint64_t n_heard[MAX_GPUS];
};

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    unsigned count = 0;
    nvmlReturn_t result = set ? nvmlDeviceGetCount_v2(&count) : NVML_ERROR_INVALID_ARGUMENT;

    if (result != NVML_SUCCESS)
        return result;
    *set = calloc(1, sizeof **set);
    return *set ? NVML_SUCCESS : NVML_ERROR_UNKNOWN;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    free(set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    CHECK_READING(device, set);
    if (types & ~nvmlEventTypeXidCriticalError)
        return NVML_ERROR_NOT_SUPPORTED;
    if (types) {
        set->devices[device->index] = device;
        set->n_heard[device->index] = nvml_condition(device)->n_xids;
    }
    return NVML_SUCCESS;
}

static bool take_event(nvmlEventSet_t set, nvmlEventData_t *event)
{
    for (unsigned i = 0; i < MAX_GPUS; i++) {
        const Condition *condition = set->devices[i] ? nvml_condition(set->devices[i]) : NULL;
        uint64_t n_xids = condition ? condition->n_xids : 0;

        if (!condition || set->n_heard[i] >= n_xids)
            continue;
        if (n_xids - set->n_heard[i] > XID_HISTORY)
            set->n_heard[i] = n_xids - XID_HISTORY;
        *event = (nvmlEventData_t){set->devices[i], nvmlEventTypeXidCriticalError,
                                   condition->xids[set->n_heard[i]++ % XID_HISTORY], NO_INSTANCE,
                                   NO_INSTANCE};
        return true;
    }
    return false;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms)
{
    int64_t deadline_ns = clock_now_ns() + timeout_ms * NS_PER_MS;

    if (!set || !event)
        return NVML_ERROR_INVALID_ARGUMENT;
    while (!take_event(set, event)) {
        if (clock_now_ns() >= deadline_ns)
            return NVML_ERROR_TIMEOUT;
        clock_sleep_ns(POLL_NS);
    }
    return NVML_SUCCESS;
}
