/* The policies that can be simulated, and the assumptions of a run. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    POLICY_FAIRSLICE,
    POLICY_FIFO,
    POLICY_SJF,
    POLICY_EASY,
    POLICY_STATIC,
    POLICY_GAVEL,
    POLICY_MIXTRAN,
    POLICY_OEF_COOP,
    POLICY_OEF_NONCOOP,
    POLICY_GAVEL_BLIND,
    POLICY_GAVEL_FIFO,
    POLICY_TRADING,
    POLICY_EQUAL,
    N_POLICIES,
} Policy;

/* The parts of the daemon's scheduler that can be turned off, as bits. */
typedef enum {
    FEATURE_SHARING = 1 << 0,    /* several jobs on a GPU */
    FEATURE_PREEMPTION = 1 << 1, /* any stop or move of a running job */
    FEATURE_CHUNG = 1 << 2,      /* sharing, prediction from progress, and making room */
    FEATURE_GCFS = 1 << 3,       /* time slices by weight, within and across GPUs */
    FEATURE_DCUDA = 1 << 4,      /* moves that balance load or save energy */
    FEATURE_MIXTRAN = 1 << 5,    /* measuring speeds by type, and steering jobs by them */
    FEATURE_OEF = 1 << 6,        /* users' shares of each type */
} Feature;

typedef struct {
    /* Fractions of the jobs. The seed decides which jobs they are. */
    double restartable; /* can start again from a checkpoint of their own, on any type */
    double progress;    /* report their progress */
    double movable;     /* can be suspended and migrated by the driver */
    uint64_t seed;

    double restart_cost_s;
    unsigned without; /* Features */

    /* Of the policies that work in rounds, which otherwise pay the restart cost like any other. */
    bool has_free_rounds;
    double reallocate_s; /* the least time between Gavel's allocations */
} EngineOptions;

#define ENGINE_DEFAULTS                                                                            \
    ((EngineOptions){.restartable = 1,                                                             \
                     .progress = 1,                                                                \
                     .movable = 1,                                                                 \
                     .seed = 1,                                                                    \
                     .restart_cost_s = 30,                                                         \
                     .reallocate_s = 1920})

const char *policy_name(Policy policy);

/* Returns a few words on what the policy does. */
const char *policy_summary(Policy policy);

/* Returns what the policy is told that no daemon could know, in a few words; or NULL. */
const char *policy_privilege(Policy policy);

/* An error lists the names. */
bool policy_parse(const char *name, Policy *policy, GError **error);

/* Adds those of a list such as "sharing,dcuda" to @features. An error lists the names. */
bool features_parse(const char *names, unsigned *features, GError **error);

/* @feature is one bit. Returns NULL past the last. */
const char *feature_name(Feature feature);
