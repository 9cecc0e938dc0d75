/* Whole GPUs for the baselines. */
#include "simulate/schedulers/whole.h"

int whole_fastest_idle(const World *world, const SimJob *job, uint32_t types)
{
    int best = WORLD_NO_TYPE;
    double best_speed = 0;

    for (uint32_t left = types & job->types; left; left &= left - 1) {
        unsigned type = (unsigned)__builtin_ctz(left);

        if (world_n_idle(world, type) >= job->n_gpus &&
            world_told_speed(world, job, type) > best_speed) {
            best = (int)type;
            best_speed = world_told_speed(world, job, type);
        }
    }
    return best;
}

void whole_start(World *world, SimJob *job, unsigned type, double predicted_s)
{
    g_autofree unsigned *gpus = g_new(unsigned, job->n_gpus);

    world_pick_idle(world, type, job->n_gpus, gpus);
    world_start(world, job, gpus, false, predicted_s);
}
