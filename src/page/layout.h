/*
 * A job's page: the file that the daemon and all the job's processes map. Needs libc alone.
 *
 * Nothing in it is locked, so a process may be killed or stopped at any instruction. Each CUDA
 * process writes to a slot of its own, and holds a POSIX write lock on that slot's first byte. The
 * kernel drops the lock when the process dies, however it dies and in whichever pid namespace;
 * whoever takes the lock next may clear the slot. Times are on CLOCK_MONOTONIC.
 */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "policy/gate.h"
#include "util/clock.h"

/* The variable that names the page in a job's environment. */
#define PAGE_ENV "FAIRSLICE_PAGE"

#define PAGE_MAGIC UINT64_C(0x6563696c73726966)
#define PAGE_VERSION 1

/* The most GPUs, and the most CUDA processes at one time, that a job can have. */
#define PAGE_MAX_DEVICES 16
#define PAGE_MAX_SLOTS 1024

/* Room for a UUID as NVML prints it. */
#define PAGE_UUID_SIZE 44

/* A gate whose arbiter has been silent for this long counts as GATE_ALONE. */
#define PAGE_HEARTBEAT_TIMEOUT_NS NS_PER_S
/* A process that has been silent for this long counts as idle: it is dead or stopped. */
#define PAGE_SLOT_TIMEOUT_NS (100 * NS_PER_MS)

/* One of the job's GPUs. */
typedef struct {
    /* Set by the daemon. */
    char uuid[PAGE_UUID_SIZE];
    uint32_t index;             /* in PCI order */
    _Atomic uint64_t cap_bytes; /* 0 for none */
    _Atomic int64_t overlap_ns; /* the part of busy_ns in which other jobs had the GPU */

    /* Kept by the job. */
    _Atomic uint64_t peak_bytes;
    _Atomic int64_t busy_ns;          /* time with work in flight, from any of its processes */
    _Atomic int64_t counted_until_ns; /* so that two processes do not count one moment twice */
    _Atomic int64_t limit_origin_ns;  /* the ceiling has allowed GPU time since then */
} PageDevice;

/* One CUDA process. Masks have a bit for each of the page's devices. */
typedef struct {
    _Alignas(64) _Atomic uint32_t in_use;
    _Atomic uint32_t busy_mask;       /* it had work in flight at the last look */
    _Atomic uint32_t active_mask;     /* that, or it launched since the look before */
    _Atomic uint32_t n_waiting;       /* its threads at the closed gate */
    _Atomic int64_t seen_ns;          /* when these were last known to hold */
    _Atomic int64_t stalled_since_ns; /* the last progress of its slowest stream; 0 when idle */
    _Atomic uint64_t mem_bytes[PAGE_MAX_DEVICES];
} PageSlot;

typedef struct {
    /* Set by the daemon. */
    uint64_t magic;
    uint32_t version;
    uint32_t n_devices;
    double gpu_limit;      /* in (0, 1), or 0 for none */
    _Atomic uint32_t gate; /* a Gate, and the futex that held launches sleep on */
    _Atomic int64_t heartbeat_ns;

    /* Kept by the job. */
    _Alignas(64) _Atomic uint32_t doorbell; /* the futex that the arbiter sleeps on */
    _Atomic uint32_t n_slots;               /* no slot past these was ever used */
    _Atomic uint64_t n_refusals;
    _Atomic uint64_t n_unknown_entries;

    _Alignas(64) PageDevice devices[PAGE_MAX_DEVICES];
    PageSlot slots[PAGE_MAX_SLOTS];
} Page;

static inline unsigned page_n_slots(const Page *page)
{
    unsigned n_slots = page->n_slots;

    return n_slots < PAGE_MAX_SLOTS ? n_slots : PAGE_MAX_SLOTS;
}

/* The lock that shows that slot @index has a live process. */
static inline struct flock page_slot_lock(unsigned index, short type)
{
    return (struct flock){
        .l_type = type,
        .l_whence = SEEK_SET,
        .l_start = (off_t)(offsetof(Page, slots) + index * sizeof(PageSlot)),
        .l_len = 1,
    };
}

/* Whether what @slot says of its launches can still be believed. */
static inline bool page_slot_is_fresh(const PageSlot *slot, int64_t now_ns)
{
    return slot->seen_ns > now_ns - PAGE_SLOT_TIMEOUT_NS;
}

/* The time for which the job really had the GPU. Sound for any contents of @device. */
static inline int64_t page_gpu_time_ns(const PageDevice *device)
{
    int64_t overlap_ns = device->overlap_ns, busy_ns = device->busy_ns;

    return overlap_ns >= 0 && busy_ns > overlap_ns ? busy_ns - overlap_ns : 0;
}
