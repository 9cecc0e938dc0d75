/* The GPUs of a simulation. They are numbered by type, and within a type by node. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CLUSTER_MAX_TYPES 16
#define CLUSTER_MAX_GPUS 16384

typedef struct {
    char *name; /* in lower case */
    unsigned first_gpu;
    unsigned n_gpus;
    uint64_t total_bytes;
    uint64_t usable_bytes; /* without the driver's reserve */
    double peak_watts;
    double idle_watts;
    bool is_guessed; /* its name is not known, so it has a V100's memory or power */
} ClusterType;

typedef struct {
    unsigned type;
    unsigned node; /* counted over the whole cluster; a node's GPUs are of one type */
} ClusterGpu;

typedef struct {
    ClusterType types[CLUSTER_MAX_TYPES];
    unsigned n_types;
    ClusterGpu *gpus;
    unsigned n_gpus;
    unsigned n_nodes;
    bool is_unnamed; /* its one type stands for any that a job asks for */
    bool has_nodes;  /* if not, each type is one node */
} Cluster;

/*
 * Reads "64" or "v100=12,k80=4", where a count may be followed by ":MEMORY" and ":WATTS".
 * @gpus_per_node may be 0. Returns NULL with @error set. The caller frees the cluster.
 */
Cluster *cluster_parse(const char *spec, unsigned gpus_per_node, GError **error);

/* Reads a table of nodes with the columns "gpu" and "model", as Alibaba publishes. */
Cluster *cluster_read_nodes(const char *path, GError **error);

void cluster_free(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_free)

/* Whether @type is called @name, or is a size of it as "a100-80gb" is of "a100". */
bool cluster_type_is_of(const ClusterType *type, const char *name);

/* Returns the index of the type called @name, in any case, or -1. */
int cluster_find_type(const Cluster *cluster, const char *name);
