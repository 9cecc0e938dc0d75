/* The interior-point method behind the market. */
#pragma once

#include "allocate/solvers.h"

typedef struct {
    double *gpus;                      /* by row and type; the caller provides the room */
    double prices[ALLOCATE_MAX_TYPES]; /* of one GPU, where all budgets together are 1 */
    bool *is_doubtful; /* by row and type: next to no GPUs, at next to no loss; likewise */
} Equilibrium;

/*
 * Maximises the sum of weight * log(throughput) for a reduced problem, with every row at or above
 * its entry in @floors, which may be NULL. Returns how far from optimal it stopped, as a fraction.
 */
double interior_solve(const AllocateProblem *problem, const double *floors, Equilibrium *result);
