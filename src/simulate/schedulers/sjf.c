/*
 * Shortest job first, by true lengths: of the waiting jobs that fit, the shortest starts on its
 * fastest type with enough idle GPUs. Nothing is reserved and nothing is stopped.
 */
#include "simulate/schedulers/whole.h"

/* Waiting jobs that fit in the same places, so that only the shortest need be tried. */
typedef struct {
    unsigned n_gpus;
    uint32_t types;
    GSequence *jobs;
} Shape;

typedef struct {
    World *world;
    GArray *shapes;
} Sjf;

static void *create(World *world, Policy policy, const EngineOptions *options)
{
    Sjf *sjf = g_new(Sjf, 1);

    *sjf = (Sjf){world, g_array_new(FALSE, FALSE, sizeof(Shape))};
    return sjf;
}

static void destroy(void *state)
{
    Sjf *sjf = state;

    for (unsigned i = 0; i < sjf->shapes->len; i++)
        g_sequence_free(g_array_index(sjf->shapes, Shape, i).jobs);
    g_array_unref(sjf->shapes);
    g_free(sjf);
}

static int by_length(const void *a, const void *b, void *world)
{
    const SimJob *first = a, *second = b;
    double first_s = world_told_length_s(world, a), second_s = world_told_length_s(world, b);

    if (first_s != second_s)
        return first_s < second_s ? -1 : 1;
    return (first->id > second->id) - (first->id < second->id);
}

static GSequence *queue_for(Sjf *sjf, const SimJob *job)
{
    for (unsigned i = 0; i < sjf->shapes->len; i++) {
        const Shape *shape = &g_array_index(sjf->shapes, Shape, i);

        if (shape->n_gpus == job->n_gpus && shape->types == job->types)
            return shape->jobs;
    }

    Shape shape = {job->n_gpus, job->types, g_sequence_new(NULL)};
    g_array_append_val(sjf->shapes, shape);
    return shape.jobs;
}

static void on_event(void *state, SimJob *job, JobEvent event)
{
    Sjf *sjf = state;

    if (event == EVENT_ARRIVED)
        job->data = g_sequence_insert_sorted(queue_for(sjf, job), job, by_length, sjf->world);
}

static SimJob *shortest_that_fits(const Sjf *sjf)
{
    SimJob *best = NULL;

    for (unsigned i = 0; i < sjf->shapes->len; i++) {
        GSequence *jobs = g_array_index(sjf->shapes, Shape, i).jobs;

        if (g_sequence_is_empty(jobs))
            continue;

        SimJob *job = g_sequence_get(g_sequence_get_begin_iter(jobs));
        if (whole_fastest_idle(sjf->world, job, ~0u) != WORLD_NO_TYPE &&
            (!best || by_length(job, best, sjf->world) < 0))
            best = job;
    }
    return best;
}

static bool decide(void *state, double *again_s, GError **error)
{
    Sjf *sjf = state;

    for (SimJob *job; (job = shortest_that_fits(sjf));) {
        g_sequence_remove(job->data);
        whole_start(sjf->world, job, (unsigned)whole_fastest_idle(sjf->world, job, ~0u), 0);
    }
    return true;
}

const Scheduler SJF_SCHEDULER = {
    .is_told_speeds = true,
    .is_told_lengths = true,
    .create = create,
    .destroy = destroy,
    .on_event = on_event,
    .decide = decide,
};
