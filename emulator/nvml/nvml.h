/* What the files of the emulated NVML share. */
#pragma once

#include "gpu/nvml_abi.h"
#include "machine/machine.h"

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
