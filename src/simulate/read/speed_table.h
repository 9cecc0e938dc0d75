/* Measured speeds of models by GPU type and gang: Gavel's JSON, or a table. */
#pragma once

#include "simulate/trace.h"

#define SPEED_TABLE_MAX_ENTRIES 1024 /* models times gangs */

typedef struct SpeedTable SpeedTable;

/* Fails unless the file has speeds for every type of @cluster, which must outlive the result. */
SpeedTable *speed_table_read(const char *path, const Cluster *cluster, GError **error);
void speed_table_free(SpeedTable *speeds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpeedTable, speed_table_free)

unsigned speed_table_n_models(const SpeedTable *speeds);
const char *speed_table_model_name(const SpeedTable *speeds, unsigned model);

/* Returns the model called @name, in any case, or -1. */
int speed_table_find(const SpeedTable *speeds, const char *name);

/*
 * Sets the speeds of @described, which are all 0 if the model runs on no type of the cluster. A
 * gang that was not measured has the speed per GPU of the nearest smaller one that was, or else of
 * the smallest, so that the job needs the same GPU time; then this returns false.
 */
bool speed_table_describe(const SpeedTable *speeds, unsigned model, unsigned n_gpus,
                          TraceModel *described);

/* As trace_pair_speed(), for jobs of one GPU. */
double speed_table_pair(const SpeedTable *speeds, unsigned own, unsigned partner, unsigned type);
