/*
 * Checks an allocation from its numbers alone. It shares no code with the policies' solvers, so it
 * also checks them. Under a demand limit, GPUs are worth to a row what the fastest of them are, up
 * to its demand. Differences of less than AUDIT_TOLERANCE, as a fraction, do not count.
 */
#pragma once

#include "allocate/allocate.h"

#define AUDIT_TOLERANCE 1e-6
#define AUDIT_NOBODY (-1)

typedef struct {
    bool is_over_limit; /* it has more than its demand, or a type that it cannot use */
    double throughput;
    double equal_split; /* its throughput from its weight's part of every type */
    bool is_below_equal;
    int envied;        /* the row whose GPUs, scaled by weight, it would most rather have */
    double envy;       /* what it would gain by them, as a fraction of what they are worth */
    double could_gain; /* throughput, in one reallocation by which nobody loses */
} AuditRow;

typedef struct {
    bool is_feasible;
    bool is_envy_free;
    bool has_sharing_incentive; /* nobody is below an equal split */
    bool is_pareto_efficient;
    double used[ALLOCATE_MAX_TYPES];
    bool is_overbooked[ALLOCATE_MAX_TYPES];
    AuditRow *rows;
} Audit;

/* @gpus is by row and type. Returns the audit, which the caller frees, or NULL with @error set. */
Audit *audit_new(const AllocateProblem *problem, const double *gpus, GError **error);
void audit_free(Audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Audit, audit_free)

/* For audit.c: fills in could_gain and is_pareto_efficient. @problem's speeds are speed-ups. */
bool audit_pareto(const AllocateProblem *problem, const double *gpus, Audit *audit, GError **error);
