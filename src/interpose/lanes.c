/* Finding a stream's lane, and taking lanes away from the monitor before their handles die. */
#include "interpose/lanes.h"

#include <string.h>

#include "interpose/captures.h"
#include "interpose/devices.h"
#include "interpose/job.h"
#include "interpose/monitor.h"

#define MAX_LANES 512

_Atomic uint32_t lanes_epoch = 1;
__attribute__((tls_model("initial-exec"))) __thread LaneCache lane_cache;

/* Over which lane is whose. The monitor takes it too, so no driver call is made under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Lane lanes[MAX_LANES];
static _Atomic unsigned n_lanes;
static _Atomic uint32_t context_devices;

static bool is_lane_of(const Lane *lane, CUcontext context, CUstream stream)
{
    return lane->stream == stream && lane->context == context &&
           (stream != CU_STREAM_PER_THREAD || pthread_equal(lane->thread, pthread_self()));
}

/* With the lock held. A lane's events tie it to its context. */
static Lane *find_spare(CUcontext context)
{
    Lane *lapsed = NULL;

    for (Lane *lane = lanes; lane < lanes + n_lanes; lane++) {
        if (lane->is_live || lane->n_users > 0 || (lane->context && lane->context != context))
            continue;
        if (!lane->stream)
            return lane;
        if (!lapsed || lane->used_ns < lapsed->used_ns)
            lapsed = lane;
    }
    return n_lanes < MAX_LANES ? &lanes[n_lanes++] : lapsed;
}

/* With the lock held. A lane that is added needs @device. */
static Lane *find_lane(CUcontext context, CUstream stream, int device)
{
    Lane *lane = lanes;

    while (lane < lanes + n_lanes && !is_lane_of(lane, context, stream))
        lane++;
    if (lane == lanes + n_lanes) {
        lane = device == NO_DEVICE ? NULL : find_spare(context);
        if (!lane)
            return NULL;
        lane_reset(lane);
        lane->context = context;
        lane->stream = stream;
        lane->thread = pthread_self();
        lane->device = device;
    }
    lane->n_users++;
    lane->used_ns = clock_now_ns();
    lane->is_live = true;
    return lane;
}

static Lane *look_up(CUstream stream)
{
    CUcontext context = context_of_stream(stream);

    if (!context)
        return NULL;
    pthread_mutex_lock(&lock);
    Lane *lane = find_lane(context, stream, NO_DEVICE);
    pthread_mutex_unlock(&lock);
    if (lane)
        return lane;

    int device = device_of_context(context);

    pthread_mutex_lock(&lock);
    lane = find_lane(context, stream, device);
    pthread_mutex_unlock(&lock);
    return lane;
}

static void report_launches(void)
{
    if (!job_slot() || lane_cache.n_launches == 0)
        return;
    job_page()->n_launches += lane_cache.n_launches;
    job_page()->launches_at_ns = clock_now_ns();
    lane_cache.n_launches = 0;
}

Lane *lanes_acquire(CUstream stream)
{
    unsigned position = lane_cache_position(stream);
    uint32_t epoch = lanes_epoch;

    if (lane_cache.epoch != epoch) {
        memset(lane_cache.streams, 0, sizeof lane_cache.streams);
        lane_cache.epoch = epoch;
        report_launches();
    }

    Lane *lane = lane_cache.streams[position] == stream ? lane_cache.lanes[position] : NULL;

    /* A lane changes hands only after the epoch has changed, and only with no user. */
    if (lane && job_slot()) {
        lane->n_users++;
        if (lanes_epoch == epoch)
            return lane;
        lane->n_users--;
    }
    lane = job_slot() ? look_up(stream) : NULL;
    if (lane || !job_page()) {
        lane_cache.streams[position] = stream;
        lane_cache.lanes[position] = lane;
    }
    return lane;
}

void lanes_release(Lane *lane)
{
    lane->n_users--;
}

void lanes_orphan(CUstream stream)
{
    Lane *found = NULL;

    pthread_mutex_lock(&lock);
    for (Lane *lane = lanes; lane < lanes + n_lanes && !found; lane++)
        if (lane->stream == stream)
            found = lane;
    if (found)
        found->n_users++;
    pthread_mutex_unlock(&lock);
    if (!found)
        return;
    if (found->is_live && !captures_include(stream)) {
        found->n_launched++; /* stands for any launches that were not counted */
        lane_mark(found, 1);
    }
    lanes_epoch++;
    found->stream = NULL;
    found->used_ns = 0;
    monitor_await_look(found->context);
    monitor_wake();
    lanes_release(found);
}

static void drop_lanes(CUcontext context, int device)
{
    bool is_dropped[MAX_LANES] = {false};

    lanes_epoch++;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < n_lanes; i++) {
        Lane *lane = &lanes[i];
        bool matches = context ? lane->context == context
                               : lane->context && (device == NO_DEVICE || lane->device == device);

        /* A lane with a user is of some other context, which lives on. */
        if (matches && lane->n_users == 0) {
            is_dropped[i] = true;
            lane->n_users++;
            lane->is_live = false;
            lane->stream = NULL;
        }
    }
    lanes_epoch++;
    pthread_mutex_unlock(&lock);
    for (unsigned i = 0; i < MAX_LANES; i++) {
        if (!is_dropped[i])
            continue;
        monitor_await_look(lanes[i].context);
        lane_destroy_markers(&lanes[i]);
        pthread_mutex_lock(&lock);
        lanes[i].context = NULL;
        lanes[i].n_users--;
        pthread_mutex_unlock(&lock);
    }
}

void lanes_drop_context(CUcontext context)
{
    drop_lanes(context, NO_DEVICE);
}

void lanes_drop_device(int device)
{
    drop_lanes(NULL, device);
}

void lanes_note_device(int device)
{
    context_devices |= 1U << device;
}

uint32_t lanes_devices(void)
{
    return context_devices;
}

Lane *lanes_all(unsigned *n_all)
{
    *n_all = n_lanes;
    return lanes;
}

void lanes_start_epoch(int64_t now_ns)
{
    pthread_mutex_lock(&lock);
    lanes_epoch++;
    for (Lane *lane = lanes; lane < lanes + n_lanes; lane++)
        if (lane->n_users == 0 && lane_is_idle(lane) && now_ns - lane->used_ns > 2 * LANES_EPOCH_NS)
            lane->is_live = false;
    pthread_mutex_unlock(&lock);
}
