/* Watches the pages of elastic jobs for wishes and peaks, and puts the policy's caps into force. */
#include "daemon/moves/caps.h"

#include "daemon/measure/peaks.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/schedule.h"
#include "daemon/shares/ledger.h"
#include "policy/elastic.h"
#include "util/clock.h"
#include "util/units.h"

/* The most that an allocation beyond the cap waits to be noticed. */
static const struct timeval TICK_INTERVAL = {.tv_usec = 25000};
#define PLAN_INTERVAL_NS (500 * NS_PER_MS)
/* A wish that is met sooner is not worth telling. */
#define TELL_AFTER_NS NS_PER_S
/* No job asks for headroom in the last part of a card, where a display may be in its way. */
#define MOST_PERCENT 90

/* What has been seen of a running elastic job. */
typedef struct {
    uint64_t wish_bytes;
    int64_t wishing_since_ns;
    bool is_told;
    uint64_t fit_bytes; /* for its peak */
    int64_t steady_since_ns;
    uint64_t expected_bytes;
} Growth;

struct Caps {
    Daemon *daemon;
    Peaks *peaks;
    GHashTable *growths; /* by their jobs */
    struct event *tick;
    bool has_news;
    int64_t planned_at_ns;
};

static bool is_elastic(const Job *job)
{
    return job->n_grants > 0 && job->grants[0].max_cap_bytes > 0;
}

static double seconds_since(int64_t time_ns)
{
    return (double)(clock_now_ns() - time_ns) / NS_PER_S;
}

/* Gives an elastic @request without a size that of the user's last job like it, if there is one. */
static void recall(const Caps *caps, uid_t uid, Request *request)
{
    Demand *demand = &request->demand, ample = *demand;

    if (!demand->is_elastic || !demand_is_whole(demand))
        return;

    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    unsigned n_gpus = schedule_describe_gpus(caps->daemon, gpus);
    uint64_t peak_bytes = peaks_find(caps->peaks, uid, request);
    ample.mem_bytes = elastic_fit_bytes(peak_bytes) / MOST_PERCENT * 100;
    if (peak_bytes > 0 && demand_obstacle(&ample, gpus, n_gpus) == OBSTACLE_NONE)
        demand->mem_bytes = elastic_fit_bytes(peak_bytes);
}

void caps_prepare(const Caps *caps, uid_t uid, Request *request, unsigned n_gpus_before,
                  const json_t *given, int64_t likeness)
{
    const Config *config = caps->daemon->config;
    const GpuMemSetting *usual =
        request->is_interactive ? &config->interactive_gpu_mem : &config->default_gpu_mem;
    unsigned n_gpus = request->demand.n_gpus;

    if (n_gpus != n_gpus_before)
        request->likeness = likeness;
    if (n_gpus > 0 && n_gpus_before == 0 && !request_names_gpu_mem(given)) {
        request->demand.is_elastic = usual->is_auto;
        request->demand.mem_bytes = usual->bytes;
        request->demand.mem_fraction = usual->fraction;
    }
    recall(caps, uid, request);
}

/* The rest of a sweep need not each start on a GPU of its own. */
static void learn(const Caps *caps, const Job *job)
{
    Queue *queue = caps->daemon->queue;
    uint64_t known_bytes = peaks_find(caps->peaks, job->uid, &job->request);

    peaks_put(caps->peaks, job);
    for (const GList *link = queue_all(queue)->head; link && known_bytes == 0; link = link->next) {
        Job *other = link->data;
        Request *request = &other->request;

        if (!job_is_waiting(other) || other->uid != job->uid || !request->demand.is_elastic ||
            request->likeness != job->request.likeness || !demand_is_whole(&request->demand))
            continue;
        recall(caps, other->uid, request);
        queue_update(queue, other);
    }
}

static uint64_t read_wish(const Job *job)
{
    uint64_t wish_bytes = 0;

    for (unsigned i = 0; runner_page(job) && i < job->n_grants; i++)
        wish_bytes = MAX(wish_bytes, job_page_wish(runner_page(job), i));
    return wish_bytes;
}

