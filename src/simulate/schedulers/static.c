/*
 * Static least-loaded placement, DCUDA's baseline. Jobs start in the order of their arrival on the
 * least loaded GPUs that have the memory, the fastest among equals, and stay there.
 */
#include <math.h>

#include "simulate/scheduler.h"

typedef struct {
    World *world;
    GQueue waiting;
    unsigned *candidates;
    unsigned *chosen;
} Static;

static void *create(World *world, Policy policy, const EngineOptions *options)
{
    unsigned n_gpus = world_cluster(world)->n_gpus;
    Static *self = g_new(Static, 1);

    *self = (Static){world, G_QUEUE_INIT, g_new(unsigned, n_gpus), g_new(unsigned, n_gpus)};
    return self;
}

static void destroy(void *state)
{
    Static *self = state;

    g_queue_clear(&self->waiting);
    g_free(self->candidates);
    g_free(self->chosen);
    g_free(self);
}

static void on_event(void *state, SimJob *job, JobEvent event)
{
    if (event == EVENT_ARRIVED)
        g_queue_push_tail(&((Static *)state)->waiting, job);
}

static int by_load(const void *a, const void *b, void *world)
{
    double first = world_gpu(world, *(const unsigned *)a)->load;
    double second = world_gpu(world, *(const unsigned *)b)->load;

    return (first > second) - (first < second);
}

/* Puts the job's GPUs on @type first among the candidates. Returns their load, or INFINITY. */
static double choose_on(Static *self, const SimJob *job, unsigned type)
{
    const ClusterType *of = &world_cluster(self->world)->types[type];
    uint64_t bytes = world_shared_bytes(self->world, job, type);
    unsigned n_candidates = 0;
    double load = 0;

    if (world_n_idle(self->world, type) >= job->n_gpus) {
        world_pick_idle(self->world, type, job->n_gpus, self->candidates);
        return 0;
    }
    for (unsigned gpu = of->first_gpu; bytes > 0 && gpu < of->first_gpu + of->n_gpus; gpu++) {
        if (world_gpu(self->world, gpu)->free_bytes >= bytes)
            self->candidates[n_candidates++] = gpu;
    }
    if (n_candidates < job->n_gpus)
        return INFINITY;
    g_qsort_with_data(self->candidates, (int)n_candidates, sizeof(unsigned), by_load, self->world);
    for (unsigned i = 0; i < job->n_gpus; i++)
        load += world_gpu(self->world, self->candidates[i])->load;
    return load;
}

static bool try_to_start(Static *self, SimJob *job)
{
    double best_load = INFINITY, best_speed = INFINITY;

    for (unsigned type = 0; type < world_cluster(self->world)->n_types; type++) {
        double load = sim_job_allows(job, type) ? choose_on(self, job, type) : INFINITY;
        double speed = world_told_speed(self->world, job, type);

        if (load < best_load || (load == best_load && speed > best_speed)) {
            best_load = load;
            best_speed = speed;
            memcpy(self->chosen, self->candidates, job->n_gpus * sizeof(unsigned));
        }
    }
    if (isfinite(best_load))
        world_start(self->world, job, self->chosen, true, 0);
    return isfinite(best_load);
}

static bool decide(void *state, double *again_s, GError **error)
{
    Static *self = state;

    while (self->waiting.head && try_to_start(self, self->waiting.head->data))
        g_queue_pop_head(&self->waiting);
    return true;
}

const Scheduler STATIC_SCHEDULER = {
    .is_told_speeds = true,
    .needs_samples = true,
    .create = create,
    .destroy = destroy,
    .on_event = on_event,
    .decide = decide,
};
