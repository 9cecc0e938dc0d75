/* Checks and reduces a problem, hands it to its policy's solver, and spreads the answer out. */
#include "allocate/allocate.h"

#include <string.h>

#include "allocate/classes.h"
#include "allocate/solvers.h"
#include "util/error.h"

#define NO_CLASS G_MAXUINT
#define DUST 1e-10

struct AllocateWarm {
    EnvyBasis *basis;
    GArray *question; /* double: the last reduced problem */
    double *answer;
};

typedef struct {
    AllocateProblem problem;
    unsigned types[ALLOCATE_MAX_TYPES]; /* their numbers in the whole problem */
    double gpus[ALLOCATE_MAX_TYPES];
    double *speeds;
    double *weights;
    double *demands;
    unsigned *tenants;  /* of use only where nothing is merged */
    unsigned *class_of; /* by row of the whole problem */
    double total_weight;
} Reduced;

static void reduced_clear(Reduced *reduced)
{
    g_free(reduced->speeds);
    g_free(reduced->weights);
    g_free(reduced->demands);
    g_free(reduced->tenants);
    g_free(reduced->class_of);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reduced, reduced_clear)

AllocateWarm *allocate_warm_new(void)
{
    return g_new0(AllocateWarm, 1);
}

void allocate_warm_free(AllocateWarm *warm)
{
    g_clear_pointer(&warm->basis, envy_basis_free);
    g_clear_pointer(&warm->question, g_array_unref);
    g_free(warm->answer);
    g_free(warm);
}

static bool check_numbers(const AllocateProblem *problem, const double *speedups, GError **error)
{
    double lightest = INFINITY;
    double heaviest = 0;

    for (unsigned j = 0; j < problem->n_types; j++) {
        if (!(problem->gpus[j] >= 0 && problem->gpus[j] <= ALLOCATE_MAX_GPUS))
            return fail(error, ERROR_USAGE, "a type must have 0 to %.0f GPUs", ALLOCATE_MAX_GPUS);
    }
    for (unsigned i = 0; i < problem->n_rows * problem->n_types; i++) {
        if (!(problem->speeds[i] >= 0 && speedups[i] <= ALLOCATE_MAX_SPEEDUP * (1 + DUST)))
            return fail(error, ERROR_USAGE, "a speed must be 0, or within %.0f times the slowest",
                        ALLOCATE_MAX_SPEEDUP);
    }
    for (unsigned l = 0; l < problem->n_rows; l++) {
        if (!(problem->weights[l] > 0 && isfinite(problem->weights[l]) && problem->demands[l] >= 0))
            return fail(error, ERROR_USAGE, "a weight must be above 0, and a demand at least 0");
        lightest = MIN(lightest, problem->weights[l]);
        heaviest = MAX(heaviest, problem->weights[l]);
    }
    if (heaviest > lightest * ALLOCATE_MAX_WEIGHT_RATIO * (1 + DUST))
        return fail(error, ERROR_USAGE,
                    "the weights range from %g to %g, more than the limit of %.0f to 1", lightest,
                    heaviest, ALLOCATE_MAX_WEIGHT_RATIO);
    return true;
}

/* Returns @demand, or INFINITY if the types that @speeds can use have no more than that. */
static double real_limit(const Reduced *reduced, const double *speeds, double demand)
{
    double usable = 0;

    for (unsigned j = 0; j < reduced->problem.n_types; j++)
        usable += speeds[j] > 0 ? reduced->gpus[j] : 0;
    return demand < usable ? demand : INFINITY;
}

