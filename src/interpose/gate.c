/*
 * The slow path of a launch.
 *
 * Work in flight may be waiting for the very launch that is held: a collective for its peer on
 * another GPU, a persistent kernel for the one that ends it. So no wait here is unconditional.
 * While some of the job's work stands still, held launches are let through, one at a time. How
 * long it must stand still grows with the length of the hold, so that kernels which are merely
 * long soon stop counting, and the job drains.
 */
#include "interpose/gate.h"

#include "interpose/captures.h"
#include "interpose/hold.h"
#include "interpose/job.h"
#include "interpose/lanes.h"
#include "interpose/monitor.h"
#include "util/futex.h"

/* The work that a lane may have in flight. */
#define TIGHT_BACKLOG_NS (6 * NS_PER_MS)
#define OPEN_BACKLOG_NS (100 * NS_PER_MS)
#define MARKERS_PER_WINDOW 4

/* Under a ceiling: the time that an idle job may save up, and the GPU time that it can owe. */
#define LIMIT_CREDIT_NS (30 * NS_PER_MS)
#define LIMIT_MAX_DEBT_NS (10 * NS_PER_S)
/* A job that was held saves up this much first: GPU time is sampled, and dribbles mislead that. */
#define LIMIT_BURST_NS (10 * NS_PER_MS)

#define MIN_STANDSTILL_NS (2 * NS_PER_MS)
/* How long a thread waits on its own lane, with and without another GPU of its own idle. */
#define PEER_PATIENCE_NS (20 * NS_PER_MS)
#define MIN_PATIENCE_NS NS_PER_S
#define MAX_PATIENCE_NS (30 * NS_PER_S)

#define DRAIN_POLL_NS (500 * NS_PER_US)
#define WAIT_POLL_NS (PAGE_SLOT_TIMEOUT_NS / 4)

/* When the gate or the ceiling began to hold this process; 0 since a launch passed them freely. */
static _Atomic int64_t held_since_ns;

Gate gate_at(int64_t now_ns)
{
    const Page *page = job_page();
    uint32_t gate = page->gate;

    if (gate > GATE_CLOSED || page->heartbeat_ns < now_ns - PAGE_HEARTBEAT_TIMEOUT_NS)
        return GATE_ALONE;
    return gate;
}

static bool has_limit(void)
{
    return job_page()->gpu_limit > 0;
}

bool gate_is_unwatched(Gate gate)
{
    return gate == GATE_ALONE && !has_limit();
}

bool gate_is_tight(Gate gate)
{
    return gate == GATE_LEASED || gate == GATE_CLOSED || has_limit();
}

void gate_tell_arbiter(void)
{
    Page *page = job_page();

    if (page->gate == GATE_LEASED || page->gate == GATE_CLOSED)
        futex_ring(&page->doorbell);
}

void gate_forget_wait(void)
{
    held_since_ns = 0;
}

static int64_t backlog_ns(Gate gate)
{
    return gate_is_tight(gate) ? TIGHT_BACKLOG_NS : OPEN_BACKLOG_NS;
}

static int64_t device_delay_ns(const Page *page, PageDevice *device, int64_t now_ns)
{
    int64_t earned_in_ns = (int64_t)((double)page_gpu_time_ns(device) / page->gpu_limit);
    int64_t delay_ns = device->limit_origin_ns + earned_in_ns - now_ns;
    int64_t bounded_ns =
        max_ns(-LIMIT_CREDIT_NS, min_ns(delay_ns, (int64_t)(LIMIT_MAX_DEBT_NS / page->gpu_limit)));

    if (bounded_ns != delay_ns)
        device->limit_origin_ns = now_ns + bounded_ns - earned_in_ns;
    return bounded_ns;
}

/*
 * Returns how long the ceiling forbids launching: nothing, if not positive. All the job's GPUs stop
 * together, or one would use up its time waiting in a collective for another.
 */
static int64_t limit_delay_ns(int64_t now_ns)
{
    Page *page = job_page();
    int64_t delay_ns = -LIMIT_CREDIT_NS;

    for (unsigned i = 0; has_limit() && i < page_n_devices(page); i++)
        delay_ns = max_ns(delay_ns, device_delay_ns(page, &page->devices[i], now_ns));
    return delay_ns;
}

/* Returns how long to wait for @lane before suspecting that it waits for this thread. */
static int64_t patience_ns(const Lane *lane)
{
    if (lanes_devices() & ~job_slot()->active_mask & ~(1U << lane->device))
        return PEER_PATIENCE_NS;
    return min_ns(MIN_PATIENCE_NS + 2 * lane->launch_ns, MAX_PATIENCE_NS);
}

/* Returns when the lane has room for another launch even if nothing finishes, or 0 if it has. */
static int64_t backlog_full_until_ns(const Lane *lane, Gate gate, int64_t now_ns)
{
    uint64_t in_flight = lane_in_flight(lane);

    if (gate_is_unwatched(gate) || in_flight < lane_window(lane, backlog_ns(gate)) + lane->n_extra)
        return 0;
    if (in_flight > 1)
        return INT64_MAX;

    /* One long launch: queue the next just before it should end, so that the GPU does not idle. */
    int64_t nearly_done_ns = lane->progress_ns + lane->launch_ns - backlog_ns(gate);

    return nearly_done_ns > now_ns ? nearly_done_ns : 0;
}

