/*
 * The job's memory cap, as this process spends it.
 *
 * Memory is charged before the driver is asked for it and released after the driver has freed it,
 * so the charge is never below what is held. Every function takes a device of the page.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* NVML leaves managed memory out of a process's figure, so it is kept apart. */
typedef enum {
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    N_MEMORY_KINDS,
} MemoryKind;

/* Charges @bytes, unless that would take the job past its cap. */
bool budget_try_charge(int device, MemoryKind kind, uint64_t bytes);

/* Charges memory that the driver has already given out, whatever the cap. */
void budget_charge(int device, MemoryKind kind, uint64_t bytes);

void budget_release(int device, MemoryKind kind, uint64_t bytes);

/* Notes the peak. Call it once the driver has really given out what was charged. */
void budget_note_peak(int device);

/* Returns 0 for a job without a cap. */
uint64_t budget_cap(int device);

/* The most that the job could ever hold: its cap, or what that may be raised to. 0 for no end. */
uint64_t budget_most(int device);

/* What all the job's processes hold, dead ones included until job_reap(). */
uint64_t budget_used(int device);

bool budget_has_room(int device, uint64_t bytes);
bool budget_is_exceeded(int device);

/*
 * Contexts, modules and stacks take memory that no allocation call shows. These ask NVML what the
 * process holds and charge the difference: now, or if the last answer is old.
 */
void budget_measure(int device);
void budget_measure_if_stale(int device);

/* Says that such memory may have changed, on any device. */
void budget_mark_stale(void);
