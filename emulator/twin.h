/*
 * Host twins: how a program gives the emulator something to run in place of a kernel's PTX.
 *
 * For a kernel NAME the emulator looks among the program's exported symbols for
 * fairslice_twin_NAME and fairslice_twin_NAME_ns. A kernel without a twin computes nothing.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct TwinLaunch TwinLaunch;

struct TwinLaunch {
    unsigned grid[3];
    unsigned block[3];
    /* A pointer to each parameter's value, as cuLaunchKernel takes them. */
    void *const *params;
    /*
     * Returns where the host can reach @bytes of device memory at @address. For a range that is
     * not allocated it returns NULL and faults the context; the twin must then return.
     */
    void *(*memory)(const TwinLaunch *launch, uint64_t address, size_t bytes);
};

/* Does the work of the whole grid. It runs in stream order, on any thread of the program. */
typedef void TwinKernel(const TwinLaunch *launch);

/* Returns how long the launch occupies an emulated V100. It must not touch device memory. */
typedef uint64_t TwinDuration(const TwinLaunch *launch);
