/* The GPU models that can be emulated, and the costs that they all share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define CONTEXT_BYTES (300 * MIB)
#define DRIVER_RESERVE_BYTES (256 * MIB)
#define IDLE_POWER_PERCENT 20

#define DRIVER_VERSION "595.45.04"
#define DRIVER_CUDA_VERSION 13020

typedef struct {
    const char *type;
    const char *name;
    uint64_t mem_bytes;
    int speed_percent; /* of a V100's */
    int major, minor;  /* compute capability */
    int n_multiprocessors;
    int clock_mhz;
    unsigned peak_watts;
    unsigned pci_device;
} Model;

extern const Model models[];
extern const size_t n_models;
