/* Markers, and the estimate of how long a lane's launches take. */
#include "interpose/lane.h"

#include "interpose/driver.h"
#include "util/futex.h"

#define FIRST_LAUNCH_NS (4 * NS_PER_MS)
/* Long enough to span a training step, whose kernels differ a thousandfold. */
#define ESTIMATE_MEMORY_NS (200.0 * NS_PER_MS)
#define FIRST_WINDOW 2
/* The driver's own queue holds about this many. */
#define MAX_WINDOW 1024

void lane_reset(Lane *lane)
{
    lane->n_launched = 0;
    lane->n_marked = 0;
    lane->n_extra = 0;
    lane->n_markers_set = 0;
    lane->n_markers_seen = 0;
    lane->n_done = 0;
    lane->is_busy = false;
    lane->n_looked_at = 0;
    lane->launch_ns = FIRST_LAUNCH_NS;
    lane->recent_ns = FIRST_LAUNCH_NS;
    lane->recent_launches = 1;
    lane->unexplained_ns = 0;
}

void lane_destroy_markers(Lane *lane)
{
    for (unsigned i = 0; i < LANE_MARKERS; i++) {
        if (lane->markers[i].event)
            CUDA_RELAXED(cuEventDestroy_v2, lane->markers[i].event);
        lane->markers[i].event = NULL;
    }
}

uint64_t lane_window(const Lane *lane, int64_t backlog_ns)
{
    uint64_t window = backlog_ns / lane->launch_ns, n_done = lane->n_done;
    /* Nothing is known of a new lane's kernels, so its window opens as they are seen to finish. */
    uint64_t widest = n_done + FIRST_WINDOW < MAX_WINDOW ? n_done + FIRST_WINDOW : MAX_WINDOW;

    if (window > widest)
        return widest;
    return window < 1 ? 1 : window;
}

/* An event belongs to the context that is current, which need not be the stream's. */
static bool create_event(const Lane *lane, CUevent *event)
{
    CUcontext popped;

    if (CUDA(cuCtxPushCurrent_v2, lane->context) != CUDA_SUCCESS)
        return false;
    if (CUDA_RELAXED(cuEventCreate, event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        *event = NULL;
    CUDA(cuCtxPopCurrent_v2, &popped);
    return *event != NULL;
}

void lane_mark(Lane *lane, uint64_t n_launches)
{
    uint64_t n_covered = lane->n_marked > lane->n_done ? lane->n_marked : lane->n_done;
    uint64_t n_launched = lane->n_launched;

    if (n_launched < n_covered + n_launches || atomic_flag_test_and_set(&lane->is_marking))
        return;

    Marker *marker = &lane->markers[lane->n_markers_set % LANE_MARKERS];

    if (lane->n_markers_set - lane->n_markers_seen < LANE_MARKERS &&
        (marker->event || create_event(lane, &marker->event)) &&
        CUDA(cuEventRecord, marker->event, lane->stream) == CUDA_SUCCESS) {
        marker->n_launched = n_launched;
        lane->n_marked = n_launched;
        lane->n_markers_set++;
    }
    atomic_flag_clear(&lane->is_marking);
}

/* Returns whether a marker is still to fire. Any error counts as finished: nothing will run. */
static bool retire_markers(Lane *lane, uint64_t *n_done)
{
    for (; lane->n_markers_seen != lane->n_markers_set; lane->n_markers_seen++) {
        const Marker *marker = &lane->markers[lane->n_markers_seen % LANE_MARKERS];

        if (CUDA(cuEventQuery, marker->event) == CUDA_ERROR_NOT_READY)
            return true;
        if (marker->n_launched > *n_done)
            *n_done = marker->n_launched;
    }
    return false;
}

/* Another thread's own stream has no handle, but the legacy stream waits for it. */
static bool is_stream_busy(CUstream stream)
{
    return CUDA(cuStreamQuery, stream == CU_STREAM_PER_THREAD ? CU_STREAM_LEGACY : stream) ==
           CUDA_ERROR_NOT_READY;
}

static void learn(Lane *lane, uint64_t n_finished)
{
    double kept = ESTIMATE_MEMORY_NS / (ESTIMATE_MEMORY_NS + lane->unexplained_ns);

    lane->recent_ns = lane->recent_ns * kept + lane->unexplained_ns;
    lane->recent_launches = lane->recent_launches * kept + (double)n_finished;
    lane->unexplained_ns = 0;
    lane->launch_ns = (int64_t)(lane->recent_ns / lane->recent_launches) + 1;
}

LaneSample lane_sample(Lane *lane, bool may_query_stream, int64_t elapsed_ns, int64_t now_ns)
{
    bool is_launching = lane->n_launching > 0;
    uint64_t n_launched = lane->n_launched, n_done = lane->n_done;
    CUstream stream = lane->stream;
    bool is_busy =
        retire_markers(lane, &n_done) || (may_query_stream && stream && is_stream_busy(stream));
    bool has_launched = n_launched != lane->n_looked_at;

    if (!is_busy && n_launched > n_done)
        n_done = n_launched;
    if (n_launched > lane->n_done)
        lane->unexplained_ns += (double)elapsed_ns;
    if (n_done > lane->n_done || (is_busy && !lane->is_busy))
        lane->progress_ns = now_ns;
    lane->is_busy = is_busy;
    lane->n_looked_at = n_launched;
    if (n_done > lane->n_done) {
        learn(lane, n_done - lane->n_done);
        lane->n_extra = 0;
        lane->n_done = n_done;
        if (lane->n_throttled > 0)
            futex_ring(&lane->progress_bell);
    }
    return (LaneSample){is_busy, is_busy || has_launched || is_launching};
}
