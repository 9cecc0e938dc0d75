/*
 * The threads that wait for the GPU: the engine's own, the one for host functions, and the
 * program's when it synchronises.
 *
 * The timeline says when work will end, so a waiter sleeps until then and nobody has to wake it.
 * Bells are for the rest: effects, barriers and other contexts.
 */
#include "cuda/engine_private.h"

#include <errno.h>
#include <sys/prctl.h>

#include "util/futex.h"

/* Often enough that a timed event is settled before the timeline's history forgets it. */
#define ENGINE_TICK_NS (100 * NS_PER_MS)

/* A timer fires about this late, so a waiter sets it that much early and spins for the rest. */
#define SPIN_NS (30 * NS_PER_US)

/* A full queue lasts for milliseconds, so it is refilled in batches. */
#define MIN_REFILL_NS (500 * NS_PER_US)

enum {
    BELL_ENGINE,
    BELL_CALLBACKS,
    BELL_NEWS,
    N_BELLS,
};

static _Atomic uint32_t bells[N_BELLS];
static unsigned bells_to_ring;
static unsigned n_listeners;
static bool must_replan;
static int64_t engine_wakes_at_ns; /* 0 while it is awake */
static Op *callbacks;

void threads_replan(void)
{
    must_replan = true;
}

void threads_announce(void)
{
    if (n_listeners > 0)
        bells_to_ring |= 1U << BELL_NEWS;
}

unsigned engine_take_bells(void)
{
    if (must_replan && engine_wakes_at_ns > 0 &&
        engine_next_attention(engine_wakes_at_ns) < engine_wakes_at_ns) {
        bells_to_ring |= 1U << BELL_ENGINE;
        engine_wakes_at_ns = 0;
    }

    unsigned taken = bells_to_ring;

    must_replan = false;
    bells_to_ring = 0;
    return taken;
}

void engine_ring(unsigned mask)
{
    for (int bell = 0; bell < N_BELLS; bell++) {
        if (mask & 1U << bell)
            futex_ring(&bells[bell]);
    }
}

/* Blocks until @bell rings or @until_ns. */
static void wait_for_bell(int bell, int64_t until_ns)
{
    uint32_t rung = bells[bell];

    driver_unlock();
    futex_wait(&bells[bell], rung, until_ns - clock_now_ns());
    driver_lock();
}

/* Blocks until @until_ns. The caller's thread keeps its own timer slack. */
static void sleep_until(int64_t until_ns, int64_t spin_ns)
{
    driver_unlock();
    if (until_ns - clock_now_ns() > spin_ns) {
        struct timespec wake = clock_timespec(until_ns - spin_ns);
        int slack_ns = prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);

        prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL) == EINTR)
            continue;
        prctl(PR_SET_TIMERSLACK, (unsigned long)slack_ns, 0UL, 0UL, 0UL);
    }
    while (clock_now_ns() < until_ns)
        continue;
    driver_lock();
}

static void wait_for_news(void)
{
    n_listeners++;
    wait_for_bell(BELL_NEWS, clock_now_ns() + ENGINE_TICK_NS);
    n_listeners--;
}

/* Runs one effect if any is due, which is quicker than waking the engine's thread for it. */
static bool help(void)
{
    Op *op = engine_claim_effect();

    if (op)
        engine_run_effect(op);
    return op != NULL;
}

void engine_wait(Op *op)
{
    op_ref(op);
    for (engine_progress(); op->state != OP_DONE; engine_progress()) {
        if (help())
            continue;

        const Channel *channel = op->context->channel;

        if (op->state == OP_ISSUED && channel->served_ns < op->end_ns)
            sleep_until(channel_predict(channel, op->end_ns), SPIN_NS);
        else
            wait_for_news();
    }
    op_unref(op);
}

/* Returns the last operation, up to @serial, of one of the queues to drain. */
static Op *find_undrained(const Context *context, bool blocking_only, uint64_t serial)
{
    for (Queue *queue = engine_busy_queues(); queue; queue = queue->next_busy) {
        Op *op = queue->tail->serial <= serial ? queue->tail : queue->head;

        if (op->context != context || op->serial > serial || (blocking_only && !queue->blocking))
            continue;
        while (op->next && op->next->serial <= serial)
            op = op->next;
        return op;
    }
    return NULL;
}

void engine_drain(Context *context, bool blocking_only)
{
    uint64_t serial = engine_serial();

    for (Op *op; (op = find_undrained(context, blocking_only, serial));)
        engine_wait(op);
}

void engine_wait_for_room(Context *context)
{
    for (engine_progress(); context->n_queued >= MAX_QUEUED; engine_progress()) {
        if (help())
            continue;

        const Channel *channel = context->channel;
        int64_t next_end_ns = INT64_MAX;

        for (Queue *queue = engine_busy_queues(); queue; queue = queue->next_busy) {
            const Op *op = queue->head;

            if (op->context == context && op->state == OP_ISSUED && op->end_ns > channel->served_ns)
                next_end_ns = min_ns(next_end_ns, op->end_ns);
        }
        if (next_end_ns == INT64_MAX)
            wait_for_news();
        else
            sleep_until(
                max_ns(channel_predict(channel, next_end_ns), channel->view.now_ns + MIN_REFILL_NS),
                0);
    }
}

static void *run_engine(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    driver_lock();
    for (;;) {
        engine_progress();
        if (help())
            continue;
        engine_wakes_at_ns = engine_next_attention(clock_now_ns() + ENGINE_TICK_NS);
        must_replan = false;
        wait_for_bell(BELL_ENGINE, engine_wakes_at_ns);
        engine_wakes_at_ns = 0;
    }
    return NULL;
}

void threads_call_back(Op *op)
{
    Op **link = &callbacks;

    while (*link)
        link = &(*link)->next_callback;
    *link = op;
    bells_to_ring |= 1U << BELL_CALLBACKS;
}

/* Host functions may block for long, so they do not run in the engine's thread. */
static void *run_callbacks(void *unused)
{
    driver_forbid_calls();
    driver_lock();
    for (;;) {
        Op *op = callbacks;

        if (op) {
            callbacks = op->next_callback;
            engine_run_effect(op);
            engine_progress();
        } else {
            wait_for_bell(BELL_CALLBACKS, clock_now_ns() + 60 * NS_PER_S);
        }
    }
    return NULL;
}

bool threads_start_engine(void)
{
    static bool started;

    if (!started)
        started = driver_start_thread(run_engine, "cuda-engine");
    return started;
}

bool threads_start_callbacks(void)
{
    static bool started;

    if (!started)
        started = driver_start_thread(run_callbacks, "cuda-callbacks");
    return started;
}
