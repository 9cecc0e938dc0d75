/*
 * What jobs want of their GPUs, how loaded each GPU is, and the energy that both use. The figures
 * come from the jobs' pages and from NVML. docs/balancing.md defines them.
 */
#pragma once

#include "daemon/daemon.h"
#include "page/layout.h"

typedef struct {
    bool knows_demand;
    double demand; /* the share of a GPU that it would use alone, averaged over its GPUs */
    double pace;   /* its speed over all that was measured, as a part of its speed alone */
    double idle_s; /* since it last made a driver call or had work in flight */
    double busy[PAGE_MAX_DEVICES]; /* the share of each of its GPUs' time that it lately had */
} JobReading;

typedef struct {
    double load;         /* the sum of its jobs' demands; above 1 it is overloaded */
    double overloaded_s; /* these two are kept from daemon to daemon */
    double energy_j;     /* negative if the driver has never told */
} GpuReading;

/* Free it after the queue. */
Meters *meters_new(Daemon *daemon, GError **error);
void meters_free(Meters *meters);

/*
 * Takes a reading after the monitor's news, and charges the energy since the last to the jobs.
 * Returns false, and does nothing, if the last was only a moment ago.
 */
bool meters_read(Meters *meters);

/* Has the next commit keep the GPUs' totals, however lately they were saved. */
void meters_save_soon(Meters *meters);

/* Returns NULL for a job that was never measured or has ended. One that waits keeps its last. */
const JobReading *meters_of_job(const Meters *meters, const Job *job);

/* @gpu is an index into the monitor's inventory. */
GpuReading meters_of_gpu(const Meters *meters, unsigned gpu);
