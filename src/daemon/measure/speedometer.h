/*
 * Measures how fast jobs run on each type of GPU. Nothing that a user declares enters into it. It
 * does nothing on a machine with one type. docs/mixed-gpus.md describes the outcome.
 */
#pragma once

#include "daemon/measure/gpu_types.h"

/* Free it after the queue. */
Speedometer *speedometer_new(Daemon *daemon, GError **error);
void speedometer_free(Speedometer *speedometer);

/* Call it on all news of the GPUs, before any plan. Returns whether a speed has come in. */
bool speedometer_read(Speedometer *speedometer);

/* Sets the speeds of @profile, and its work where they tell. They last for the present event. */
void speedometer_describe(Speedometer *speedometer, const Job *job, Profile *profile);

/* Returns a snapshot's typical_speeds. */
const double *speedometer_typical(const Speedometer *speedometer);

/* Returns a new reference: the job's speed on each known type over its slowest, or null. */
json_t *speedometer_view(Speedometer *speedometer, const Job *job);
