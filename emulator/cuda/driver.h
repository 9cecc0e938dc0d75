/*
 * What every part of the emulated libcuda builds on: one lock, the devices, and handles.
 *
 * The lock guards all of the process's state. An entry point takes it with ENTER(), and every
 * internal function expects it held. Those that may block say so: they let go of the lock
 * meanwhile, so anything looked up before may be gone.
 */
#pragma once

#include "gpu/cuda_abi.h"
#include "machine/machine.h"

/* The unit in which device memory is taken. */
#define PAGE_BYTES (2 * MIB)

/* Larger requests fail at once, so that sums and rounding cannot overflow. */
#define MAX_REQUEST_BYTES (UINT64_C(1) << 46)

/* Returns from the calling function unless @call succeeds. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (tried != CUDA_SUCCESS)                                                                 \
            return tried;                                                                          \
    } while (0)

#define REQUIRE(condition, error) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_##error)

/* Holds the lock until the end of the scope, or returns why the driver cannot be used. */
#define ENTER()                                                                                    \
    __attribute__((cleanup(driver_leave))) const CUresult entered = driver_enter();                \
    TRY(entered)

typedef struct Context Context;

/* A GPU as this process sees it. */
typedef struct {
    CUdevice ordinal;
    unsigned gpu;     /* its index in the machine */
    unsigned pci_bus; /* as at cuInit: the real driver's goes stale when a process moves */
    const Model *model;
    Account *account; /* NULL until it first takes memory */
} Device;

/* What becomes of a call that the program makes now. */
typedef enum {
    DOOR_OPEN,
    DOOR_CLOSED, /* it waits */
    DOOR_BROKEN, /* it fails */
} Door;

/* Returns why this thread cannot use the driver at all. It needs no lock. */
CUresult driver_check(void);
CUresult driver_enter(void);
void driver_leave(const CUresult *entered);
void driver_lock(void);
void driver_unlock(void);
void driver_set_door(Door position);

/* Returns how many of the program's calls are past the door. */
unsigned driver_n_calls(void);

/* The thread blocks all signals but those of its own faults: the rest are for the program. */
bool driver_start_thread(void *(*run)(void *), const char *name);

/* Makes the calling thread's driver calls fail, as they may within a host function. */
void driver_forbid_calls(void);

/* Returns a number for the calling thread that is never reused. */
uint64_t driver_thread(void);

/* Chooses and orders the devices by the environment. Returns false if there are none. */
bool devices_init(void);
const Machine *devices_machine(void);
int devices_count(void);
CUresult device_find(CUdevice ordinal, Device **device);

/* @ordinal must be below the count. */
Device *device_of(CUdevice ordinal);

/* Puts a device that holds no memory on another GPU of its type. */
void device_move(Device *device, unsigned gpu);

/* Gives the device for @location, or NULL for the host. */
CUresult device_at(const CUmemLocation *location, Device **device);

/* Take and return physical memory. A NULL @device is the host, whose memory is not counted. */
CUresult device_charge(Device *device, uint64_t bytes);
void device_refund(Device *device, uint64_t bytes);

typedef enum {
    KIND_ARRAY = 1,
    KIND_CONTEXT,
    KIND_EVENT,
    KIND_FUNCTION,
    KIND_GRAPH,
    KIND_GRAPH_EXEC,
    KIND_GRAPH_NODE,
    KIND_MEMORY,
    KIND_MIPMAP,
    KIND_MODULE,
    KIND_MULTICAST,
    KIND_POOL,
    KIND_STREAM,
    KIND_TEXTURE,
} Kind;

typedef void Destructor(void *object);

/*
 * Returns a handle to @object that is never given out again, so that stale ones are recognised.
 * Closing it calls @destroy, as does the end of @owner; either may be NULL. Without memory it
 * calls @destroy at once and returns NULL.
 */
void *handle_new(Kind kind, void *object, Context *owner, Destructor *destroy);

/* Returns NULL unless @handle is an open handle of that kind. */
void *handle_get(const void *handle, Kind kind);
CUresult handle_close(const void *handle, Kind kind);
void handles_close_owned(const Context *owner);

static inline uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* The driver's ABI passes addresses and some handles as integers. */
static inline void *as_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value;
}
