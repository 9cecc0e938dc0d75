/* The record of what each pointer, array and context was charged, so that freeing releases it. */
#pragma once

#include "gpu/cuda_abi.h"
#include "interpose/budget.h"
#include "interpose/table.h"

/* Handles of different kinds can be equal as numbers. */
typedef enum {
    LEDGER_POINTERS,
    LEDGER_PAGES,
    LEDGER_ARRAYS,
    LEDGER_CONTEXTS,
    N_LEDGERS,
} Ledger;

typedef struct Charge {
    TableNode node;
    Ledger ledger;
    CUcontext context; /* destroying it frees the memory */
    int device;
    MemoryKind kind;
    uint64_t bytes;
    struct Charge *page; /* that a small allocation lies in, and that is charged in its place */
    unsigned n_packed;   /* of a page: the allocations in it */
} Charge;

/*
 * Charges @bytes ahead of an allocation in the current context. On success *@charge is for
 * ledger_enter(); it is NULL if there is nothing to charge, which the functions below accept.
 */
CUresult ledger_charge(int device, MemoryKind kind, uint64_t bytes, Charge **charge);

/*
 * Keeps the charge for plain device memory at @address, whose size turned out to be @bytes. Small
 * allocations come with no @charge, since only the address tells whether they took a new page. If
 * this fails, the job is at its cap, and the caller frees the memory.
 */
CUresult ledger_enter_pointer(Charge *charge, int device, uint64_t address, uint64_t bytes);

/* Keeps @charge under @handle if the driver's @result is success, else releases it. */
CUresult ledger_enter(Charge *charge, CUresult result, Ledger ledger, uint64_t handle);

/*
 * Removes the record ahead of a free, after which the driver may hand the same handle to another
 * thread. Returns NULL for a handle that was never charged.
 */
Charge *ledger_take(Ledger ledger, uint64_t handle);

/* Releases a charge that was taken if the driver's @result is success, else puts it back. */
CUresult ledger_release(Charge *charge, CUresult result);

/* Releases all that a destroyed context held, and the context itself. */
void ledger_release_context(CUcontext context);
