/*
 * The monitor's thread. GPU time is sampled: each look that finds work in flight counts the time
 * since the look before. The intervals are random, so no rhythm of the program can bias that.
 */
#include "interpose/monitor.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "interpose/captures.h"
#include "interpose/driver.h"
#include "interpose/gate.h"
#include "interpose/hold.h"
#include "interpose/job.h"
#include "interpose/lanes.h"
#include "util/futex.h"

/* Mean times between looks. A handover waits for one, and a tight backlog is refilled by them. */
#define MIN_DRAINING_INTERVAL_NS (100 * NS_PER_US)
#define MAX_DRAINING_INTERVAL_NS (2 * NS_PER_MS)
#define TIGHT_INTERVAL_NS (250 * NS_PER_US)
#define OPEN_INTERVAL_NS (1 * NS_PER_MS)
#define MIN_ALONE_INTERVAL_NS (1 * NS_PER_MS)
#define MAX_ALONE_INTERVAL_NS (20 * NS_PER_MS)

#define IDLE_BEFORE_SLEEP_NS (20 * NS_PER_MS)
/* After a longer silence the process was stopped or locked, and what it did is unknown. */
#define MAX_ELAPSED_NS NS_PER_S
#define EXIT_DEADLINE_NS NS_PER_S
#define OTHER_CONTEXT_DEADLINE_NS (50 * NS_PER_MS)

typedef enum {
    MONITOR_UNSTARTED,
    MONITOR_AWAKE,
    MONITOR_ASLEEP,
    MONITOR_STOPPED,
} MonitorState;

/* What one look found. */
typedef struct {
    bool has_live_lane;
    uint32_t busy_mask;
    uint32_t active_mask;
    int64_t stalled_since_ns;
} Look;

static _Atomic uint32_t state;   /* a MonitorState, and the futex that it sleeps on */
static _Atomic uint32_t n_edges; /* odd during a look */
static _Atomic CUcontext context_in_view;

static Look look(int64_t elapsed_ns, int64_t now_ns)
{
    Look found = {0};
    CUcontext current = NULL;
    unsigned n_lanes;
    Lane *lanes = lanes_all(&n_lanes);

    n_edges++;
    for (Lane *lane = lanes; lane < lanes + n_lanes && state != MONITOR_STOPPED; lane++) {
        if (!lane->is_live)
            continue;
        /* Published first and checked again, so whoever ends a lane sees it, or is seen. */
        context_in_view = lane->context;
        if (!lane->is_live)
            continue;
        if (lane->context != current)
            CUDA(cuCtxSetCurrent, lane->context);
        current = lane->context;

        LaneSample sample = lane_sample(lane, !captures_are_open(), elapsed_ns, now_ns);

        found.has_live_lane = true;
        found.busy_mask |= (uint32_t)sample.is_busy << lane->device;
        found.active_mask |= (uint32_t)sample.is_active << lane->device;
        if (sample.is_active)
            lane->used_ns = now_ns;
        if (sample.is_busy &&
            (!found.stalled_since_ns || lane->progress_ns < found.stalled_since_ns))
            found.stalled_since_ns = lane->progress_ns;
        if (!lane->stream && !sample.is_active)
            lane->is_live = false;
    }
    n_edges++;
    return found;
}

/* Adds the part of a span to @total_ns that no process has counted yet. */
static void count_once(_Atomic int64_t *total_ns, _Atomic int64_t *until_ns, int64_t from_ns,
                       int64_t now_ns)
{
    int64_t counted_ns = *until_ns;

    while (counted_ns < now_ns && !atomic_compare_exchange_weak(until_ns, &counted_ns, now_ns))
        continue;
    if (counted_ns < now_ns && now_ns - from_ns <= MAX_ELAPSED_NS)
        *total_ns += now_ns - max_ns(counted_ns, from_ns);
}

