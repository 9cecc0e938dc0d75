/* A workload for those who have none. The same recipe gives the same jobs. */
#pragma once

#include "simulate/read/builder.h"

typedef struct {
    size_t n_jobs;
    unsigned n_users;
    double load; /* GPU time asked for, over GPU time there is, while jobs arrive */
    uint64_t seed;

    /* 0 at first. The first cluster sets them, so that any other gets the same jobs. */
    unsigned largest_gang;
    double mean_gap_s;
} Recipe;

Trace *trace_generate(Recipe *recipe, const TraceSetting *setting, GError **error);
