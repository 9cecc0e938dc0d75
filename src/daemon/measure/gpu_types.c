#include "daemon/measure/gpu_types.h"

#include <string.h>

int gpu_types_find(const GpuTypes *types, const char *name)
{
    for (unsigned kind = 0; kind < types->n; kind++) {
        if (g_strcmp0(types->names[kind], name) == 0)
            return (int)kind;
    }
    return -1;
}

static GpuTypes list_types(const Inventory *inventory)
{
    GpuTypes types = {0};

    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        if (gpu_types_find(&types, inventory->gpus[i].type) >= 0)
            continue;
        if (types.n == ALLOCATE_MAX_TYPES)
            return (GpuTypes){0};
        types.names[types.n++] = g_intern_string(inventory->gpus[i].type);
    }
    return types.n > 1 ? types : (GpuTypes){0};
}

bool gpu_types_update(GpuTypes *types, const Daemon *daemon)
{
    GpuTypes before = *types;

    *types = list_types(monitor_inventory(daemon->monitor));
    return memcmp(before.names, types->names, sizeof before.names) != 0;
}

int gpu_types_of_job(const GpuTypes *types, const Daemon *daemon, const Job *job)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    int gpu = job->n_grants > 0 ? inventory_find(inventory, job->grants[0].uuid) : -1;

    return gpu < 0 ? -1 : gpu_types_find(types, inventory->gpus[gpu].type);
}
