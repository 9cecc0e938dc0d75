/*
 * MixTran (Zhang 2023), reconstructed. Tickets entitle each tenant to an equal split by weight. The
 * allocation then maximises throughput with every tenant within its tickets, and with no job type
 * below its own part of them. Trading follows. Whole jobs come from shares_round().
 */
#include "allocate/lp.h"
#include "allocate/solvers.h"

static int compare_tenants(const void *a, const void *b, void *data)
{
    const unsigned *tenants = data;
    unsigned x = tenants[*(const unsigned *)a];
    unsigned y = tenants[*(const unsigned *)b];

    return (x > y) - (x < y);
}

/* No constraint spans two tenants, so each one's @n @rows are a programme of their own. */
static bool spend_tickets(const AllocateProblem *problem, const unsigned *rows, unsigned n,
                          double *gpus, GError **error)
{
    unsigned k = problem->n_types;
    double tickets[ALLOCATE_MAX_TYPES] = {0};
    g_autoptr(Lp) lp = lp_new();

    g_assert(n > 0 && k > 0);
    for (unsigned i = 0; i < n * k; i++)
        tickets[i % k] += gpus[rows[i / k] * k + i % k];

    double unit = vector_sum(tickets, k) / n;
    for (unsigned j = 0; j < k; j++)
        lp_add_row(lp, -INFINITY, tickets[j] / unit);
    for (const unsigned *row = rows; row < rows + n; row++) {
        const double *speeds = speeds_of(problem, *row);

        lp_add_row(lp, vector_dot(speeds, gpus + *row * k, k) / unit, INFINITY);
        lp_add_row(lp, -INFINITY, problem->demands[*row] / unit);
    }
    for (unsigned i = 0; i < n * k; i++) {
        double speed = speeds_of(problem, rows[i / k])[i % k];

        lp_add_column(lp, speed, speed > 0 ? INFINITY : 0);
        lp_put(lp, i % k, 1);
        lp_put(lp, k + i / k * 2, speed);
        lp_put(lp, k + i / k * 2 + 1, 1);
    }
    if (!lp_solve(lp, LP_DUAL, error))
        return false;
    for (unsigned i = 0; i < n * k; i++)
        gpus[rows[i / k] * k + i % k] = MAX(lp_values(lp)[i], 0) * unit;
    return true;
}

bool mixtran_solve(const AllocateProblem *problem, double *gpus, GError **error)
{
    const unsigned *tenants = problem->tenants;
    g_autofree unsigned *rows = g_new(unsigned, problem->n_rows);

    equal_solve(problem, gpus);
    for (unsigned l = 0; l < problem->n_rows; l++)
        rows[l] = l;
    g_qsort_with_data(rows, (int)problem->n_rows, sizeof *rows, compare_tenants, (void *)tenants);
    for (unsigned first = 0, end = 0; first < problem->n_rows; first = end) {
        while (end < problem->n_rows && tenants[rows[end]] == tenants[rows[first]])
            end++;
        if (end - first > 1 && !spend_tickets(problem, rows + first, end - first, gpus, error))
            return false;
    }
    trade(problem, gpus);
    return true;
}
