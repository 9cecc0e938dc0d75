/*
 * The GPUs that take no new jobs, by an administrator's wish or because of a fault. They are known
 * by UUID, and stay drained across restarts. Placement sees them through Gpu.problem.
 */
#pragma once

#include "daemon/daemon.h"

typedef struct {
    char *reason; /* safe for a terminal */
    char *by;     /* a user's name, or NULL if it was a fault */
    double since;
} Drain;

/* @drain may be NULL. */
static inline bool drain_is_fault(const Drain *drain)
{
    return drain && !drain->by;
}

/* Reads the state folder's list. The caller frees the result. */
Drains *drains_new(Daemon *daemon, GError **error);
void drains_free(Drains *drains);

/* Goes through the monitor's new inventory: drains GPUs with faults, and marks all drained ones. */
void drains_update(Drains *drains);

/* Returns NULL for a GPU that is not drained. */
const Drain *drains_find(const Drains *drains, const char *uuid);

/* These take effect even when they fail, which means that the change is not yet on disk. */
bool drains_add(Drains *drains, const char *uuid, const char *reason, const char *by,
                GError **error);
bool drains_remove(Drains *drains, const char *uuid, GError **error);
