/*
 * The market: maximise the sum of weight * log(throughput) (Eisenberg and Gale), which is what
 * comes of giving every row a budget of its weight. Under demand limits that alone could leave a
 * row below an equal split, so the split becomes a floor.
 */
#include <string.h>

#include "allocate/interior.h"
#include "util/error.h"

#define GOOD_ENOUGH 1e-8
#define FLOOR_SLACK 1e-9 /* the method needs room between a floor and a ceiling */

static double welfare_of(const AllocateProblem *problem, const double *gpus)
{
    unsigned k = problem->n_types;
    double sum = 0;

    for (unsigned l = 0; l < problem->n_rows; l++)
        sum += problem->weights[l] * log(vector_dot(speeds_of(problem, l), gpus + l * k, k));
    return sum;
}

/*
 * Where a row is indifferent to a type of which it gets none, the method gains only half the
 * digits. Without those pairs it gains them all, and the welfare shows whether they mattered.
 */
static void sharpen(const AllocateProblem *problem, const double *floors, Equilibrium *found)
{
    unsigned n_cells = problem->n_rows * problem->n_types;

    if (!memchr(found->is_doubtful, true, n_cells))
        return;

    g_autofree double *speeds = g_new(double, n_cells);
    g_autofree double *gpus = g_new0(double, n_cells);
    Equilibrium sharper = {.gpus = gpus, .is_doubtful = found->is_doubtful};
    AllocateProblem narrower = *problem;
    for (unsigned i = 0; i < n_cells; i++)
        speeds[i] = found->is_doubtful[i] ? 0 : problem->speeds[i];
    narrower.speeds = speeds;
    if (interior_solve(&narrower, floors, &sharper) < GOOD_ENOUGH &&
        welfare_of(problem, gpus) > welfare_of(problem, found->gpus) - 1e-13)
        memcpy(found->gpus, gpus, n_cells * sizeof *gpus);
}

bool market_solve(const AllocateProblem *problem, double *gpus, GError **error)
{
    g_autofree double *floors = has_demands(problem) ? g_new(double, problem->n_rows) : NULL;
    g_autofree bool *is_doubtful = g_new0(bool, problem->n_rows * problem->n_types);
    Equilibrium found = {.gpus = gpus, .is_doubtful = is_doubtful};

    for (unsigned l = 0; floors && l < problem->n_rows; l++)
        floors[l] = equal_floor(problem, l) * (1 - FLOOR_SLACK);
    if (interior_solve(problem, floors, &found) > GOOD_ENOUGH)
        return fail(error, ERROR_FAILED,
                    "the market did not clear; speeds or weights that are less far apart may help");
    sharpen(problem, floors, &found);
    return true;
}