static Growth *growth_of(const Caps *caps, const Job *job)
{
    Growth *growth = g_hash_table_lookup(caps->growths, job);

    if (!growth) {
        uint64_t known_bytes = peaks_find(caps->peaks, job->uid, &job->request);

        growth = g_new0(Growth, 1);
        growth->expected_bytes = known_bytes;
        g_hash_table_insert(caps->growths, (void *)job, growth);
    }
    return growth;
}

static void look_at(Caps *caps, Job *job, int64_t now_ns)
{
    Growth *growth = growth_of(caps, job);
    uint64_t wish_bytes = read_wish(job);
    uint64_t fit_bytes = job->peak_bytes > 0 ? elastic_fit_bytes(job->peak_bytes) : 0;

    if (growth->wish_bytes == 0)
        growth->wishing_since_ns = now_ns;
    if (wish_bytes > 0 || fit_bytes != growth->fit_bytes)
        growth->steady_since_ns = now_ns;

    bool is_told = wish_bytes > 0 && now_ns - growth->wishing_since_ns > TELL_AFTER_NS;
    job->revision += is_told != growth->is_told;
    caps->has_news |=
        wish_bytes != growth->wish_bytes || now_ns - caps->planned_at_ns > PLAN_INTERVAL_NS;
    growth->is_told = is_told;
    growth->wish_bytes = wish_bytes;
    growth->fit_bytes = fit_bytes;
}

static void on_tick(evutil_socket_t fd, short events, void *data)
{
    Caps *caps = data;
    const GPtrArray *running = queue_running(caps->daemon->queue);

    for (unsigned i = 0; i < running->len; i++) {
        if (is_elastic(running->pdata[i]))
            look_at(caps, running->pdata[i], clock_now_ns());
    }
    if (caps->has_news)
        schedule_note_change(caps->daemon);
    if (caps_are_elastic(caps))
        evtimer_add(caps->tick, &TICK_INTERVAL);
}

bool caps_are_elastic(const Caps *caps)
{
    return g_hash_table_size(caps->growths) > 0;
}

bool caps_take_news(Caps *caps)
{
    bool had_news = caps->has_news;

    if (had_news)
        caps->planned_at_ns = clock_now_ns();
    caps->has_news = false;
    return had_news;
}

void caps_describe_holder(const Caps *caps, const Job *job, Holder *holder)
{
    const Growth *growth = g_hash_table_lookup(caps->growths, job);

    if (!growth)
        return;
    holder->wish_bytes = growth->wish_bytes;
    holder->wishing_s = seconds_since(growth->wishing_since_ns);
    holder->steady_s = growth->fit_bytes > 0 ? seconds_since(growth->steady_since_ns) : 0;
    holder->expected_bytes = growth->expected_bytes;
}

static void set_size(Job *job, uint64_t bytes)
{
    job->request.demand.mem_bytes = bytes;
    job->request.demand.mem_fraction = 0;
}

void caps_resize(Caps *caps, Job *job, uint64_t cap_bytes)
{
    Growth *growth = g_hash_table_lookup(caps->growths, job);
    JobPage *page = (JobPage *)runner_page(job);
    uint64_t most_bytes = 0;

    if (!page || !growth)
        return;
    ledger_settle(caps->daemon->ledger, job);
    /* An answer wakes the job's threads, which may take a moment to withdraw their wish. */
    growth->wish_bytes = 0;
    for (unsigned i = 0; i < job->n_grants; i++) {
        Grant *grant = &job->grants[i];

        if (cap_bytes == ELASTIC_DENIAL)
            job_page_deny(page, i);
        else
            grant->cap_bytes = job_page_set_cap(page, i, MIN(cap_bytes, grant->max_cap_bytes));
        most_bytes = MAX(most_bytes, grant->cap_bytes);
    }
    /* The job may have outgrown the new cap meanwhile. The next plan must not ask for it again. */
    runner_read_usage(job);
    if (cap_bytes != ELASTIC_DENIAL) {
        ledger_reprice(caps->daemon->ledger, job);
        if (cap_bytes == growth->fit_bytes)
            learn(caps, job);
        set_size(job, most_bytes);
        queue_update(caps->daemon->queue, job);
    }
    caps->has_news = true;
    schedule_note_change(caps->daemon);
}

