/*
 * Non-cooperative OEF and Gavel's max-min, with water-filling: find the highest level t at which
 * every row can have the throughput t * rate, or all that its demand allows; freeze the rows that
 * can then rise no further; and go on with the rest.
 *
 * The work is done on prices, of which there are only as many as types. At given prices each row
 * has a cheapest way to its target. The targets can be met unless, at some prices, those ways cost
 * more than all the GPUs. So a small programme mixes the ways found so far to need the least
 * multiple of the GPUs, and its duals are the next prices (Dantzig-Wolfe). If the multiple ends
 * above 1, the level drops to what those prices can afford (Dinkelbach). Both steps are finite.
 */
#include <string.h>

#include "allocate/lp.h"
#include "allocate/solvers.h"
#include "util/error.h"

#define GROUPS_PER_TYPE 4 /* rows in a group choose their ways together */
#define N_REMEMBERED 6
#define MAX_STEPS 2000
#define SLACK 1e-10

typedef struct {
    double of[ALLOCATE_MAX_TYPES]; /* for one GPU; all the GPUs together cost 1 */
} Prices;

/* A row's cheapest way to its target needs at most two types. */
typedef struct {
    unsigned types[2];
    double gpus[2];
    double cost;
    double marginal_cost;
} Way;

typedef struct {
    unsigned group;
    unsigned prices; /* an index into seen */
} Proposal;

typedef struct {
    const AllocateProblem *problem;
    const double *rates;
    double *ceilings; /* the most that a row can have, or what it was frozen at */
    bool *is_frozen;
    unsigned n_groups;
    double level;
    GArray *seen;      /* Prices */
    GArray *proposals; /* Proposal, for each column of the mix but the first */
} Levels;

static double target_of(const Levels *levels, unsigned row, double level)
{
    return levels->is_frozen[row] ? levels->ceilings[row]
                                  : MIN(level * levels->rates[row], levels->ceilings[row]);
}

static Way cheapest_way(const AllocateProblem *problem, unsigned row, double target,
                        const Prices *prices)
{
    const double *speeds = speeds_of(problem, row);
    const double *price = prices->of;
    double demand = problem->demands[row];
    unsigned best = 0;

    for (unsigned j = 1; j < problem->n_types; j++) {
        if (speeds[best] == 0 || price[j] * speeds[best] < price[best] * speeds[j])
            best = j;
    }
    if (speeds[best] * demand >= target) {
        double gpus = target / speeds[best];

        return (Way){{best, best}, {gpus, 0}, gpus * price[best], price[best] / speeds[best]};
    }

    /* The best value is too slow for the demand: walk up the hull of price against speed. */
    for (;;) {
        unsigned next = best;
        double slope = INFINITY;

        for (unsigned j = 0; j < problem->n_types; j++) {
            if (speeds[j] > speeds[best] &&
                price[j] - price[best] < slope * (speeds[j] - speeds[best])) {
                slope = (price[j] - price[best]) / (speeds[j] - speeds[best]);
                next = j;
            }
        }
        if (next == best)
            return (Way){{best, best}, {demand, 0}, demand * price[best], 0};
        if (speeds[next] * demand >= target) {
            double fast =
                MIN((target - speeds[best] * demand) / (speeds[next] - speeds[best]), demand);

            return (Way){{best, next},
                         {demand - fast, fast},
                         (demand - fast) * price[best] + fast * price[next],
                         slope};
        }
        best = next;
    }
}

/* The highest level in [@low, @high] whose targets cost no more than all the GPUs. */
static double affordable_level(const Levels *levels, const Prices *prices, double low, double high)
{
    double level = high;

    for (unsigned step = 0; step < MAX_STEPS && high - low > 1e-15 * high; step++) {
        double excess = -1;
        double slope = 0;

        for (unsigned l = 0; l < levels->problem->n_rows; l++) {
            double target = target_of(levels, l, level);
            Way way = cheapest_way(levels->problem, l, target, prices);

            excess += way.cost;
            slope += target < levels->ceilings[l] ? way.marginal_cost * levels->rates[l] : 0;
        }
        if (slope > 0 && fabs(excess) < 1e-13)
            return level;
        *(excess > 1e-13 ? &high : &low) = level;
        level = slope > 0 ? level - excess / slope : low;
        if (!(level > low && level < high))
            level = (low + high) / 2;
    }
    return low;
}