void monitor_count_wanted(int device, int64_t from_ns, int64_t now_ns)
{
    PageDevice *clocks = &job_page()->devices[device];

    count_once(&clocks->wanted_ns, &clocks->wanted_until_ns, from_ns, now_ns);
}

static void count_busy(uint32_t busy_mask, int64_t from_ns, int64_t now_ns)
{
    for (uint32_t rest = busy_mask; rest; rest &= rest - 1) {
        PageDevice *clocks = &job_page()->devices[__builtin_ctz(rest)];

        count_once(&clocks->busy_ns, &clocks->counted_until_ns, from_ns, now_ns);
        monitor_count_wanted(__builtin_ctz(rest), from_ns, now_ns);
    }
}

static void publish(PageSlot *slot, const Look *found)
{
    slot->stalled_since_ns = found->stalled_since_ns;
    slot->busy_mask = found->busy_mask;
    slot->seen_ns = clock_now_ns();
    if (!atomic_exchange(&slot->active_mask, found->active_mask) != !found->active_mask)
        gate_tell_arbiter();
}

/* The longer something has lasted, the less it matters just when it ends. */
static int64_t interval_after(int64_t lasted_ns, int64_t shortest_ns, int64_t longest_ns)
{
    return min_ns(shortest_ns + lasted_ns / 100, longest_ns);
}

static int64_t mean_interval_ns(Gate gate, int64_t closed_for_ns, int64_t busy_ns)
{
    if (gate == GATE_CLOSED)
        return interval_after(closed_for_ns, MIN_DRAINING_INTERVAL_NS, MAX_DRAINING_INTERVAL_NS);
    if (gate_is_tight(gate))
        return TIGHT_INTERVAL_NS;
    if (gate == GATE_OPEN)
        return OPEN_INTERVAL_NS;
    return interval_after(busy_ns / 4, MIN_ALONE_INTERVAL_NS, MAX_ALONE_INTERVAL_NS);
}

static bool has_news(bool counts_live_lanes)
{
    unsigned n_lanes;
    const Lane *lanes = lanes_all(&n_lanes);

    for (const Lane *lane = lanes; lane < lanes + n_lanes; lane++)
        if (lane->is_live && (counts_live_lanes || lane->n_launching > 0 || !lane_is_idle(lane)))
            return true;
    return false;
}

static void report_working(bool is_working)
{
    PageSlot *slot = job_slot();

    if (slot && is_working)
        slot->hazards |= PAGE_HAZARD_WORKING;
    else if (slot)
        slot->hazards &= ~(uint32_t)PAGE_HAZARD_WORKING;
}

/* Every launch after this takes the slow path, which wakes the monitor. */
static void sleep_until_launch(bool is_alone, int64_t now_ns)
{
    uint32_t expected = MONITOR_AWAKE;

    if (!atomic_compare_exchange_strong(&state, &expected, MONITOR_ASLEEP))
        return;
    report_working(false);
    lanes_start_epoch(now_ns);
    if (has_news(is_alone))
        monitor_wake();
    while (state == MONITOR_ASLEEP)
        futex_wait(&state, MONITOR_ASLEEP, 60 * NS_PER_S);
    report_working(state == MONITOR_AWAKE);
}

/* The driver would keep a look waiting for as long as the process is locked. */
static void sit_out_hold(void)
{
    _Atomic uint32_t *hold = &job_page()->hold;

    publish(job_slot(), &(Look){0});
    report_working(false);
    for (uint32_t seen; (seen = *hold) >= PAGE_HOLD;)
        futex_wait(hold, seen, 60 * NS_PER_S);
    report_working(true);
    gate_forget_wait();
}

