/* Carries out a round's assignment. */
#include "simulate/schedulers/rounds.h"

#include "simulate/schedulers/whole.h"

void rounds_init(Rounds *rounds, World *world, Stop stop)
{
    *rounds = (Rounds){.world = world, .stop = stop, .to_start = g_ptr_array_new()};
}

void rounds_clear(Rounds *rounds)
{
    while (rounds->entrants.head)
        rounds_leave(rounds, rounds->entrants.head->data);
    g_ptr_array_unref(rounds->to_start);
}

void *rounds_enter(Rounds *rounds, SimJob *job, size_t size)
{
    Entrant *entrant = g_malloc0(size);

    *entrant = (Entrant){job, WORLD_NO_TYPE, {.data = entrant}};
    job->data = entrant;
    g_queue_push_tail_link(&rounds->entrants, &entrant->link);
    return entrant;
}

void rounds_leave(Rounds *rounds, Entrant *entrant)
{
    rounds->n_scheduled -= entrant->type != WORLD_NO_TYPE;
    g_queue_unlink(&rounds->entrants, &entrant->link);
    g_free(entrant);
}

bool rounds_is_pinned(const Entrant *entrant)
{
    const SimJob *job = entrant->job;

    return job->phase == PHASE_ENTERING || (job->phase == PHASE_RUNNING && !job->is_restartable);
}

static int by_falling_size(const void *a, const void *b)
{
    return (int)(*(Entrant *const *)b)->job->n_gpus - (int)(*(Entrant *const *)a)->job->n_gpus;
}

void rounds_begin(Rounds *rounds)
{
    g_ptr_array_set_size(rounds->to_start, 0);
    rounds->n_scheduled = 0;
    for (GList *link = rounds->entrants.head; link; link = link->next) {
        Entrant *entrant = link->data;
        SimJob *job = entrant->job;
        bool has_gpus = job->phase == PHASE_RUNNING || job->phase == PHASE_ENTERING;

        rounds->n_scheduled += entrant->type != WORLD_NO_TYPE;
        if (has_gpus && entrant->type == job->type)
            continue;
        if (has_gpus)
            world_stop(rounds->world, job, rounds->stop);
        if (entrant->type != WORLD_NO_TYPE)
            g_ptr_array_add(rounds->to_start, entrant);
    }
    g_ptr_array_sort(rounds->to_start, by_falling_size);
}

void rounds_proceed(Rounds *rounds)
{
    unsigned n_left = 0;

    for (unsigned i = 0; i < rounds->to_start->len; i++) {
        Entrant *entrant = rounds->to_start->pdata[i];
        unsigned type = (unsigned)entrant->type;

        if (entrant->job->phase == PHASE_WAITING &&
            world_n_idle(rounds->world, type) >= entrant->job->n_gpus)
            whole_start(rounds->world, entrant->job, type, 0);
        else
            rounds->to_start->pdata[n_left++] = entrant;
    }
    g_ptr_array_set_size(rounds->to_start, (int)n_left);
}
