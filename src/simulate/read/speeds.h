/* Measured speeds of models by GPU type and gang: Gavel's JSON, or a table. */
#pragma once

#include "simulate/trace.h"

#define SPEEDS_MAX_ENTRIES 1024 /* models times gangs */

typedef struct Speeds Speeds;

/* Fails unless the file has speeds for every type of @cluster, which must outlive the result. */
Speeds *speeds_read(const char *path, const Cluster *cluster, GError **error);
void speeds_free(Speeds *speeds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Speeds, speeds_free)

unsigned speeds_n_models(const Speeds *speeds);
const char *speeds_model_name(const Speeds *speeds, unsigned model);

/* Returns the model called @name, in any case, or -1. */
int speeds_find(const Speeds *speeds, const char *name);

/*
 * Sets the speeds of @described, which are all 0 if the model runs on no type of the cluster. A
 * gang that was not measured has the speed per GPU of the nearest smaller one that was, or else of
 * the smallest, so that the job needs the same GPU time; then this returns false.
 */
bool speeds_describe(const Speeds *speeds, unsigned model, unsigned n_gpus, TraceModel *described);

/* As trace_pair_speed(), for jobs of one GPU. */
double speeds_pair(const Speeds *speeds, unsigned own, unsigned partner, unsigned type);