/* Rows with the same speed-ups and demand for their weight fare alike, so they can be one row. */
static Reduced reduce(const AllocateProblem *whole, const double *speedups, bool may_merge)
{
    unsigned n = whole->n_rows;
    unsigned k = 0;
    Reduced reduced = {0};

    for (unsigned j = 0; j < whole->n_types; j++) {
        unsigned l = 0;

        while (l < n && !(speedups[l * whole->n_types + j] > 0 && whole->demands[l] > 0))
            l++;
        reduced.types[k] = j;
        reduced.gpus[k] = whole->gpus[j];
        k += l < n;
    }
    reduced.problem.n_types = k;
    reduced.speeds = g_new(double, n *k + 1);
    reduced.weights = g_new0(double, n + 1);
    reduced.demands = g_new0(double, n + 1);
    reduced.tenants = g_new0(unsigned, n + 1);
    reduced.class_of = g_new(unsigned, n + 1);

    g_auto(Classes) classes = classes_new(k + 1, n);
    for (unsigned l = 0; l < n; l++) {
        double key[ALLOCATE_MAX_TYPES + 1];

        for (unsigned j = 0; j < k; j++)
            key[j] = speedups[l * whole->n_types + reduced.types[j]];
        reduced.class_of[l] = NO_CLASS;
        if (whole->demands[l] == 0 || vector_sum(key, k) == 0)
            continue;

        double demand = real_limit(&reduced, key, whole->demands[l]);
        key[k] = may_merge ? demand / whole->weights[l] : l;
        unsigned class = reduced.class_of[l] = classes_add(&classes, key);
        memcpy(reduced.speeds + class * k, key, k * sizeof *key);
        reduced.weights[class] += whole->weights[l];
        reduced.demands[class] += demand;
        reduced.tenants[class] = whole->tenants && !may_merge ? whole->tenants[l] : class;
        reduced.total_weight += whole->weights[l];
    }
    for (unsigned class = 0; class < classes.n_classes; class ++)
        reduced.weights[class] /= reduced.total_weight;
    reduced.problem.n_rows = classes.n_classes;
    reduced.problem.speeds = reduced.speeds;
    reduced.problem.weights = reduced.weights;
    reduced.problem.demands = reduced.demands;
    reduced.problem.tenants = reduced.tenants;
    return reduced;
}

/* With room for every row on its fastest type, all policies agree. */
static bool solve_uncontended(const AllocateProblem *problem, double *gpus)
{
    unsigned k = problem->n_types;
    double wanted[ALLOCATE_MAX_TYPES] = {0};

    for (unsigned l = 0; l < problem->n_rows; l++) {
        unsigned fastest = vector_largest(speeds_of(problem, l), k);

        wanted[fastest] += problem->demands[l];
        if (wanted[fastest] > problem->gpus[fastest])
            return false;
    }
    for (unsigned l = 0; l < problem->n_rows; l++)
        gpus[l * k + vector_largest(speeds_of(problem, l), k)] = problem->demands[l];
    return true;
}

static bool solve_max_min(const AllocateProblem *problem, double *gpus, GError **error)
{
    g_autofree double *rates = g_new(double, problem->n_rows);

    for (unsigned l = 0; l < problem->n_rows; l++)
        rates[l] = problem->weights[l] *
                   vector_dot(speeds_of(problem, l), problem->gpus, problem->n_types);
    return levels_solve(problem, rates, gpus, error);
}

static bool solve_by_policy(const AllocateProblem *problem, AllocatePolicy policy,
                            AllocateWarm *warm, double *gpus, GError **error)
{
    switch (policy) {
    case ALLOCATE_OEF_COOP:
        if (problem->n_rows > ALLOCATE_MAX_COOP_ROWS)
            return fail(error, ERROR_USAGE,
                        "oef-coop takes at most %d rows that differ, and these are %u; use market",
                        ALLOCATE_MAX_COOP_ROWS, problem->n_rows);
        return coop_solve(problem, &warm->basis, gpus, error);
    case ALLOCATE_OEF_NONCOOP:
        return levels_solve(problem, problem->weights, gpus, error);
    case ALLOCATE_MAX_MIN:
        return solve_max_min(problem, gpus, error);
    case ALLOCATE_MARKET:
        return market_solve(problem, gpus, error);
    case ALLOCATE_MIXTRAN:
        return mixtran_solve(problem, gpus, error);
    case ALLOCATE_TRADING:
        equal_solve(problem, gpus);
        trade(problem, gpus);
        return true;
    default:
        equal_solve(problem, gpus);
        return true;
    }
}

static bool solve_reduced(const AllocateProblem *problem, AllocatePolicy policy, AllocateWarm *warm,
                          double *gpus, GError **error)
{
    unsigned n = problem->n_rows;
    unsigned k = problem->n_types;

    if (solve_uncontended(problem, gpus))
        return true;
    if (n == 1 || k == 1) {
        equal_solve(problem, gpus);
        return true;
    }

    g_autoptr(GArray) question = g_array_sized_new(FALSE, FALSE, sizeof(double), (n + 1) * (k + 2));
    g_array_append_vals(question, ((double[]){policy, k}), 2);
    g_array_append_vals(question, problem->gpus, k);
    g_array_append_vals(question, problem->speeds, n * k);
    g_array_append_vals(question, problem->weights, n);
    g_array_append_vals(question, problem->demands, n);
    for (unsigned l = 0; l < n; l++)
        g_array_append_vals(question, (double[]){problem->tenants[l]}, 1);
    if (warm->question && warm->question->len == question->len &&
        memcmp(warm->question->data, question->data, question->len * sizeof(double)) == 0) {
        memcpy(gpus, warm->answer, n * k * sizeof *gpus);
        return true;
    }
    if (!solve_by_policy(problem, policy, warm, gpus, error))
        return false;
    g_clear_pointer(&warm->question, g_array_unref);
    g_free(warm->answer);
    warm->question = g_steal_pointer(&question);
    warm->answer = g_memdup2(gpus, n * k * sizeof *gpus);
    return true;
}

