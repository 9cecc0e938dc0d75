/*
 * fifo starts jobs in the order of their arrival, each on its fastest type with enough idle GPUs.
 *
 * easy adds Lifka's backfilling. The first job that cannot start reserves the type that users'
 * estimates say will have room first, at the shadow time. A later job may start on another type, or
 * if it should end by the shadow time, or within the GPUs that the first will leave over.
 */
#include <math.h>

#include "simulate/schedulers/whole.h"

/* A job without an estimate is given a long one, as by a site's default time limit. */
#define DEFAULT_ESTIMATE_S (365 * 86400.0)

typedef struct {
    World *world;
    bool backfills;
    GQueue waiting;
    GSequence *running; /* Ends, by time; a job's data is its place here */
} Fifo;

typedef struct {
    double at_s;
    const SimJob *job;
} End;

typedef struct {
    unsigned type;
    double shadow_s;
    unsigned n_extra;
} Promise;

static void *create(World *world, Policy policy, const EngineOptions *options)
{
    Fifo *fifo = g_new(Fifo, 1);

    *fifo = (Fifo){world, policy == POLICY_EASY, G_QUEUE_INIT, g_sequence_new(g_free)};
    return fifo;
}

static void destroy(void *state)
{
    Fifo *fifo = state;

    g_queue_clear(&fifo->waiting);
    g_sequence_free(fifo->running);
    g_free(fifo);
}

static void on_event(void *state, SimJob *job, JobEvent event)
{
    Fifo *fifo = state;

    if (event == EVENT_ARRIVED)
        g_queue_push_tail(&fifo->waiting, job);
    else if (event == EVENT_ENDED && fifo->backfills)
        g_sequence_remove(job->data);
}

static double expected_end_s(const Fifo *fifo, const SimJob *job)
{
    return world_now_s(fifo->world) + (job->estimate_s > 0 ? job->estimate_s : DEFAULT_ESTIMATE_S);
}

static int by_time(const void *a, const void *b, void *data)
{
    const End *first = a, *second = b;

    if (first->at_s != second->at_s)
        return first->at_s < second->at_s ? -1 : 1;
    return (first->job->id > second->job->id) - (first->job->id < second->job->id);
}

static void start(Fifo *fifo, GList *link, unsigned type)
{
    SimJob *job = link->data;
    End end = {expected_end_s(fifo, job), job};

    g_queue_delete_link(&fifo->waiting, link);
    whole_start(fifo->world, job, type, fifo->backfills ? job->estimate_s : 0);
    if (fifo->backfills)
        job->data =
            g_sequence_insert_sorted(fifo->running, g_memdup2(&end, sizeof end), by_time, NULL);
}

static Promise reserve(const Fifo *fifo, const SimJob *first)
{
    unsigned n_free[CLUSTER_MAX_TYPES] = {0};
    Promise promise = {.shadow_s = INFINITY};

    for (unsigned type = 0; type < world_cluster(fifo->world)->n_types; type++)
        n_free[type] = world_n_idle(fifo->world, type);
    for (GSequenceIter *place = g_sequence_get_begin_iter(fifo->running);
         !g_sequence_iter_is_end(place); place = g_sequence_iter_next(place)) {
        const End *end = g_sequence_get(place);
        unsigned type = (unsigned)end->job->type;
        /* A job that has outlived its estimate may end at any moment. */
        double at_s = MAX(end->at_s, world_now_s(fifo->world));

        if (at_s > promise.shadow_s)
            break;
        n_free[type] += end->job->n_gpus;
        if (isinf(promise.shadow_s) && sim_job_allows(first, type) && n_free[type] >= first->n_gpus)
            promise = (Promise){.type = type, .shadow_s = at_s};
    }
    promise.n_extra = n_free[promise.type] - first->n_gpus;
    return promise;
}

static bool has_idle_gpu(const World *world)
{
    for (unsigned type = 0; type < world_cluster(world)->n_types; type++) {
        if (world_n_idle(world, type) > 0)
            return true;
    }
    return false;
}

static void backfill(Fifo *fifo)
{
    if (!fifo->waiting.head || !fifo->waiting.head->next || !has_idle_gpu(fifo->world))
        return;

    Promise promise = reserve(fifo, fifo->waiting.head->data);

    for (GList *link = fifo->waiting.head->next, *next; link; link = next) {
        const SimJob *job = link->data;
        bool is_in_time = expected_end_s(fifo, job) <= promise.shadow_s;
        bool may_use_it = is_in_time || job->n_gpus <= promise.n_extra;
        int type = whole_fastest_idle(fifo->world, job, may_use_it ? ~0u : ~(1u << promise.type));

        next = link->next;
        if (type == WORLD_NO_TYPE)
            continue;
        if ((unsigned)type == promise.type && !is_in_time)
            promise.n_extra -= job->n_gpus;
        start(fifo, link, (unsigned)type);
        if (!has_idle_gpu(fifo->world))
            return;
    }
}

static bool decide(void *state, double *again_s, GError **error)
{
    Fifo *fifo = state;

    while (fifo->waiting.head) {
        int type = whole_fastest_idle(fifo->world, fifo->waiting.head->data, ~0u);

        if (type == WORLD_NO_TYPE)
            break;
        start(fifo, fifo->waiting.head, (unsigned)type);
    }
    if (fifo->backfills)
        backfill(fifo);
    return true;
}

const Scheduler FIFO_SCHEDULER = {
    .is_told_speeds = true,
    .create = create,
    .destroy = destroy,
    .on_event = on_event,
    .decide = decide,
};
