/*
 * Second-price trading, as in Gandiva_fair. For each pair of types, the row that gains most from
 * the faster one buys it from the row that gains least. It pays in the slower one, at the
 * second-highest bid, or halfway between the two if nobody else bids. The price lies between their
 * speed-ups, so neither loses.
 */
#include <stdlib.h>

#include "allocate/solvers.h"

#define MAX_SWEEPS 100
#define NOTHING 1e-12 /* of a row's part of a type */

typedef struct {
    unsigned row;
    double bid; /* what one fast GPU is worth to it, in slow ones */
} Trader;

typedef struct {
    unsigned fast;
    unsigned slow;
    double gap;
    GArray *traders; /* highest bid first */
} Exchange;

static int compare_bids(const void *a, const void *b)
{
    const Trader *x = a;
    const Trader *y = b;

    return x->bid != y->bid ? (x->bid < y->bid) - (x->bid > y->bid) : (int)x->row - (int)y->row;
}

static int compare_gaps(const void *a, const void *b)
{
    const Exchange *x = a;
    const Exchange *y = b;

    return (x->gap < y->gap) - (x->gap > y->gap);
}

/* The faster type is the one that is so on average, whatever the order of the columns. */
static Exchange exchange_new(const AllocateProblem *problem, unsigned a, unsigned b)
{
    GArray *traders = g_array_new(FALSE, FALSE, sizeof(Trader));
    double gap = 0;

    for (unsigned l = 0; l < problem->n_rows; l++) {
        const double *speeds = speeds_of(problem, l);

        if (speeds[a] > 0 && speeds[b] > 0) {
            g_array_append_val(traders, ((Trader){l, speeds[b] / speeds[a]}));
            gap += log(speeds[b] / speeds[a]);
        }
    }
    for (unsigned i = 0; gap < 0 && i < traders->len; i++)
        g_array_index(traders, Trader, i).bid = 1 / g_array_index(traders, Trader, i).bid;
    g_array_sort(traders, compare_bids);
    return (Exchange){gap < 0 ? a : b, gap < 0 ? b : a, fabs(gap) / MAX(traders->len, 1), traders};
}

static bool holds(const AllocateProblem *problem, const double *gpus, unsigned row, unsigned type)
{
    return gpus[row * problem->n_types + type] >
           NOTHING * problem->weights[row] * problem->gpus[type];
}

static double room_of(const AllocateProblem *problem, const double *gpus, unsigned row)
{
    double held = vector_sum(gpus + row * problem->n_types, problem->n_types);

    return held < problem->demands[row] * (1 - NOTHING) ? problem->demands[row] - held : 0;
}

static bool run_exchange(const AllocateProblem *problem, const Exchange *exchange, double *gpus)
{
    const Trader *traders = (const Trader *)exchange->traders->data;
    unsigned fast = exchange->fast;
    unsigned slow = exchange->slow;
    bool has_traded = false;

    for (int top = 0, next = 0, bottom = (int)exchange->traders->len - 1;
         top < bottom && traders[top].bid > traders[bottom].bid * (1 + NOTHING);) {
        double *buyer = gpus + traders[top].row * problem->n_types;
        double *seller = gpus + traders[bottom].row * problem->n_types;

        next = MAX(next, top + 1);
        while (next < bottom && !holds(problem, gpus, traders[next].row, slow))
            next++;
        double price = next < bottom && traders[next].bid > traders[bottom].bid
                           ? traders[next].bid
                           : (traders[top].bid + traders[bottom].bid) / 2;

        /* Whoever ends up with more GPUs must have a use for them. */
        double can_sell = holds(problem, gpus, traders[bottom].row, fast) ? seller[fast] : 0;
        double can_buy = holds(problem, gpus, traders[top].row, slow) ? buyer[slow] / price : 0;
        if (price > 1)
            can_sell = MIN(can_sell, room_of(problem, gpus, traders[bottom].row) / (price - 1));
        if (price < 1)
            can_buy = MIN(can_buy, room_of(problem, gpus, traders[top].row) / (1 - price));

        double amount = MIN(can_buy, can_sell);
        buyer[fast] += amount;
        seller[fast] -= amount;
        buyer[slow] = MAX(buyer[slow] - amount * price, 0);
        seller[slow] += amount * price;
        has_traded |= amount > 0;
        top += can_buy <= can_sell;
        bottom -= can_buy > can_sell;
    }
    return has_traded;
}

/* A buyer ends up with fewer GPUs, so it may now want some that were left over. */
static void lend_leftovers(const AllocateProblem *problem, double *gpus)
{
    unsigned k = problem->n_types;
    double left[ALLOCATE_MAX_TYPES];
    g_autofree double *rooms = g_new(double, problem->n_rows);
    g_autofree double *extra = g_new0(double, problem->n_rows *k);
    AllocateProblem rest = {problem->n_rows,  k,     left, problem->speeds,
                            problem->weights, rooms, NULL};

    for (unsigned j = 0; j < k; j++) {
        left[j] = problem->gpus[j];
        for (unsigned l = 0; l < problem->n_rows; l++)
            left[j] -= gpus[l * k + j];
        left[j] = left[j] > NOTHING * problem->gpus[j] ? left[j] : 0;
    }
    for (unsigned l = 0; l < problem->n_rows; l++)
        rooms[l] = room_of(problem, gpus, l);
    equal_solve(&rest, extra);
    for (unsigned i = 0; i < problem->n_rows * k; i++)
        gpus[i] += extra[i];
}

void trade(const AllocateProblem *problem, double *gpus)
{
    Exchange exchanges[ALLOCATE_MAX_TYPES * ALLOCATE_MAX_TYPES / 2];
    unsigned n_exchanges = 0;
    bool has_traded = true;

    for (unsigned b = 0; b < problem->n_types; b++) {
        for (unsigned a = 0; a < b; a++)
            exchanges[n_exchanges++] = exchange_new(problem, a, b);
    }
    qsort(exchanges, n_exchanges, sizeof *exchanges, compare_gaps);
    for (unsigned sweep = 0; has_traded && sweep < MAX_SWEEPS; sweep++) {
        has_traded = false;
        for (unsigned i = 0; i < n_exchanges; i++)
            has_traded |= run_exchange(problem, &exchanges[i], gpus);
    }
    lend_leftovers(problem, gpus);
    for (unsigned i = 0; i < n_exchanges; i++)
        g_array_unref(exchanges[i].traders);
}