/* Clears what the solvers' tolerances leave: dust, near-whole numbers, and a hair too much. */
static void tidy(const AllocateProblem *problem, double *gpus)
{
    unsigned k = problem->n_types;
    double used[ALLOCATE_MAX_TYPES] = {0};

    for (unsigned l = 0; l < problem->n_rows; l++) {
        double *row = gpus + l * k;
        double held = vector_sum(row, k);

        for (unsigned j = 0; j < k; j++) {
            if (row[j] <= 0 || fabs(row[j] - round(row[j])) < DUST * MIN(held, problem->gpus[j]))
                row[j] = MAX(round(row[j]), 0);
        }
        held = vector_sum(row, k);
        for (unsigned j = 0; j < k; j++) {
            row[j] *= held > problem->demands[l] ? problem->demands[l] / held : 1;
            used[j] += row[j];
        }
    }
    for (unsigned j = 0; j < k; j++) {
        for (unsigned l = 0; used[j] > problem->gpus[j] * (1 + 1e-14) && l < problem->n_rows; l++)
            gpus[l * k + j] *= problem->gpus[j] / used[j];
    }
}

static void evaluate(const AllocateProblem *problem, const double *speedups, AllocatePolicy policy,
                     Allocation *result)
{
    unsigned k = problem->n_types;
    double all_gpus = vector_sum(problem->gpus, k);
    double least_level = INFINITY;
    double welfare = 0;

    for (unsigned l = 0; l < problem->n_rows; l++) {
        double throughput = vector_dot(speedups + l * k, result->gpus + l * k, k);
        double on_all = vector_dot(speedups + l * k, problem->gpus, k);

        result->throughputs[l] = throughput;
        result->total += throughput;
        if (throughput <= 0)
            continue;
        least_level = MIN(least_level, throughput * all_gpus / (problem->weights[l] * on_all));
        if (policy == ALLOCATE_MARKET)
            welfare += problem->weights[l] * log(throughput);
    }
    result->objective = policy == ALLOCATE_MARKET ? welfare : result->total;
    if (policy == ALLOCATE_MAX_MIN && result->total > 0)
        result->objective = least_level;
}

Allocation *allocate_solve(const AllocateProblem *problem, AllocatePolicy policy,
                           AllocateWarm *warm, GError **error)
{
    unsigned n = problem->n_rows;
    unsigned k = problem->n_types;

    if (n > ALLOCATE_MAX_ROWS || k > ALLOCATE_MAX_TYPES) {
        error_set(error, ERROR_USAGE, "%u rows on %u types are past the limit of %d on %d", n, k,
                  ALLOCATE_MAX_ROWS, ALLOCATE_MAX_TYPES);
        return NULL;
    }
    g_autofree double *speedups = g_new(double, n *k + 1);
    for (unsigned l = 0; l < n; l++)
        allocate_speedups(problem, l, speedups + l * k);
    if (!check_numbers(problem, speedups, error))
        return NULL;

    /* In trading, a twin is a rival bidder. */
    g_auto(Reduced) reduced =
        reduce(problem, speedups, policy != ALLOCATE_MIXTRAN && policy != ALLOCATE_TRADING);
    unsigned n_kept = reduced.problem.n_types;
    g_autofree double *gpus = g_new0(double, reduced.problem.n_rows *n_kept + 1);
    g_autoptr(AllocateWarm) cold = warm ? NULL : allocate_warm_new();
    reduced.problem.gpus = reduced.gpus;
    if (!solve_reduced(&reduced.problem, policy, warm ? warm : cold, gpus, error))
        return NULL;

    Allocation *result = g_new0(Allocation, 1);
    result->gpus = g_new0(double, n *k + 1);
    result->throughputs = g_new0(double, n + 1);
    for (unsigned l = 0; l < n; l++) {
        unsigned class = reduced.class_of[l];

        for (unsigned j = 0; class != NO_CLASS && j < n_kept; j++)
            result->gpus[l * k + reduced.types[j]] =
                gpus[class * n_kept + j] *
                (problem->weights[l] / reduced.total_weight / reduced.weights[class]);
    }
    tidy(problem, result->gpus);
    evaluate(problem, speedups, policy, result);
    return result;
}
