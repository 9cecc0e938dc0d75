/*
 * A workload, fitted to one cluster: every job in it can run there, and types are the cluster's.
 * It holds the truth, lengths included, so an engine must keep it from the policies.
 */
#pragma once

#include "policy/placement.h"
#include "simulate/cluster.h"

/* The model of a job about which nothing is known: speed 1 on every type. */
#define TRACE_PLAIN_MODEL 0

/* A program at one gang size. */
typedef struct {
    const char *name; /* "" for TRACE_PLAIN_MODEL */
    unsigned n_gpus;
    double speed[CLUSTER_MAX_TYPES];        /* alone; 0 where it cannot run */
    double spread_speed[CLUSTER_MAX_TYPES]; /* on more nodes than a gang of its size needs */
    double steps_per_s;                     /* what speed 1 stands for, or 0 */
    float *pairs;                           /* see trace_pair_speed() */
} TraceModel;

typedef struct {
    double submit_s;   /* the first job's is 0, unless the trace counts from 0 itself */
    double duration_s; /* alone, at speed 1, which is that of its model's fastest type; > 0 */
    const char *id;    /* as the trace calls it, or NULL */
    const char *name;  /* what a daemon would know it by, or NULL; equal names are one pointer */
    float estimate_s;  /* the user's, which may be too low; 0 if there is none */
    float utilisation; /* of each GPU while it runs alone, in (0, 1]; 1 if unknown */
    float weight;
    float mem_fraction; /* of a GPU's usable memory, or 0; see trace_job_bytes() */
    uint32_t mem_mib;   /* on each GPU, its context included, or 0 */
    uint32_t n_gpus;
    uint32_t user;
    uint32_t model;
    uint32_t types; /* bit t: type t is allowed, has a speed, and has enough GPUs; never 0 */
} TraceJob;

typedef enum {
    SKIP_NO_GPU,
    SKIP_NEVER_RAN,
    SKIP_NOT_ENDED,
    SKIP_NO_RUN_TIME,
    SKIP_REPEATED,
    SKIP_NO_SPEED,
    SKIP_NO_TYPE,
    SKIP_TOO_MUCH_MEMORY,
    SKIP_TOO_MANY_GPUS,
    N_SKIP_REASONS,
} SkipReason;

typedef struct {
    TraceJob *jobs; /* by submission; ties go by file, then by id, then by row */
    size_t n_jobs;
    char **users;
    unsigned n_users;
    TraceModel *models;
    unsigned n_models;
    size_t skipped[N_SKIP_REASONS];
    double recorded_wait_s; /* the mean of what really happened, or NAN */
    GPtrArray *notes;       /* sentences: what was assumed in reading it */
    GStringChunk *strings;
} Trace;

void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

const char *skip_reason_key(SkipReason reason);

/* Returns "3 without a GPU, 1 that never ran", or "". The caller frees it. */
char *trace_describe_skipped(const Trace *trace);

static inline bool trace_job_allows(const TraceJob *job, unsigned type)
{
    return job->types >> type & 1;
}

/* Returns the seconds of duration_s that @job gets through in a second alone on @type, or 0. */
static inline double trace_job_speed(const Trace *trace, const TraceJob *job, unsigned type)
{
    return trace_job_allows(job, type) ? trace->models[job->model].speed[type] : 0;
}

/* Returns the memory that @job needs on each GPU of @type, or 0 if it needs them whole. */
static inline uint64_t trace_job_bytes(const TraceJob *job, const ClusterType *type)
{
    uint64_t part_mib = (uint64_t)(job->mem_fraction * (double)(type->usable_bytes >> 20));
    uint64_t bytes = MAX(job->mem_mib, part_mib) << 20;

    if (job->mem_mib || job->mem_fraction > 0)
        bytes = MAX(bytes, PLACEMENT_CONTEXT_BYTES);
    return bytes < type->usable_bytes ? bytes : 0;
}

/*
 * Returns the measured part of its speed alone that model @own keeps beside @partner on one GPU
 * of @type, or 0 if that was not measured.
 */
static inline double trace_pair_speed(const Trace *trace, unsigned own, unsigned partner,
                                      unsigned type)
{
    const float *pairs = trace->models[own].pairs;

    return pairs ? pairs[(size_t)partner * CLUSTER_MAX_TYPES + type] : 0;
}
