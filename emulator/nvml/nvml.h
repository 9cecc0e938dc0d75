/* What the files of the emulated NVML share. */
#pragma once

#include "gpu/nvml_abi.h"
#include "machine/machine.h"

#define NO_INSTANCE 0xffffffffU

struct nvmlDevice_st {
    const Machine *machine;
    const Model *model;
    unsigned index;
};

/* Checks that NVML is initialised, that @device is one of its handles and that @out is set. */
nvmlReturn_t nvml_check(nvmlDevice_t device, const void *out);

#define CHECK(device, out)                                                                         \
    do {                                                                                           \
        nvmlReturn_t checked = nvml_check(device, out);                                            \
        if (checked != NVML_SUCCESS)                                                               \
            return checked;                                                                        \
    } while (0)

static inline const Condition *nvml_condition(nvmlDevice_t device)
{
    return &device->machine->file->gpus[device->index].condition;
}

/* For calls that ask the GPU itself: they hang while the driver does, and fail if it is lost. */
#define CHECK_READING(device, out)                                                                 \
    do {                                                                                           \
        CHECK(device, out);                                                                        \
        while ((device)->machine->file->nvml_hangs)                                                \
            clock_sleep_ns(10 * NS_PER_MS);                                                        \
        if (nvml_condition(device)->is_lost)                                                       \
            return NVML_ERROR_GPU_IS_LOST;                                                         \
    } while (0)
