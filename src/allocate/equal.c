/*
 * The equal split. Every row is offered the same GPUs for its weight, offer[j] of type j, and takes
 * the fastest of them up to its demand. Each type's offer rises until the type is used up or nobody
 * wants more. Raising one offer only frees GPUs of other types, so every step is feasible.
 */
#include "allocate/solvers.h"

#define MAX_SWEEPS 1000

double equal_floor(const AllocateProblem *problem, unsigned row)
{
    const double *speeds = speeds_of(problem, row);
    unsigned char order[ALLOCATE_MAX_TYPES];
    unsigned n_usable = vector_rank(speeds, problem->n_types, order);
    double room = problem->demands[row];
    double throughput = 0;

    for (unsigned i = 0; i < n_usable; i++) {
        double taken = MIN(room, problem->weights[row] * problem->gpus[order[i]]);

        throughput += taken * speeds[order[i]];
        room -= taken;
    }
    return throughput;
}

/* The demand that @row has left for @type, once it has taken what it likes better. */
static double room_for(const AllocateProblem *problem, const double *offers, unsigned row,
                       unsigned type)
{
    const double *speeds = speeds_of(problem, row);
    double room = problem->demands[row];

    if (speeds[type] == 0)
        return 0;
    for (unsigned j = 0; j < problem->n_types && isfinite(room); j++) {
        if (speeds[j] > speeds[type] || (speeds[j] == speeds[type] && j < type))
            room -= problem->weights[row] * offers[j];
    }
    return MAX(room, 0);
}

/* Use is concave in the offer, so Newton's method climbs to it and ends exactly. */
static double fill(const AllocateProblem *problem, const double *rooms, double gpus, double offer)
{
    for (;;) {
        double left = gpus;
        double weight = 0;

        for (unsigned l = 0; l < problem->n_rows; l++) {
            if (rooms[l] <= problem->weights[l] * offer)
                left -= rooms[l];
            else
                weight += problem->weights[l];
        }
        if (weight == 0)
            return INFINITY;
        if (left / weight <= offer)
            return offer;
        offer = left / weight;
    }
}

void equal_solve(const AllocateProblem *problem, double *gpus)
{
    unsigned k = problem->n_types;
    double offers[ALLOCATE_MAX_TYPES] = {0};
    g_autofree double *rooms = g_new(double, problem->n_rows);
    bool has_risen = true;

    for (unsigned sweep = 0; has_risen && sweep < MAX_SWEEPS; sweep++) {
        has_risen = false;
        for (unsigned j = 0; j < k; j++) {
            double before = offers[j];

            for (unsigned l = 0; l < problem->n_rows; l++)
                rooms[l] = room_for(problem, offers, l, j);
            offers[j] = fill(problem, rooms, problem->gpus[j], before);
            has_risen |= k > 1 && offers[j] > before * (1 + 1e-14);
        }
    }
    for (unsigned l = 0; l < problem->n_rows; l++) {
        for (unsigned j = 0; j < k; j++)
            gpus[l * k + j] = MIN(room_for(problem, offers, l, j), problem->weights[l] * offers[j]);
    }
}