char *caps_explain(const Caps *caps, const Job *job)
{
    const Growth *growth = g_hash_table_lookup(caps->growths, job);

    if (!growth || !growth->is_told || growth->wish_bytes == 0)
        return NULL;
    return g_strdup_printf("it needs %s of GPU memory, and waits for its neighbours to make room",
                           size_format(growth->wish_bytes).text);
}

/* It is to come back with room for the allocation that it waits in, and with little to spare. */
static void size_for_return(Job *job, uint64_t wish_bytes)
{
    const Grant *first = &job->grants[0];
    uint64_t bytes = MIN(elastic_fit_bytes(MAX(job->peak_bytes, wish_bytes)),
                         first->max_cap_bytes / 100 * MOST_PERCENT);

    bytes = wish_bytes > 0 ? MAX(bytes, wish_bytes) : MIN(bytes, first->cap_bytes);
    for (unsigned i = 0; i < job->n_grants; i++)
        bytes = MAX(bytes, MIN(job->grants[i].image_bytes, first->max_cap_bytes));
    for (unsigned i = 0; i < job->n_grants; i++)
        job->grants[i].cap_bytes = bytes;
    set_size(job, bytes);
}

void caps_note_grants(Caps *caps, const Job *job)
{
    if (is_elastic(job))
        evtimer_add(caps->tick, &TICK_INTERVAL);
    else
        g_hash_table_remove(caps->growths, job);
}

uint64_t caps_suggest(const Daemon *daemon, const Job *job)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    uint64_t bytes = elastic_fit_bytes(job->peak_bytes), most_bytes = 0;

    if (job->peak_bytes == 0 && !job->warnings[WARNING_CAP_REACHED])
        return 0;
    /* What it would have asked for after the refusal cannot be known. */
    if (job->state == JOB_FAILED && job->warnings[WARNING_CAP_REACHED])
        bytes = MAX(bytes, elastic_fit_bytes(job->needed_bytes));
    if (job->state == JOB_FAILED && job->warnings[WARNING_CAP_REACHED] && job->n_grants > 0)
        bytes = MAX(bytes, (2 * job->grants[0].cap_bytes + GIB - 1) / GIB * GIB);
    for (unsigned i = 0; i < inventory->n_gpus; i++)
        most_bytes =
            MAX(most_bytes, inventory->gpus[i].total_bytes - inventory->gpus[i].driver_bytes);
    return most_bytes > 0 ? MIN(bytes, most_bytes / MIB * MIB) : bytes;
}

static void on_state(Job *job, JobState before, void *data)
{
    Caps *caps = data;
    bool ran_its_course = job->state == JOB_COMPLETED || job->state == JOB_TIMEOUT;

    if (job->state == JOB_RUNNING && is_elastic(job))
        evtimer_add(caps->tick, &TICK_INTERVAL);
    if (before == JOB_RUNNING)
        g_hash_table_remove(caps->growths, job);
    if (before == JOB_RUNNING && job->state == JOB_SUSPENDED && is_elastic(job))
        size_for_return(job, read_wish(job));
    else if (job_is_waiting(job) && is_elastic(job) && !demand_is_whole(&job->request.demand))
        set_size(job,
                 MIN(job->grants[0].cap_bytes, job->grants[0].max_cap_bytes / 100 * MOST_PERCENT));
    if (ran_its_course && job->peak_bytes > 0 && !job->warnings[WARNING_CAP_REACHED])
        learn(caps, job);
}

Caps *caps_new(Daemon *daemon, GError **error)
{
    Peaks *peaks = peaks_new(daemon, error);

    if (!peaks)
        return NULL;

    Caps *caps = g_new(Caps, 1);
    *caps = (Caps){
        .daemon = daemon,
        .peaks = peaks,
        .growths = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .tick = evtimer_new(daemon->base, on_tick, caps),
    };
    queue_add_observer(daemon->queue, &(QueueObserver){.on_state = on_state, .data = caps});
    evtimer_add(caps->tick, &TICK_INTERVAL);
    return caps;
}

void caps_free(Caps *caps)
{
    event_free(caps->tick);
    g_hash_table_unref(caps->growths);
    peaks_free(caps->peaks);
    g_free(caps);
}
