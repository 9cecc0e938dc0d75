/*
 * All the lanes of this process, and each thread's cache of those that it uses.
 *
 * A cache is good for one epoch. The monitor starts a new epoch a few times a second and whenever
 * the gate changes, which sends each thread's next launch down the slow path. That is how the usual
 * launch stores nothing that is shared, and a lane that nobody uses is noticed.
 */
#pragma once

#include "interpose/lane.h"

#define LANE_CACHE_SIZE 16
#define LANES_EPOCH_NS (250 * INT64_C(1000000))

typedef struct {
    uint32_t epoch;
    uint32_t usual_epoch; /* in this epoch, launches into the cached streams need no attention */
    uint64_t n_launches;  /* that the page has not been told of */
    CUstream streams[LANE_CACHE_SIZE];
    Lane *lanes[LANE_CACHE_SIZE];
} LaneCache;

extern __attribute__((visibility("hidden"))) _Atomic uint32_t lanes_epoch;
extern
    __attribute__((visibility("hidden"), tls_model("initial-exec"))) __thread LaneCache lane_cache;

static inline unsigned lane_cache_position(CUstream stream)
{
    return ((uintptr_t)stream * UINT64_C(0x9e3779b97f4a7c15)) >> 60;
}

/* Whether a launch into @stream, which is never 0, can go straight to the driver. */
static inline bool lanes_is_usual(CUstream stream)
{
    return lane_cache.usual_epoch == lanes_epoch &&
           lane_cache.streams[lane_cache_position(stream)] == stream;
}

/* Lets this thread's launches into the streams that it has acquired be usual, for this epoch. */
static inline void lanes_allow_usual(void)
{
    lane_cache.usual_epoch = lane_cache.epoch;
}

/*
 * Returns the lane of @stream, which stays its lane until lanes_release(). Returns NULL for a
 * stream that is not on the job's GPUs, or when every lane is in use.
 */
Lane *lanes_acquire(CUstream stream);
void lanes_release(Lane *lane);

/* Says that this thread's current context may have changed. */
static inline void lanes_forget_current_context(void)
{
    lane_cache.streams[lane_cache_position(CU_STREAM_LEGACY)] = NULL;
    lane_cache.streams[lane_cache_position(CU_STREAM_PER_THREAD)] = NULL;
}

/* Before a stream is destroyed. The work left in it still counts. */
void lanes_orphan(CUstream stream);

/* Before contexts are destroyed: one, or any on a device (NO_DEVICE for all). */
void lanes_drop_context(CUcontext context);
void lanes_drop_device(int device);

/* The devices on which this process has made a context, as a mask. */
void lanes_note_device(int device);
uint32_t lanes_devices(void);

/* For the monitor. Lanes past *@n_all were never used. */
Lane *lanes_all(unsigned *n_all);

/* For the monitor: starts an epoch, and lets the lanes that have long been idle lapse. */
void lanes_start_epoch(int64_t now_ns);
