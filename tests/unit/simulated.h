/* Small traces made by hand, and runs of them. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "simulate/engine.h"

#define MAX_MODELS 4

typedef struct {
    Cluster *cluster;
    Trace trace;
    GArray *jobs;
    TraceModel models[MAX_MODELS];
    EngineOptions options;
    Outcome *outcome;
} Lab;

/* Every model starts with speed 1 on every type. */
static inline Lab *lab_new(const char *gpus, unsigned gpus_per_node)
{
    Lab *lab = g_new0(Lab, 1);

    lab->cluster = cluster_parse(gpus, gpus_per_node, NULL);
    assert_non_null(lab->cluster);
    lab->jobs = g_array_new(FALSE, FALSE, sizeof(TraceJob));
    lab->options = ENGINE_DEFAULTS;
    for (unsigned model = 0; model < MAX_MODELS; model++) {
        for (unsigned type = 0; type < CLUSTER_MAX_TYPES; type++)
            lab->models[model].speed[type] = lab->models[model].spread_speed[type] = 1;
    }
    return lab;
}

static inline void lab_free(Lab *lab)
{
    g_clear_pointer(&lab->outcome, outcome_free);
    g_array_unref(lab->jobs);
    cluster_free(lab->cluster);
    g_free(lab);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lab, lab_free)

/* Jobs are added in the order of submission. What is left at 0 gets its default. */
static inline void lab_add(Lab *lab, TraceJob job)
{
    job.n_gpus = MAX(job.n_gpus, 1);
    job.weight = job.weight > 0 ? job.weight : 1;
    job.utilisation = job.utilisation > 0 ? job.utilisation : 1;
    job.types = job.types ? job.types : (1u << lab->cluster->n_types) - 1;
    lab->trace.n_users = MAX(lab->trace.n_users, job.user + 1);
    g_array_append_val(lab->jobs, job);
}
#define ADD(lab, ...) lab_add(lab, (TraceJob){__VA_ARGS__})

/* The outcome lasts until the next run. */
static inline const JobOutcome *lab_run(Lab *lab, Policy policy)
{
    g_autoptr(GError) error = NULL;

    lab->trace.jobs = (TraceJob *)lab->jobs->data;
    lab->trace.n_jobs = lab->jobs->len;
    lab->trace.models = lab->models;
    lab->trace.n_models = MAX_MODELS;
    g_clear_pointer(&lab->outcome, outcome_free);
    lab->outcome = outcome_new(&lab->trace, lab->cluster, false);
    if (!engine_run(policy, &lab->options, lab->outcome, &error))
        fail_msg("%s", error->message);
    outcome_finish(lab->outcome);
    return lab->outcome->jobs;
}

#define assert_near(value, expected)                                                               \
    do {                                                                                           \
        double got = (value), wanted = (expected);                                                 \
                                                                                                   \
        if (!(fabs(got - wanted) <= 1e-6 * (1 + fabs(wanted))))                                    \
            fail_msg("%s is %.9g, not %.9g", #value, got, wanted);                                 \
    } while (0)
