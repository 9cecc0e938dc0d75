/* Reading and publishing the shared timeline without locks. See channel.h. */
#include "machine/channel.h"

#define N_DRAFTS (UINT64_C(2) * MAX_CONTEXTS)

/* A dead process's work stays on a GPU that others use for about this long. */
#define PRUNE_PERIOD_NS (5 * NS_PER_MS)

static Timeline *draft_at(Gpu *gpu, uint64_t published)
{
    uint64_t draft = published % N_DRAFTS;

    return &gpu->contexts[draft / 2].drafts[draft % 2];
}

/* A draft is rewritten only once it is no longer published, which the second load would show. */
static uint64_t read_timeline(Gpu *gpu, Timeline *timeline)
{
    for (;;) {
        uint64_t published = atomic_load(&gpu->published);

        timeline_copy(timeline, draft_at(gpu, published));
        atomic_thread_fence(memory_order_acquire);
        if (atomic_load(&gpu->published) == published)
            return published;
    }
}

/* Replaces the timeline with the channel's view, unless it has changed since @seen. */
static bool publish(Channel *channel, uint64_t seen)
{
    uint64_t draft = UINT64_C(2) * channel->submitted.context;

    if (seen % N_DRAFTS == draft)
        draft++;
    timeline_copy(draft_at(channel->gpu, draft), &channel->view);
    return atomic_compare_exchange_strong(&channel->gpu->published, &seen,
                                          (seen / N_DRAFTS + 1) * N_DRAFTS + draft);
}

static void prune(const Machine *machine, Timeline *timeline)
{
    for (uint32_t i = timeline->n_runners; i-- > 0;) {
        const Runner *runner = &timeline->runners[i];

        if (runner->process != machine->self && !machine_is_alive(machine, runner->process, NULL))
            timeline_remove(timeline, runner->context);
    }
}

static bool has_neighbours(const Channel *channel, const Timeline *timeline)
{
    return timeline->n_runners > (timeline_find(timeline, channel->submitted.context) ? 1 : 0);
}

static void record_run(void *data, const Runner *runner, int64_t at_ns)
{
    ContextSlot *slot = &((Gpu *)data)->contexts[runner->context % MAX_CONTEXTS];
    Run *run = &slot->runs[atomic_fetch_add(&slot->n_runs, 1) % RUN_HISTORY];

    atomic_store_explicit(&run->at_ns, at_ns, memory_order_relaxed);
    atomic_store_explicit(&run->served_ns, runner->served_ns, memory_order_release);
}

/* Advances the timeline, then submits @request, if not NULL. @discard drops the work first. */
static void transact(Channel *channel, const Runner *request, bool discard)
{
    Timeline before;

    for (;;) {
        uint64_t seen = read_timeline(channel->gpu, &before);
        int64_t now_ns = clock_now_ns();
        bool changed = request || discard;

        if (discard)
            timeline_remove(&before, channel->submitted.context);
        if (now_ns - before.pruned_ns >= PRUNE_PERIOD_NS && has_neighbours(channel, &before)) {
            prune(channel->machine, &before);
            now_ns = before.pruned_ns = clock_now_ns();
            changed = true;
        }
        timeline_copy(&channel->view, &before);

        unsigned n_runs = timeline_advance(&channel->view, now_ns, NULL, NULL);

        if (request)
            timeline_submit(&channel->view, request);
        if (!changed && n_runs == 0 && channel->view.n_runners == before.n_runners)
            return;
        if (publish(channel, seen)) {
            /* Only now are those runs history, so go over them again. */
            if (n_runs > 0)
                timeline_advance(&before, now_ns, record_run, channel->gpu);
            return;
        }
    }
}

bool channel_open(Channel *channel, const Machine *machine, unsigned gpu)
{
    Gpu *shared = &machine->file->gpus[gpu];
    int slot = machine_claim(machine, shared->context_owners, MAX_CONTEXTS);

    if (slot < 0)
        return false;
    *channel = (Channel){
        .machine = machine,
        .gpu = shared,
        .submitted = {.process = machine->self, .context = slot},
    };
    transact(channel, NULL, true);
    shared->contexts[slot].n_runs = 0;
    shared->context_owners[slot] = machine->self;
    return true;
}

void channel_close(Channel *channel)
{
    transact(channel, NULL, true);
    channel->gpu->context_owners[channel->submitted.context] = 0;
}

void channel_update(Channel *channel)
{
    Runner *request = &channel->submitted;
    bool spinning = channel->n_spinning > 0;
    bool changed = channel->demand_ns != request->demand_ns || spinning != request->spinning;

    request->served_ns = request->demand_ns;
    request->demand_ns = channel->demand_ns;
    request->spinning = spinning;
    transact(channel, changed ? request : NULL, false);

    const Runner *runner = timeline_find(&channel->view, request->context);

    /* A publisher that read the clock before we did can set the service back a little. */
    channel->served_ns =
        max_ns(channel->served_ns, runner ? runner->served_ns : channel->demand_ns);
}

int64_t channel_predict(const Channel *channel, int64_t served_ns)
{
    /* New work can only delay the answer, but a neighbour's death brings it forward. */
    int64_t horizon_ns = has_neighbours(channel, &channel->view) ? 2 * PRUNE_PERIOD_NS : NS_PER_S;

    return timeline_predict(&channel->view, channel->submitted.context, served_ns,
                            channel->view.now_ns + horizon_ns);
}

int64_t channel_recall(const Channel *channel, int64_t served_ns)
{
    ContextSlot *slot = &channel->gpu->contexts[channel->submitted.context];
    uint64_t n_runs = slot->n_runs;

    for (uint64_t age = 1; age <= n_runs && age <= RUN_HISTORY; age++) {
        Run *run = &slot->runs[(n_runs - age) % RUN_HISTORY];
        int64_t start_ns = run->served_ns;

        if (start_ns < served_ns)
            return run->at_ns + (served_ns - start_ns);
    }
    return 0;
}

void channel_observe(const Machine *machine, unsigned gpu, Timeline *timeline)
{
    read_timeline(&machine->file->gpus[gpu], timeline);
    prune(machine, timeline);
    timeline_advance(timeline, clock_now_ns(), NULL, NULL);
}