static void wait_for_room(Lane *lane, int64_t now_ns)
{
    int64_t started_ns = now_ns;

    if (!backlog_full_until_ns(lane, gate_at(now_ns), now_ns))
        return;
    lane_mark(lane, 1);
    lane->n_throttled++;
    for (;; now_ns = clock_now_ns()) {
        if (hold_is_set()) {
            hold_wait();
            started_ns = now_ns = clock_now_ns();
        }

        uint32_t rung = lane->progress_bell;
        int64_t until_ns = backlog_full_until_ns(lane, gate_at(now_ns), now_ns);

        if (!until_ns || !monitor_wake())
            break;
        if (now_ns - max_ns(started_ns, lane->progress_ns) >= patience_ns(lane)) {
            lane->n_extra = lane->n_extra * 2 + 1;
            break;
        }
        futex_wait(&lane->progress_bell, rung, min_ns(until_ns - now_ns, PEER_PATIENCE_NS / 2));
    }
    lane->n_throttled--;
}

/* Returns the last progress of the job's slowest stream, or 0 if it has nothing in flight. */
static int64_t job_stalled_since_ns(int64_t now_ns)
{
    const Page *page = job_page();
    int64_t oldest_ns = 0;

    for (unsigned i = 0; i < page_n_slots(page); i++) {
        int64_t since_ns = page->slots[i].stalled_since_ns;

        if (since_ns && page_slot_is_fresh(&page->slots[i], now_ns))
            oldest_ns = oldest_ns ? min_ns(oldest_ns, since_ns) : since_ns;
    }
    return oldest_ns;
}

/* Whether the job's work in flight may be waiting for a launch into @lane. */
static bool may_be_awaited(const Lane *lane, int64_t stalled_since_ns, int64_t now_ns)
{
    int64_t standstill_ns = MIN_STANDSTILL_NS + (now_ns - held_since_ns) / 2;

    if (lane_is_idle(lane))
        return stalled_since_ns && now_ns - stalled_since_ns >= standstill_ns;
    return now_ns - lane->progress_ns >= max_ns(standstill_ns, patience_ns(lane));
}

/* Waits for the ceiling and then the gate. Returns whether it is counted in n_waiting. */
static bool wait_for_turn(Lane *lane, int64_t now_ns)
{
    Page *page = job_page();
    PageSlot *slot = job_slot();
    bool is_waiting = false;

    for (int64_t burst_ns = 0;; now_ns = clock_now_ns()) {
        if (hold_is_set()) {
            slot->n_waiting -= is_waiting;
            is_waiting = false;
            hold_wait();
            gate_forget_wait();
            now_ns = clock_now_ns();
        }

        int64_t delay_ns = limit_delay_ns(now_ns);

        if (delay_ns > 0)
            burst_ns = LIMIT_BURST_NS;
        delay_ns += burst_ns;

        bool wants_turn = delay_ns <= 0;

        if (wants_turn && gate_at(now_ns) != GATE_CLOSED) {
            if (held_since_ns)
                held_since_ns = 0;
            return is_waiting;
        }
        if (!held_since_ns)
            held_since_ns = now_ns;

        int64_t stalled_since_ns = job_stalled_since_ns(now_ns);
        int64_t poll_ns = WAIT_POLL_NS;

        if (stalled_since_ns || !lane_is_idle(lane))
            poll_ns = min_ns(DRAIN_POLL_NS + (now_ns - held_since_ns) / 100, WAIT_POLL_NS / 5);

        if (may_be_awaited(lane, stalled_since_ns, now_ns))
            return is_waiting;
        slot->seen_ns = now_ns;
        if (wants_turn != is_waiting) {
            slot->n_waiting += wants_turn ? 1 : -1;
            is_waiting = wants_turn;
            gate_tell_arbiter();
        }
        if (wants_turn) {
            futex_wait(&page->gate, GATE_CLOSED, poll_ns);
            monitor_count_wanted(lane->device, now_ns, clock_now_ns());
        } else {
            clock_sleep_ns(min_ns(delay_ns, poll_ns));
        }
    }
}

/* Marks the process active, before it stops waiting: the arbiter must not see it idle between. */
static void pass(Lane *lane, bool was_waiting)
{
    PageSlot *slot = job_slot();
    uint32_t device_bit = 1U << lane->device;
    int64_t now_ns = clock_now_ns();

    lane->n_launching++;
    slot->seen_ns = now_ns;
    if (!(slot->active_mask & device_bit) && !atomic_fetch_or(&slot->active_mask, device_bit) &&
        !was_waiting)
        gate_tell_arbiter();
    if (was_waiting)
        slot->n_waiting--;
    if (lane_is_idle(lane))
        lane->progress_ns = now_ns;
}

Lane *gate_enter(CUstream stream)
{
    if (job_slot() && captures_include(stream))
        return NULL;

    Lane *lane = lanes_acquire(stream);

    if (!lane) {
        if (!job_page())
            lanes_allow_usual();
        return NULL;
    }

    int64_t now_ns = clock_now_ns();

    if (gate_is_unwatched(gate_at(now_ns))) {
        lanes_allow_usual();
        monitor_wake();
        lanes_release(lane);
        return NULL;
    }
    wait_for_room(lane, now_ns);
    pass(lane, wait_for_turn(lane, clock_now_ns()));
    return lane;
}

void gate_leave(Lane *lane)
{
    if (!lane)
        return;

    uint64_t window = lane_window(lane, backlog_ns(job_page()->gate));

    lane->n_launched++;
    lane_mark(lane, (window + MARKERS_PER_WINDOW - 1) / MARKERS_PER_WINDOW);
    lane->n_launching--;
    monitor_wake();
    lanes_release(lane);
}
