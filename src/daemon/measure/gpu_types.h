/* The machine's types of GPU, numbered as PlacementGpu.kind is. */
#pragma once

#include "allocate/allocate.h"
#include "daemon/daemon.h"

/* It starts as zeros, and owns nothing. */
typedef struct {
    unsigned n; /* 0 unless there are several, and at most ALLOCATE_MAX_TYPES */
    const char *names[ALLOCATE_MAX_TYPES]; /* interned */
} GpuTypes;

/* Reads the monitor's inventory, and returns whether the types have changed. */
bool gpu_types_update(GpuTypes *types, const Daemon *daemon);

/* Returns the number of the type called @name, or -1. */
int gpu_types_find(const GpuTypes *types, const char *name);

/* Returns the number of the type that @job was given, or -1. */
int gpu_types_of_job(const GpuTypes *types, const Daemon *daemon, const Job *job);
