/* The GPU models that can be emulated, and the costs that they all share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define CONTEXT_BYTES (300 * MIB)
#define DRIVER_RESERVE_BYTES (256 * MIB)
#define IDLE_POWER_PERCENT 20

/* A checkpoint, and a restore: 1 s plus 3 GB/s. */
#define MOVE_FIXED_NS INT64_C(1000000000)
#define MOVE_BYTES_PER_NS 3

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

static inline bool model_has_multicast(const Model *model)
{
    return model->major >= 9;
}

typedef struct {
    const char *branch;
    const char *version;
    bool can_checkpoint;
    bool can_migrate;
} DriverRelease;

/* The first is the default. */
extern const DriverRelease driver_releases[];
extern const size_t n_driver_releases;
