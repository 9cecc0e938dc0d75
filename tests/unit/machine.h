/* A machine for the tests of placement: it keeps the books that the daemon would keep. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "policy/placement.h"

#define GIB (UINT64_C(1) << 30)
#define DRIVER_BYTES (GIB / 4)
#define MAX_JOBS 512

typedef struct {
    PlacementGpu gpus[8];
    unsigned n_gpus;
    Demand demands[MAX_JOBS];     /* by job, from 1; a job's number is its order */
    Decision decisions[MAX_JOBS]; /* likewise; the latest */
    bool is_waiting[MAX_JOBS];
    bool is_running[MAX_JOBS];
    int n_jobs;
} Machine;

static inline void add_gpus(Machine *machine, unsigned count, const char *type, uint64_t gib)
{
    while (count-- > 0) {
        machine->gpus[machine->n_gpus++] = (PlacementGpu){
            .type = type,
            .model = type,
            .total_bytes = gib * GIB,
            .usable_bytes = gib * GIB - DRIVER_BYTES,
        };
    }
}

static inline int enqueue(Machine *machine, Demand demand)
{
    int job = ++machine->n_jobs;

    if (job >= MAX_JOBS)
        abort();
    machine->demands[job] = demand;
    machine->is_waiting[job] = true;
    return job;
}

/* Returns the GPUs that the job runs on, or none. */
static inline GpuSet gpus_of(const Machine *machine, int job)
{
    return machine->is_running[job] ? machine->decisions[job].gpus : 0;
}

static inline Booking booking_of(const Machine *machine, int job, unsigned gpu)
{
    const Demand *demand = &machine->demands[job];
    const PlacementGpu *card = &machine->gpus[gpu];
    bool is_whole = demand_is_whole(demand);

    return (Booking){job, gpu, is_whole ? card->usable_bytes : demand_cap_bytes(demand, card),
                     is_whole};
}

/* Starts what placement says can start, and returns how many that was. */
static inline int place(Machine *machine)
{
    Booking bookings[4 * MAX_JOBS];
    Waiter waiters[MAX_JOBS];
    Decision decisions[MAX_JOBS];
    Snapshot snapshot = {machine->gpus, machine->n_gpus, bookings, 0, waiters, 0};
    int n_started = 0;

    for (int job = 1; job <= machine->n_jobs; job++) {
        if (machine->is_waiting[job])
            waiters[snapshot.n_waiters++] = (Waiter){job, &machine->demands[job]};
        for (unsigned gpu = 0; gpus_of(machine, job) >> gpu; gpu++) {
            if (gpus_of(machine, job) >> gpu & 1)
                bookings[snapshot.n_bookings++] = booking_of(machine, job, gpu);
        }
    }
    placement_decide(&snapshot, decisions);
    for (size_t i = 0; i < snapshot.n_waiters; i++) {
        int64_t job = waiters[i].order;

        machine->decisions[job] = decisions[i];
        machine->is_running[job] = decisions[i].verdict == VERDICT_START;
        machine->is_waiting[job] = !machine->is_running[job];
        n_started += machine->is_running[job];
    }
    return n_started;
}
