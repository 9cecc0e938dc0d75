/*
 * An allocation is Pareto-efficient if no reallocation raises the total while nobody loses. That is
 * a linear programme in changes, whose columns are generated: at given prices each row names the
 * GPUs that it would rather have. It ends with such a reallocation, or with prices at which the
 * rows' wishes are worth too little for there to be one.
 */
#include <math.h>
#include <string.h>

#include "allocate/audit.h"
#include "allocate/lp.h"
#include "allocate/vectors.h"
#include "util/error.h"

#define MAX_GROUPS 64
#define MAX_ROUNDS 1000
#define NEAR_ENOUGH 1.01 /* the gain that is reported, to the largest there is */
#define K ALLOCATE_MAX_TYPES

typedef struct {
    unsigned group;
    double prices[K];
} Wish;

typedef struct {
    const AllocateProblem *problem;
    const double *gpus;
    Audit *audit;
    unsigned n_groups;
    double total;
    double mean_gpus;
    Lp *lp;
    GArray *wishes; /* by column */
} Search;

/* Sets @wanted to the corner of the row's choices that is best at @prices, with no less throughput.
 */
static void choose(const Search *search, unsigned row, const double *prices, double *wanted)
{
    unsigned k = search->problem->n_types;
    const double *speeds = search->problem->speeds + row * k;
    double least = search->audit->rows[row].throughput;
    double best = least - vector_dot(prices, search->gpus + row * k, k);

    /* Any gain can be had in a small way too, so a bound on growth hides none. */
    double most = MIN(search->problem->demands[row], 2 * least + search->mean_gpus);
    memcpy(wanted, search->gpus + row * k, k * sizeof *wanted);
    for (unsigned a = 0; a < k; a++) {
        if (speeds[a] == 0 || speeds[a] * most < least)
            continue;
        for (unsigned b = 0; b < k; b++) {
            if (b != a && (speeds[b] == 0 || speeds[b] * most >= least))
                continue;

            double slow = b == a ? 0 : (speeds[a] * most - least) / (speeds[a] - speeds[b]);
            double fast = b == a && prices[a] > speeds[a] ? least / speeds[a] : most - slow;
            double profit = fast * (speeds[a] - prices[a]) + slow * (speeds[b] - prices[b]);
            if (profit > best) {
                best = profit;
                memset(wanted, 0, k * sizeof *wanted);
                wanted[b] = slow;
                wanted[a] = fast;
            }
        }
    }
}

/* Adds up the changes that a group wishes for. Returns their gain, and gives the rows @part of it.
 */
static double sum_changes(const Search *search, const Wish *wish, double part, double *changes)
{
    const AllocateProblem *problem = search->problem;
    unsigned k = problem->n_types;
    double gain = 0;
    double wanted[K];

    memset(changes, 0, k * sizeof *changes);
    for (unsigned l = wish->group; l < problem->n_rows; l += search->n_groups) {
        AuditRow *row = &search->audit->rows[l];

        choose(search, l, wish->prices, wanted);
        for (unsigned j = 0; j < k; j++)
            changes[j] += wanted[j] - search->gpus[l * k + j];

        double more = vector_dot(problem->speeds + l * k, wanted, k) - row->throughput;
        row->could_gain += part * more;
        gain += more;
    }
    return gain;
}

static double spare_of(const Search *search, unsigned type)
{
    return MAX(search->problem->gpus[type] - search->audit->used[type], 0);
}

/* Adds the wishes at the present prices. Returns the bound that those put on the total's gain. */
static double add_wishes(Search *search)
{
    const AllocateProblem *problem = search->problem;
    unsigned k = problem->n_types;
    bool is_first = search->wishes->len == 0;
    Wish wish = {0};
    double bound = 0;
    double changes[K];

    for (unsigned j = 0; j < k && !is_first; j++) {
        wish.prices[j] = MAX(lp_price(search->lp, j), 0) * search->total / MAX(problem->gpus[j], 1);
        bound += wish.prices[j] * spare_of(search, j) / search->total;
    }
    for (; wish.group < search->n_groups; wish.group++) {
        double gain = sum_changes(search, &wish, 0, changes) / search->total;
        double profit = gain - vector_dot(wish.prices, changes, k) / search->total;

        bound += profit;
        if (!is_first && profit < lp_price(search->lp, k + wish.group) + 1e-3 * AUDIT_TOLERANCE)
            continue;
        g_array_append_val(search->wishes, wish);
        lp_add_column(search->lp, gain, INFINITY);
        for (unsigned j = 0; j < k; j++)
            lp_put(search->lp, j, changes[j] / MAX(problem->gpus[j], 1));
        lp_put(search->lp, k + wish.group, 1);
    }
    return bound;
}

static void name_gainers(const Search *search)
{
    const double *parts = lp_values(search->lp);
    double changes[K];

    for (unsigned i = 0; i < search->wishes->len; i++) {
        if (parts[i] > 0)
            sum_changes(search, &g_array_index(search->wishes, Wish, i), parts[i], changes);
    }
    for (unsigned l = 0; l < search->problem->n_rows; l++) {
        AuditRow *row = &search->audit->rows[l];

        if (row->could_gain < AUDIT_TOLERANCE * row->throughput / 2)
            row->could_gain = 0;
    }
}

bool audit_pareto(const AllocateProblem *problem, const double *gpus, Audit *audit, GError **error)
{
    unsigned k = problem->n_types;
    g_autoptr(Lp) lp = lp_new();
    g_autoptr(GArray) wishes = g_array_new(FALSE, FALSE, sizeof(Wish));
    Search search = {problem, gpus, audit, MIN(problem->n_rows, MAX_GROUPS), 0, 0, lp, wishes};

    audit->is_pareto_efficient = true;
    if (problem->n_rows == 0)
        return true;
    search.mean_gpus = vector_sum(problem->gpus, k) / problem->n_rows;
    for (unsigned l = 0; l < problem->n_rows; l++)
        search.total += audit->rows[l].throughput;
    search.total = search.total > 0 ? search.total : 1;
    for (unsigned i = 0; i < k + search.n_groups; i++)
        lp_add_row(lp, -INFINITY, i < k ? spare_of(&search, i) / MAX(problem->gpus[i], 1) : 1);

    double bound = add_wishes(&search);
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        unsigned n_wishes = wishes->len;

        if (bound <= AUDIT_TOLERANCE)
            return true;
        if (!lp_solve(lp, LP_PRIMAL, error))
            return false;

        double gain = lp_objective(lp);
        if (gain <= AUDIT_TOLERANCE || bound > gain * NEAR_ENOUGH) {
            double tighter = add_wishes(&search);

            bound = MIN(bound, tighter);
        }
        if (wishes->len > n_wishes)
            continue;
        audit->is_pareto_efficient = gain <= AUDIT_TOLERANCE;
        if (!audit->is_pareto_efficient)
            name_gainers(&search);
        return true;
    }
    return fail(error, ERROR_FAILED, "the audit could not settle whether the result is efficient");
}
