/*
 * A lane is a stream that the program launches into, and what is known of the work in it.
 *
 * Launching threads count their launches and, every few, record an event behind one: a marker. They
 * do so in the stream that they have just used, which no capture can object to. Only the monitor
 * asks the driver what has finished.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "gpu/cuda_abi.h"

#define LANE_MARKERS 8

typedef struct {
    CUevent event;
    uint64_t n_launched; /* when it fires, this many launches have finished */
} Marker;

typedef struct {
    /* Set by lanes.c, while the lane is not live. */
    _Atomic CUcontext context; /* NULL for a lane that is free */
    _Atomic CUstream stream;   /* NULL once destroyed: then only its markers are left */
    pthread_t thread;          /* whose stream it is, for CU_STREAM_PER_THREAD */
    int device;

    atomic_bool is_live;      /* the monitor looks at it */
    _Atomic unsigned n_users; /* threads between lanes_acquire() and lanes_release() */
    _Atomic int64_t used_ns;

    /* Kept by the launching threads. */
    _Atomic unsigned n_launching; /* of its users, those past the gate */
    _Atomic uint64_t n_launched;  /* the usual launch of a job that is alone is not counted */
    _Atomic uint64_t n_marked;
    _Atomic unsigned n_extra; /* launches allowed past the window, while there is no progress */
    atomic_flag is_marking;
    _Atomic unsigned n_markers_set;
    Marker markers[LANE_MARKERS];

    /* Kept by the monitor. */
    _Atomic unsigned n_markers_seen;
    _Atomic uint64_t n_done;
    _Atomic uint32_t progress_bell; /* rung when n_done grows, if a thread waits for that */
    _Atomic unsigned n_throttled;
    atomic_bool is_busy;
    _Atomic int64_t progress_ns; /* when work last finished, or began in an idle lane */
    _Atomic int64_t launch_ns;   /* how long a launch has lately taken */
    uint64_t n_looked_at;
    double recent_ns, recent_launches, unexplained_ns;
} Lane;

/* What the monitor finds. */
typedef struct {
    bool is_busy;
    bool is_active; /* busy, or launched into since the last look */
} LaneSample;

/* Makes @lane that of a stream about which nothing is known. Its events are kept. */
void lane_reset(Lane *lane);

/* Destroys the lane's events. Their context must still exist. */
void lane_destroy_markers(Lane *lane);

static inline uint64_t lane_in_flight(const Lane *lane)
{
    uint64_t n_done = lane->n_done, n_launched = lane->n_launched;

    return n_launched > n_done ? n_launched - n_done : 0;
}

static inline bool lane_is_idle(const Lane *lane)
{
    return !lane->is_busy && lane_in_flight(lane) == 0;
}

/* Returns how many launches make about @backlog_ns of work: at least one. */
uint64_t lane_window(const Lane *lane, int64_t backlog_ns);

/* Records a marker if at least @n_launches have none behind them. The stream must not capture. */
void lane_mark(Lane *lane, uint64_t n_launches);

/* For the monitor, @elapsed_ns after its last look. It asks about the stream only if it may. */
LaneSample lane_sample(Lane *lane, bool may_query_stream, int64_t elapsed_ns, int64_t now_ns);
