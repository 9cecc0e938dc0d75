/* Turns the rows of any format into a Trace that fits a cluster. */
#pragma once

#include "simulate/read/dates.h"
#include "simulate/read/speed_table.h"

#define TRACE_MAX_JOBS 10000000
#define TRACE_MAX_USERS 100000

/* All of it must outlive the builder. */
typedef struct {
    const Cluster *cluster;
    const SpeedTable *speeds; /* or NULL */
    const SpeedTable *origin; /* or NULL: the speeds on another cluster, where durations hold */
    GHashTable *profiles;     /* as profiles_read() gives, or NULL */
    bool has_tenant_per_file;
    bool ignores_types;
    DateOrder date_order;
} TraceSetting;

/* A job as a file has it. What the file does not say is 0, NULL or "". */
typedef struct {
    const char *id;
    const char *name;
    const char *user;
    const char *model;
    const char *types; /* that it may use, separated by ',' or '|' */
    double submit_s;
    double duration_s;
    double steps; /* in place of the duration */
    double estimate_s;
    double utilisation;
    double weight;
    double mem_fraction;
    uint64_t mem_bytes;
    uint64_t min_total_bytes;
    unsigned n_gpus;
    bool has_start;
    double start_s; /* as it really was */
    bool is_unique; /* a second row with its id and times is the same job */
} Row;

typedef struct Builder Builder;

Builder *builder_new(const TraceSetting *setting);
void builder_free(Builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

const TraceSetting *builder_setting(const Builder *builder);

/* Rows that name no user belong to @tenant from now on. */
void builder_start_file(Builder *builder, const char *tenant);

/* Adds the job, or counts why it cannot run. An error does not say where the row is. */
bool builder_add(Builder *builder, const Row *row, GError **error);

void builder_skip(Builder *builder, SkipReason reason);

/* Adds a sentence to the trace's notes, unless it is there. */
void builder_note(Builder *builder, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Returns the trace, or fails if it has no job. Only builder_free() may follow. */
Trace *builder_finish(Builder *builder, GError **error);
