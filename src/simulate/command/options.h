/* The command line of fairslice simulate. */
#pragma once

#include "simulate/engine.h"
#include "simulate/read/generate.h"

#define MAX_CLUSTERS 8

typedef struct {
    GPtrArray *traces; /* paths, and then NULL */
    Recipe recipe;     /* n_jobs is 0 unless the workload is generated */
    TraceSetting setting;
    const char *speeds_path, *profiles_path;

    const char *clusters[MAX_CLUSTERS]; /* each --gpus, or else each --nodes */
    unsigned n_clusters;
    bool has_gpus, has_nodes;
    unsigned gpus_per_node;

    Policy policies[N_POLICIES];
    unsigned n_policies;
    EngineOptions engine;

    bool json, by_user, by_size, is_quiet;
    const char *csv_path, *report_path, *write_trace_path;
} Options;

/* Like argp, this exits after --help or a wrong call. */
Options options_parse(int argc, char **argv);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)
