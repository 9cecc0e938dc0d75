/* The nodes that have GPUs, as sinfo lists them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char type[64]; /* of its GPUs; empty unless they are of one type, and that is a feature too */
    unsigned n_gpus;
    unsigned shards_per_gpu;
    uint64_t gpu_bytes; /* from a feature such as gpumem40g, or 0 */
    bool takes_jobs;
} SlurmNode;

/* Returns SlurmNode by name, for all nodes or the one @only. The caller frees the table. */
GHashTable *slurm_nodes(const char *only, GError **error);

/* Returns the first node in a list such as "n[03-07],m1", or NULL if that has no GPUs. */
const SlurmNode *slurm_first_node(GHashTable *nodes, const char *list);
