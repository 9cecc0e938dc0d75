/* What similar jobs have shown of their speeds on each type of GPU, kept from daemon to daemon. */
#pragma once

#include "daemon/measure/gpu_types.h"

typedef struct SpeedMemory SpeedMemory;

/* @types must outlive it. Free it after the queue. */
SpeedMemory *speed_memory_new(Daemon *daemon, const GpuTypes *types, GError **error);
void speed_memory_free(SpeedMemory *memory);

/* Reads the store afresh. Call it whenever the types have changed. */
void speed_memory_load(SpeedMemory *memory);

/* Returns what one user's similar jobs have in common; see likeness.h. The caller frees it. */
char *speed_memory_key(const Job *job);

/* Takes note of one job's speeds on several types. */
void speed_memory_note(SpeedMemory *memory, const char *key, const double *speeds);

/* Takes note of the launches a second of a job that cannot leave @kind, to set beside its like. */
void speed_memory_pool(SpeedMemory *memory, const char *key, unsigned kind, double rate);

/* As speeds_complete(). What was pooled is less exact, and is used only with @takes_pooled. */
void speed_memory_complete(SpeedMemory *memory, const char *key, bool takes_pooled, double *known);

const double *speed_memory_typical(const SpeedMemory *memory);
