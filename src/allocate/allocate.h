/*
 * Fair shares over GPU types. Pure: no I/O and no clock. docs/allocate.md says what each policy
 * promises. Schedulers use shares.h, which builds these problems from jobs.
 *
 * A row is a tenant, or one of its job types. Row l gets x[l][j] GPUs of type j, where a fraction
 * is a share of time. Its throughput is the sum of x[l][j] * speed[l][j], in units of one GPU of
 * its slowest usable type. Matrices are stored by rows: [l * n_types + j].
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define ALLOCATE_MAX_TYPES 16
#define ALLOCATE_MAX_ROWS 20000
#define ALLOCATE_MAX_COOP_ROWS 2000 /* that differ, for oef-coop */
#define ALLOCATE_MAX_GPUS 1e6       /* of one type */
#define ALLOCATE_MAX_SPEEDUP 1e4    /* of a row's fastest type over its slowest */
#define ALLOCATE_MAX_WEIGHT_RATIO 1e6

typedef enum {
    ALLOCATE_OEF_COOP, /* the default */
    ALLOCATE_OEF_NONCOOP,
    ALLOCATE_MIXTRAN,
    ALLOCATE_MARKET,
    ALLOCATE_MAX_MIN,
    ALLOCATE_EQUAL,
    ALLOCATE_N_POLICIES,
    /* A baseline for the simulator, not on offer: Gandiva_fair, or mixtran with trading alone. */
    ALLOCATE_TRADING = ALLOCATE_N_POLICIES,
} AllocatePolicy;

/* It owns nothing. Every number is finite and at least 0, unless noted. */
typedef struct {
    unsigned n_rows;
    unsigned n_types;
    const double *gpus;      /* by type */
    const double *speeds;    /* by row and type, in any unit; 0 where the row cannot run */
    const double *weights;   /* by row, above 0 */
    const double *demands;   /* by row: the most GPUs that it can use, or INFINITY */
    const unsigned *tenants; /* by row: whose it is, for mixtran; NULL if each has one row */
} AllocateProblem;

typedef struct {
    double *gpus;        /* by row and type */
    double *throughputs; /* by row */
    double total;
    double objective; /* max-min: the least level; market: sum of weight * log; else the total */
} Allocation;

/* What one solve leaves for the next, which is quicker if the problem is much the same. */
typedef struct AllocateWarm AllocateWarm;

AllocateWarm *allocate_warm_new(void);
void allocate_warm_free(AllocateWarm *warm);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AllocateWarm, allocate_warm_free)

/*
 * Returns the allocation, which the caller frees. Fails with ERROR_USAGE past a limit above, and
 * with ERROR_FAILED if a solver breaks down. @warm may be NULL.
 */
Allocation *allocate_solve(const AllocateProblem *problem, AllocatePolicy policy,
                           AllocateWarm *warm, GError **error);
void allocation_free(Allocation *allocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Allocation, allocation_free)

/* The rest is in shares_dep, and needs no solver. */

const char *allocate_policy_name(AllocatePolicy policy);
bool allocate_policy_parse(const char *name, AllocatePolicy *policy, GError **error);

/* Writes the speeds of @row over that of its slowest usable type; 0 for a type with no GPUs. */
void allocate_speedups(const AllocateProblem *problem, unsigned row, double *speedups);