static unsigned first_row(const Levels *levels, unsigned group)
{
    g_assert(levels->n_groups > 0);
    return group * levels->problem->n_rows / levels->n_groups;
}

/* Adds each group's cheapest ways to @mix, if @is_forced or they help. Returns their whole cost. */
static double propose(Levels *levels, Lp *mix, unsigned index, bool is_forced)
{
    const AllocateProblem *problem = levels->problem;
    const Prices *prices = &g_array_index(levels->seen, Prices, index);
    unsigned k = problem->n_types;
    double total = 0;

    for (unsigned group = 0; group < levels->n_groups; group++) {
        double used[ALLOCATE_MAX_TYPES] = {0};

        for (unsigned l = first_row(levels, group); l < first_row(levels, group + 1); l++) {
            Way way = cheapest_way(problem, l, target_of(levels, l, levels->level), prices);

            used[way.types[0]] += way.gpus[0];
            used[way.types[1]] += way.gpus[1];
        }
        double cost = vector_dot(used, prices->of, k);
        total += cost;
        if (!is_forced && cost > -lp_price(mix, k + group) - SLACK / levels->n_groups)
            continue;
        g_array_append_val(levels->proposals, ((Proposal){group, index}));
        lp_add_column(mix, 0, INFINITY);
        for (unsigned j = 0; j < k; j++)
            lp_put(mix, j, used[j] / problem->gpus[j]);
        lp_put(mix, k + group, 1);
    }
    return total;
}

static Prices prices_of(const AllocateProblem *problem, Lp *mix)
{
    Prices prices = {0};

    for (unsigned j = 0; j < problem->n_types; j++)
        prices.of[j] = lp_price(mix, j) > 1e-13 ? lp_price(mix, j) / problem->gpus[j] : 0;
    return prices;
}

/* Returns the programme that meets the present targets with the least multiple of the GPUs. */
static Lp *mix_ways(Levels *levels, GError **error)
{
    unsigned k = levels->problem->n_types;
    g_autoptr(Lp) mix = lp_new();
    double multiple = INFINITY;

    for (unsigned i = 0; i < k + levels->n_groups; i++)
        lp_add_row(mix, i < k ? -INFINITY : 1, i < k ? 0 : 1);
    lp_add_column(mix, -1, INFINITY);
    for (unsigned j = 0; j < k; j++)
        lp_put(mix, j, -1);
    g_array_set_size(levels->proposals, 0);
    if (levels->seen->len > N_REMEMBERED)
        g_array_remove_range(levels->seen, 0, levels->seen->len - N_REMEMBERED);
    for (unsigned i = 0; i < levels->seen->len; i++)
        propose(levels, mix, i, true);

    for (unsigned step = 0; step < MAX_STEPS; step++) {
        if (!lp_solve(mix, LP_PRIMAL, error))
            return NULL;

        Prices prices = prices_of(levels->problem, mix);
        const Prices *last = &g_array_index(levels->seen, Prices, levels->seen->len - 1);
        bool is_stuck = -lp_objective(mix) >= multiple &&
                        vector_hash(prices.of, k, 0) == vector_hash(last->of, k, 0);
        multiple = -lp_objective(mix);
        if (multiple <= 1 + SLACK || is_stuck)
            return g_steal_pointer(&mix);

        unsigned n_before = levels->proposals->len;
        g_array_append_val(levels->seen, prices);
        propose(levels, mix, levels->seen->len - 1, false);
        if (levels->proposals->len == n_before)
            return g_steal_pointer(&mix);
    }
    error_set(error, ERROR_FAILED, "the prices of the GPU types did not settle");
    return NULL;
}

