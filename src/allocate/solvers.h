/*
 * One solver for each policy. They take a reduced problem: speeds are speed-ups, weights add up to
 * 1, every row can use some type and wants some GPUs, every type has GPUs and a row that can use
 * it, and a demand that could never be met is INFINITY. They write to @gpus, which starts at 0.
 */
#pragma once

#include <math.h>

#include "allocate/allocate.h"
#include "allocate/vectors.h"

typedef struct EnvyBasis EnvyBasis;

void equal_solve(const AllocateProblem *problem, double *gpus);
bool mixtran_solve(const AllocateProblem *problem, double *gpus, GError **error);
bool market_solve(const AllocateProblem *problem, double *gpus, GError **error);

/* Improves the allocation that is in @gpus. */
void trade(const AllocateProblem *problem, double *gpus);

/* Raises every row's throughput in proportion to its entry in @rates, for as long as each can. */
bool levels_solve(const AllocateProblem *problem, const double *rates, double *gpus,
                  GError **error);

/* Starts from *@basis if there is one, and replaces it. */
bool coop_solve(const AllocateProblem *problem, EnvyBasis **basis, double *gpus, GError **error);
void envy_basis_free(EnvyBasis *basis);

/* The throughput that @row draws from its weight's part of every type, within its demand. */
double equal_floor(const AllocateProblem *problem, unsigned row);

static inline const double *speeds_of(const AllocateProblem *problem, unsigned row)
{
    return problem->speeds + row * problem->n_types;
}

static inline bool has_demands(const AllocateProblem *problem)
{
    for (unsigned l = 0; l < problem->n_rows; l++) {
        if (isfinite(problem->demands[l]))
            return true;
    }
    return false;
}
