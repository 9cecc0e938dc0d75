/* What jobs cost their users, in GPU-seconds, and how that is forgotten. Pure. */
#pragma once

/* Usage that halves with every half-life. It starts out zeroed. */
typedef struct {
    double gpu_s;
    double at; /* the time at which it had that value */
} Usage;

/*
 * Returns the cost of a run so far: the larger of the GPU time that it has used and of the GPUs'
 * worth of memory that it has reserved, over the time for which it has. So an idle job with a GPU
 * to itself costs in full, and so does a small one that keeps a GPU busy.
 */
double usage_cost(double gpu_time_s, double reserved_gpus, double elapsed_s);

double usage_at(const Usage *usage, double now, double half_life_s);

/* Adds @gpu_s that were spent evenly between two times, which may lie before earlier charges. */
void usage_charge(Usage *usage, double gpu_s, double from, double until, double half_life_s);
