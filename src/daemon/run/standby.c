#include "daemon/run/standby.h"

#include "daemon/lab/house.h"
#include "daemon/moves/caps.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/plan.h"
#include "daemon/shares/ledger.h"
#include "util/clock.h"

/* The most that a first CUDA call waits to be noticed. */
static const struct timeval TICK_INTERVAL = {.tv_usec = 25000};
#define REVIEW_INTERVAL_NS (500 * NS_PER_MS)
/* So that a script which runs one program after another keeps its place. */
#define LINGER_NS (5 * NS_PER_S)

struct Standby {
    Daemon *daemon;
    GHashTable *used_at_ns; /* from each running interactive job to an int64_t */
    struct event *tick;
    int64_t reviewed_at_ns;
};

Grant *standby_guess_grants(const Daemon *daemon, const Job *job)
{
    const Demand *demand = &job->request.demand;
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    GpuSet by_kind[PLACEMENT_MAX_GPUS] = {0};

    schedule_describe_gpus(daemon, gpus);
    FOR_EACH_GPU (i, house_managed_gpus(daemon)) {
        if (demand_obstacle_on(demand, &gpus[i]) == OBSTACLE_NONE)
            gpu_set_add(&by_kind[gpus[i].kind], i);
        if (gpu_set_size(by_kind[gpus[i].kind]) == demand->n_gpus)
            return schedule_make_grants(daemon, job, by_kind[gpus[i].kind]);
    }
    return NULL;
}

static void note_use(Standby *standby, const Job *job)
{
    int64_t now_ns = clock_now_ns();

    g_hash_table_insert(standby->used_at_ns, (void *)job, g_memdup2(&now_ns, sizeof now_ns));
}

static void set_grants(Daemon *daemon, Job *job, Grant *grants)
{
    ledger_settle(daemon->ledger, job);
    g_free(job->grants);
    job->grants = grants;
    job->n_grants = grants ? job->request.demand.n_gpus : 0;
    ledger_reprice(daemon->ledger, job);
    caps_note_grants(daemon->caps, job);
    queue_update(daemon->queue, job);
    schedule_note_change(daemon);
}

void standby_grant(Standby *standby, Job *job, Grant *grants)
{
    queue_set_wanting(standby->daemon->queue, job, false);
    set_grants(standby->daemon, job, grants);
    note_use(standby, job);
}

static void heed_calls(Daemon *daemon, Job *job, JobPage *page, bool reviews)
{
    bool is_called = job_page_is_called(page) && !job->is_unwanted;

    if (is_called != job->wants_gpus)
        queue_set_wanting(daemon->queue, job, is_called);
    if (is_called && reviews && plan_decision_of(daemon, job)) {
        g_autofree char *reason = schedule_explain(daemon, job);

        job_page_explain_vacancy(page, reason);
    }
}

static void take_back_if_unused(Standby *standby, Job *job, JobPage *page)
{
    const int64_t *used_at_ns = g_hash_table_lookup(standby->used_at_ns, job);
    g_autoptr(GArray) processes = job_page_processes(page);
    bool is_in_use = processes->len > 0 || job->moves.trip || job->is_unsaved || !used_at_ns;

    for (unsigned i = 0; i < job->n_grants; i++)
        is_in_use |= job->grants[i].driver_bytes > 0;
    if (is_in_use)
        note_use(standby, job);
    else if (clock_now_ns() - *used_at_ns > LINGER_NS && runner_vacate(job))
        set_grants(standby->daemon, job, NULL);
}

static void on_tick(evutil_socket_t fd, short events, void *data)
{
    Standby *standby = data;
    const GPtrArray *running = queue_running(standby->daemon->queue);
    bool reviews = clock_now_ns() - standby->reviewed_at_ns > REVIEW_INTERVAL_NS, has_any = false;

    if (reviews)
        standby->reviewed_at_ns = clock_now_ns();
    for (unsigned i = 0; i < running->len; i++) {
        Job *job = running->pdata[i];
        JobPage *page = (JobPage *)runner_page(job);

        has_any |= job->request.is_interactive;
        if (page && job_is_on_standby(job))
            heed_calls(standby->daemon, job, page, reviews);
        else if (page && job->request.is_interactive && reviews)
            take_back_if_unused(standby, job, page);
    }
    if (has_any)
        evtimer_add(standby->tick, &TICK_INTERVAL);
}

static void on_saved(void *data)
{
    const Standby *standby = data;
    GHashTableIter each;
    Job *job = NULL;

    g_hash_table_iter_init(&each, standby->used_at_ns);
    while (g_hash_table_iter_next(&each, (void **)&job, NULL)) {
        if (job->n_grants > 0)
            runner_occupy(job);
    }
}

static void on_state(Job *job, JobState before, void *data)
{
    Standby *standby = data;

    if (!job->request.is_interactive)
        return;
    g_hash_table_remove(standby->used_at_ns, job);
    evtimer_add(standby->tick, &TICK_INTERVAL);
}

Standby *standby_new(Daemon *daemon)
{
    Standby *standby = g_new(Standby, 1);

    *standby = (Standby){
        .daemon = daemon,
        .used_at_ns = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .tick = evtimer_new(daemon->base, on_tick, standby),
    };
    queue_add_observer(
        daemon->queue,
        &(QueueObserver){.on_state = on_state, .on_saved = on_saved, .data = standby});
    evtimer_add(standby->tick, &TICK_INTERVAL);
    return standby;
}

void standby_free(Standby *standby)
{
    event_free(standby->tick);
    g_hash_table_unref(standby->used_at_ns);
    g_free(standby);
}
