/* What the baselines that hand out whole GPUs have in common. */
#pragma once

#include "simulate/scheduler.h"

/* Returns the job's fastest type among @types that has enough idle GPUs, or WORLD_NO_TYPE. */
int whole_fastest_idle(const World *world, const SimJob *job, uint32_t types);

/* Starts @job on idle GPUs of @type, which has enough. */
void whole_start(World *world, SimJob *job, unsigned type, double predicted_s);