static void write_mix(const Levels *levels, Lp *mix, double *gpus)
{
    const AllocateProblem *problem = levels->problem;
    const double *parts = lp_values(mix) + 1;
    double scale = 1 / MAX(-lp_objective(mix), 1);

    memset(gpus, 0, problem->n_rows * problem->n_types * sizeof *gpus);
    for (unsigned i = 0; i < levels->proposals->len; i++) {
        Proposal proposal = g_array_index(levels->proposals, Proposal, i);

        for (unsigned l = first_row(levels, proposal.group);
             parts[i] > 0 && l < first_row(levels, proposal.group + 1); l++) {
            Way way = cheapest_way(problem, l, target_of(levels, l, levels->level),
                                   &g_array_index(levels->seen, Prices, proposal.prices));

            gpus[l * problem->n_types + way.types[0]] += parts[i] * scale * way.gpus[0];
            gpus[l * problem->n_types + way.types[1]] += parts[i] * scale * way.gpus[1];
        }
    }
}

/* Freezes the rows that would pay for more at @prices. Returns whether any others are left. */
static bool freeze(Levels *levels, const Prices *prices, double multiple)
{
    unsigned n_frozen = 0;
    unsigned n_left = 0;

    for (unsigned l = 0; l < levels->problem->n_rows; l++) {
        double more = target_of(levels, l, levels->level * (1 + 10 * SLACK));

        if (more < levels->ceilings[l] &&
            cheapest_way(levels->problem, l, more, prices).cost == 0) {
            n_left++;
            continue;
        }
        n_frozen += !levels->is_frozen[l];
        levels->ceilings[l] = target_of(levels, l, levels->level) / MAX(multiple, 1);
        levels->is_frozen[l] = true;
    }
    return n_left > 0 && n_frozen > 0;
}

/* Finds the next level, and sets @has_more if some rows can rise past it. */
static bool raise_level(Levels *levels, double *gpus, bool *has_more, GError **error)
{
    const AllocateProblem *problem = levels->problem;
    Prices binding = g_array_index(levels->seen, Prices, levels->seen->len - 1);
    double low = levels->level * (1 - 10 * SLACK);
    double high = 0;

    for (unsigned l = 0; l < problem->n_rows; l++)
        high = levels->is_frozen[l] ? high : MAX(high, levels->ceilings[l] / levels->rates[l]);
    levels->level = affordable_level(levels, &binding, low, high);
    for (unsigned step = 0; step < MAX_STEPS; step++) {
        g_autoptr(Lp) mix = mix_ways(levels, error);

        if (!mix)
            return false;
        double multiple = -lp_objective(mix);
        Prices prices = prices_of(problem, mix);
        double lower = multiple <= 1 + 2 * SLACK
                           ? levels->level
                           : affordable_level(levels, &prices, low, levels->level);
        if (lower >= levels->level) {
            write_mix(levels, mix, gpus);
            *has_more = freeze(levels, &binding, multiple);
            return true;
        }
        levels->level = lower;
        binding = prices;
    }
    return fail(error, ERROR_FAILED, "the level of throughput did not settle");
}

bool levels_solve(const AllocateProblem *problem, const double *rates, double *gpus, GError **error)
{
    unsigned k = problem->n_types;
    g_autofree double *ceilings = g_new(double, problem->n_rows);
    g_autofree bool *is_frozen = g_new0(bool, problem->n_rows);
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(Prices));
    g_autoptr(GArray) proposals = g_array_new(FALSE, FALSE, sizeof(Proposal));
    Levels levels = {
        .problem = problem,
        .rates = rates,
        .ceilings = ceilings,
        .is_frozen = is_frozen,
        .n_groups = MIN(problem->n_rows, GROUPS_PER_TYPE * k),
        .seen = seen,
        .proposals = proposals,
    };
    Prices guess = {0};

    for (unsigned l = 0; l < problem->n_rows; l++) {
        const double *speeds = speeds_of(problem, l);
        double on_all = vector_dot(speeds, problem->gpus, k);

        ceilings[l] = MIN(problem->demands[l] * speeds[vector_largest(speeds, k)], 2 * on_all);
        for (unsigned j = 0; j < k; j++)
            guess.of[j] += problem->weights[l] * speeds[j] / on_all;
    }
    g_array_append_val(seen, guess);
    for (bool has_more = true; has_more;) {
        if (!raise_level(&levels, gpus, &has_more, error))
            return false;
    }
    return true;
}
