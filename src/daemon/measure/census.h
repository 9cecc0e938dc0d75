/* Whose processes are on the GPUs: the driver's account, checked against the jobs' own. */
#pragma once

#include "daemon/daemon.h"

/* A process on a GPU. */
typedef struct {
    pid_t pid;
    uint64_t mem_bytes;
    int64_t job_id;  /* 0 if it belongs to no job */
    bool is_visible; /* in /proc; the next three are set only then */
    uint64_t start_ticks;
    uid_t uid;
    char name[16];
    bool is_compute;
    bool is_stray;           /* on a GPU that its job was not given */
    bool has_escaped;        /* its job's cap and share do not hold it */
    int64_t unheld_since_ns; /* since when its job's page has not known it, or 0 */
} Tenant;

typedef struct {
    GArray *tenants;
    uint64_t foreign_bytes; /* held by no job */
    bool has_foreign_compute;
    bool foreign_is_lasting;
} GpuCensus;

Census *census_new(void);
void census_free(Census *census);

/* Goes through the monitor's new inventory, and updates the running jobs' usage and warnings. */
void census_take(Daemon *daemon);

/* @gpu is an index into that inventory. */
const GpuCensus *census_of(const Census *census, unsigned gpu);