static void *watch(void *unused)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    int64_t looked_ns = clock_now_ns(), active_ns = looked_ns, epoch_ns = looked_ns;
    int64_t open_ns = looked_ns, busy_ns = 0;
    unsigned seed = (unsigned)looked_ns;
    bool was_alone = gate_is_unwatched(gate_at(looked_ns)), has_drained = false;

    prctl(PR_SET_NAME, "fairslice");
    prctl(PR_SET_TIMERSLACK, 1);
    /* In the default mode, asking about any event would ruin another thread's capture. */
    CUDA(cuThreadExchangeStreamCaptureMode, &mode);
    while (state != MONITOR_STOPPED) {
        int64_t interval_ns = mean_interval_ns(gate_at(looked_ns), looked_ns - open_ns, busy_ns);

        clock_sleep_ns(interval_ns / 2 + rand_r(&seed) % interval_ns);
        /* The daemon locks nothing until a look under the hold has found the work finished. */
        bool is_held = hold_is_set();

        if (is_held && (has_drained || job_page()->hold == PAGE_SLEEP)) {
            sit_out_hold();
            has_drained = false;
            looked_ns = active_ns = open_ns = clock_now_ns();
            continue;
        }

        int64_t now_ns = clock_now_ns();

        if (now_ns - looked_ns > MAX_ELAPSED_NS)
            looked_ns = now_ns;

        Look found = look(now_ns - looked_ns, now_ns);
        Gate gate = gate_at(now_ns);
        bool is_alone = gate_is_unwatched(gate);

        has_drained = is_held && !found.busy_mask;
        count_busy(found.busy_mask, looked_ns, now_ns);
        publish(job_slot(), &found);
        busy_ns += found.busy_mask ? now_ns - looked_ns : 0;
        looked_ns = now_ns;
        if (found.active_mask)
            active_ns = now_ns;
        if (gate != GATE_CLOSED)
            open_ns = now_ns;
        if (is_alone != was_alone || now_ns - epoch_ns > LANES_EPOCH_NS) {
            lanes_start_epoch(now_ns);
            epoch_ns = now_ns;
        }
        was_alone = is_alone;

        /* A job that is alone launches unseen, for as long as any lane is live. */
        bool is_idle = gate == GATE_CLOSED || now_ns - active_ns > IDLE_BEFORE_SLEEP_NS;

        if (is_alone ? !found.has_live_lane : is_idle && !found.active_mask) {
            sleep_until_launch(is_alone, now_ns);
            has_drained = false;
            looked_ns = active_ns = open_ns = clock_now_ns();
        }
    }
    return NULL;
}

static void await_look(CUcontext context, int64_t deadline_ns)
{
    uint32_t seen = n_edges;

    while (seen % 2 == 1 && n_edges == seen &&
           ((context && context_in_view == context) || clock_now_ns() < deadline_ns))
        clock_sleep_ns(10 * NS_PER_US);
}

void monitor_await_look(CUcontext context)
{
    await_look(context, clock_now_ns() + OTHER_CONTEXT_DEADLINE_NS);
}

/* Registered after the driver's own handlers, so it runs before the driver shuts down. */
static void stop_at_exit(void)
{
    if (!job_slot())
        return;
    state = MONITOR_STOPPED;
    futex_wake(&state);
    await_look(NULL, clock_now_ns() + EXIT_DEADLINE_NS);
    publish(job_slot(), &(Look){0});
    report_working(false);
}

static void start(void)
{
    pthread_t thread;
    sigset_t all, previous;

    /* The program's signals are not for this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (atexit(stop_at_exit) == 0 && pthread_create(&thread, NULL, watch, NULL) == 0) {
        pthread_detach(thread);
    } else {
        state = MONITOR_STOPPED;
        report_working(false);
        job_warn("cannot start a thread, so this process's GPU time is not counted");
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

bool monitor_wake(void)
{
    uint32_t seen = state;

    if ((seen == MONITOR_UNSTARTED || seen == MONITOR_ASLEEP) &&
        atomic_compare_exchange_strong(&state, &seen, MONITOR_AWAKE)) {
        report_working(true);
        if (seen == MONITOR_UNSTARTED)
            start();
        else
            futex_wake(&state);
    }
    return state != MONITOR_STOPPED;
}
