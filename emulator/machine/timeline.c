/* Round robin over contexts, in virtual time. The rules are in timeline.h. */
#include "machine/timeline.h"

#include <stddef.h>
#include <string.h>

void timeline_copy(Timeline *to, const Timeline *from)
{
    memcpy(to, from, offsetof(Timeline, runners));
    if (to->n_runners > MAX_CONTEXTS)
        to->n_runners = MAX_CONTEXTS;
    memcpy(to->runners, from->runners, to->n_runners * sizeof(Runner));
}

static uint32_t position_of(const Timeline *timeline, uint32_t context)
{
    uint32_t i = 0;

    while (i < timeline->n_runners && timeline->runners[i].context != context)
        i++;
    return i;
}

const Runner *timeline_find(const Timeline *timeline, uint32_t context)
{
    uint32_t i = position_of(timeline, context);

    return i < timeline->n_runners ? &timeline->runners[i] : NULL;
}

static void remove_at(Timeline *timeline, uint32_t i)
{
    timeline->n_runners--;
    memmove(&timeline->runners[i], &timeline->runners[i + 1],
            (timeline->n_runners - i) * sizeof(Runner));
    if (i == 0)
        timeline->quantum_left_ns = 0;
}

void timeline_remove(Timeline *timeline, uint32_t context)
{
    uint32_t i = position_of(timeline, context);

    if (i < timeline->n_runners)
        remove_at(timeline, i);
}

void timeline_submit(Timeline *timeline, const Runner *request)
{
    uint32_t i = position_of(timeline, request->context);

    if (i < timeline->n_runners) {
        Runner *runner = &timeline->runners[i];

        /* It was only spinning, so its service starts afresh in the middle of its turn. */
        if (i == 0 && runner->served_ns == runner->demand_ns)
            timeline->run_reported = false;
        runner->demand_ns = request->demand_ns;
        runner->spinning = request->spinning;
    } else if (i < MAX_CONTEXTS) {
        timeline->runners[timeline->n_runners++] = *request;
    }
}

static void begin_turn(Timeline *timeline)
{
    uint32_t context = timeline->runners[0].context;

    timeline->switch_left_ns = context == timeline->loaded ? 0 : SWITCH_NS;
    timeline->loaded = context;
    timeline->quantum_left_ns = QUANTUM_NS;
    timeline->run_reported = false;
}

/* Serves the first runner until its turn ends or @until_ns. */
static void serve(Timeline *timeline, int64_t until_ns)
{
    Runner *runner = &timeline->runners[0];
    int64_t span_ns = until_ns - timeline->now_ns;

    if (!runner->spinning)
        span_ns = min_ns(span_ns, runner->demand_ns - runner->served_ns);
    if (timeline->n_runners > 1) {
        span_ns = min_ns(span_ns, timeline->quantum_left_ns);
        timeline->quantum_left_ns -= span_ns;
    } else {
        /* With nobody waiting, one quantum follows another. */
        int64_t used_ns = QUANTUM_NS - timeline->quantum_left_ns + span_ns;

        timeline->quantum_left_ns = QUANTUM_NS - used_ns % QUANTUM_NS;
    }
    runner->served_ns = min_ns(runner->demand_ns, runner->served_ns + span_ns);
    timeline->busy_ns += span_ns;
    timeline->now_ns += span_ns;

    if (runner->served_ns == runner->demand_ns && !runner->spinning) {
        remove_at(timeline, 0);
    } else if (timeline->quantum_left_ns == 0) {
        Runner preempted = *runner;

        remove_at(timeline, 0);
        timeline->runners[timeline->n_runners++] = preempted;
    }
}

static unsigned run_until(Timeline *timeline, int64_t until_ns, RunObserver *observer, void *data)
{
    unsigned n_runs = 0;

    while (timeline->now_ns < until_ns) {
        if (timeline->n_runners == 0) {
            timeline->now_ns = until_ns;
        } else if (timeline->quantum_left_ns <= 0) {
            begin_turn(timeline);
        } else if (timeline->switch_left_ns > 0) {
            int64_t span_ns = min_ns(timeline->switch_left_ns, until_ns - timeline->now_ns);

            timeline->switch_left_ns -= span_ns;
            timeline->now_ns += span_ns;
        } else if (!timeline->run_reported) {
            timeline->run_reported = true;
            n_runs++;
            if (observer)
                observer(data, &timeline->runners[0], timeline->now_ns);
        } else {
            serve(timeline, until_ns);
        }
    }
    return n_runs;
}

unsigned timeline_advance(Timeline *timeline, int64_t now_ns, RunObserver *observer, void *data)
{
    int64_t latest_ns = now_ns - now_ns % SAMPLE_PERIOD_NS;
    unsigned n_runs = 0;

    /* Only the last two period boundaries matter to the sample. */
    for (int64_t at_ns = latest_ns - SAMPLE_PERIOD_NS; at_ns <= now_ns; at_ns += SAMPLE_PERIOD_NS) {
        if (at_ns <= timeline->now_ns)
            continue;
        n_runs += run_until(timeline, at_ns, observer, data);
        timeline->sampled_busy_ns = timeline->busy_ns - timeline->busy_at_sample_ns;
        timeline->busy_at_sample_ns = timeline->busy_ns;
    }
    return n_runs + run_until(timeline, now_ns, observer, data);
}

int64_t timeline_predict(const Timeline *timeline, uint32_t context, int64_t served_ns,
                         int64_t limit_ns)
{
    Timeline future;

    timeline_copy(&future, timeline);
    while (future.now_ns < limit_ns) {
        const Runner *runner = timeline_find(&future, context);

        if (!runner || runner->served_ns >= served_ns)
            return future.now_ns;

        /* Step by the least time that it could take, so as never to pass the answer. */
        int64_t least_ns = served_ns - runner->served_ns;

        if (runner != future.runners) {
            const Runner *holder = future.runners;
            int64_t turn_ns = future.quantum_left_ns > 0 ? future.quantum_left_ns : QUANTUM_NS;

            if (!holder->spinning)
                turn_ns = min_ns(turn_ns, holder->demand_ns - holder->served_ns);
            least_ns += turn_ns + SWITCH_NS;
        } else if (future.quantum_left_ns > 0) {
            least_ns += future.switch_left_ns;
        } else if (future.loaded != context) {
            least_ns += SWITCH_NS;
        }
        run_until(&future, min_ns(future.now_ns + least_ns, limit_ns), NULL, NULL);
    }
    return limit_ns;
}
