/*
 * Mehrotra's predictor and corrector on the Eisenberg-Gale programme. Rows meet only in the
 * capacities, so a Newton step is one small system for each row and one for the prices.
 *
 * A row's unknowns y are its GPUs for its weight, with all GPUs counted as 1. It has pairs of a
 * value and a dual: one for each y[j], whose product goes to 0; its throughput, whose product goes
 * to 1, which is what the logarithm asks; and the slack to its floor and to its demand.
 */
#include "allocate/interior.h"

#include <string.h>

#define MAX_STEPS 200
#define CLOSE_ENOUGH 1e-13
#define K ALLOCATE_MAX_TYPES

enum {
    THROUGHPUT,
    FLOOR,
    DEMAND,
    N_EXTRA
}; /* the pairs after those of the types */

typedef struct {
    double value; /* 0 if the row has no such pair */
    double dual;
    double d_value;
    double d_dual;
} Pair;

typedef struct {
    const AllocateProblem *problem;
    const double *floors;
    unsigned k;
    double all_gpus;
    Pair *pairs;     /* by row, k + N_EXTRA each */
    double *factors; /* by row, k * k each: L below the diagonal, and 1 / D on it */
    Pair spare[K];   /* by type: the GPUs left over, and the price */
    double prices_factor[K * K];
} Path;

/* Adds scale * v v' to the matrix L D L', with D on the diagonal. Unlike forming it, this is
 * stable. */
static inline void factor_update(double *factor, double *v, double scale, unsigned k)
{
    for (unsigned i = 0; i < k; i++) {
        double before = factor[i * k + i];
        double after = before + scale * v[i] * v[i];
        double part = scale / after;

        factor[i * k + i] = after;
        scale = part * before;
        for (unsigned j = i + 1; j < k; j++) {
            v[j] -= v[i] * factor[j * k + i];
            factor[j * k + i] += part * v[i] * v[j];
        }
    }
}

static inline void factor_solve(const double *factor, double *v, unsigned k)
{
    for (unsigned i = 1; i < k; i++)
        v[i] -= vector_dot(factor + i * k, v, i);
    for (unsigned i = 0; i < k; i++)
        v[i] *= factor[i * k + i];
    for (unsigned i = k; i-- > 1;) {
        for (unsigned j = 0; j < i; j++)
            v[j] -= factor[i * k + j] * v[i];
    }
}

static inline double stiffness(const Pair *pair)
{
    return pair->value > 0 ? pair->dual / pair->value : 0;
}

static void factorise_row(const Path *path, unsigned row, double *sum)
{
    unsigned k = path->k;
    const double *speeds = speeds_of(path->problem, row);
    const Pair *pairs = path->pairs + row * (k + N_EXTRA);
    double *factor = memset(path->factors + row * k * k, 0, k * k * sizeof *factor);
    double v[K];

    for (unsigned j = 0; j < k; j++) {
        factor[j * k + j] = speeds[j] > 0 ? stiffness(&pairs[j]) : 1;
        v[j] = speeds[j];
    }
    factor_update(factor, v, stiffness(&pairs[k + THROUGHPUT]) + stiffness(&pairs[k + FLOOR]), k);
    if (pairs[k + DEMAND].value > 0) {
        for (unsigned j = 0; j < k; j++)
            v[j] = speeds[j] > 0;
        factor_update(factor, v, stiffness(&pairs[k + DEMAND]), k);
    }

    /* The inverse is the sum over i of v v' / D[i], where v is row i of the inverse of L. */
    for (unsigned i = 0; i < k; i++) {
        factor[i * k + i] = speeds[i] > 0 ? 1 / factor[i * k + i] : 0;
        for (unsigned j = 0; j <= i; j++)
            v[j] = j == i;
        for (unsigned a = i; a > 0; a--) {
            for (unsigned j = 0; j < a; j++)
                v[j] -= factor[a * k + j] * v[a];
        }
        for (unsigned a = 0; a <= i; a++) {
            double scaled = path->problem->weights[row] * factor[i * k + i] * v[a];

            for (unsigned j = 0; j <= a; j++)
                sum[a * k + j] += scaled * v[j];
        }
    }
}

static void factorise(Path *path)
{
    unsigned k = path->k;
    double *sum = memset(path->prices_factor, 0, sizeof path->prices_factor);
    double pivots[K];

    for (unsigned l = 0; l < path->problem->n_rows; l++)
        factorise_row(path, l, sum);
    for (unsigned i = 0; i < k; i++) {
        double diagonal = sum[i * k + i] + 1 / stiffness(&path->spare[i]);

        pivots[i] = diagonal;
        for (unsigned j = 0; j < i; j++) {
            for (unsigned a = 0; a < j; a++)
                sum[i * k + j] -= sum[i * k + a] * sum[j * k + a] * pivots[a];
            sum[i * k + j] /= pivots[j];
            pivots[i] -= sum[i * k + j] * sum[i * k + j] * pivots[j];
        }
        pivots[i] = MAX(pivots[i], 1e-15 * diagonal);
        sum[i * k + i] = 1 / pivots[i];
    }
}

/*
 * Leaves in @pair the step that it would take if y stood still. @drift is what its value should be,
 * less what it is. The step that is there on entry is the predictor's, or 0.
 */
static inline double aim(Pair *pair, double product, double drift)
{
    if (pair->value == 0)
        return 0;

    double dual = (product - pair->d_value * pair->d_dual - pair->dual * drift) / pair->value;
    pair->d_value = drift;
    pair->d_dual = dual - pair->dual;
    return dual;
}

/* Completes the step of @pair, and raises @strain to the largest part of anything that it takes. */
static inline void follow(Pair *pair, double change, double *strain)
{
    if (pair->value == 0)
        return;
    pair->d_value += change;
    pair->d_dual -= pair->dual / pair->value * change;
    if (-pair->d_value > *strain * pair->value)
        *strain = -pair->d_value / pair->value;
    if (-pair->d_dual > *strain * pair->dual)
        *strain = -pair->d_dual / pair->dual;
}

/* Sets @pull to the forces on the row's y at the present prices. */
static void aim_row(const Path *path, unsigned row, double product, double *pull)
{
    const AllocateProblem *problem = path->problem;
    unsigned k = path->k;
    const double *speeds = speeds_of(problem, row);
    Pair *pairs = path->pairs + row * (k + N_EXTRA);
    Pair *extra = pairs + k;
    double unit = 1 / (problem->weights[row] * path->all_gpus);
    double throughput = 0;
    double held = 0;

    for (unsigned j = 0; j < k; j++) {
        throughput += speeds[j] * pairs[j].value;
        held += pairs[j].value;
    }
    double worth = aim(&extra[THROUGHPUT], 1 + product, throughput - extra[THROUGHPUT].value);
    if (path->floors)
        worth +=
            aim(&extra[FLOOR], product, throughput - path->floors[row] * unit - extra[FLOOR].value);
    double rent =
        aim(&extra[DEMAND], product, problem->demands[row] * unit - held - extra[DEMAND].value);
    for (unsigned j = 0; j < k; j++)
        pull[j] = aim(&pairs[j], product, 0) + worth * speeds[j] - rent - path->spare[j].dual;
}

/* Finds the Newton step towards products of @product. Returns the length at which it hits a bound.
 */
static double find_step(Path *path, double product, double *pulls)
{
    const AllocateProblem *problem = path->problem;
    unsigned k = path->k;
    double change[K] = {0};
    double freed[K] = {0};
    double strain = 1e-9;
    double v[K];

    for (unsigned l = 0; l < problem->n_rows; l++) {
        aim_row(path, l, product, pulls + l * k);
        memcpy(v, pulls + l * k, k * sizeof *v);
        factor_solve(path->factors + l * k * k, v, k);
        for (unsigned j = 0; j < k; j++)
            change[j] += problem->weights[l] * (path->pairs[l * (k + N_EXTRA) + j].value + v[j]);
    }
    for (unsigned j = 0; j < k; j++) {
        const Pair *spare = &path->spare[j];

        freed[j] = (product - spare->d_value * spare->d_dual) / spare->dual;
        change[j] += freed[j] - problem->gpus[j] / path->all_gpus;
    }
    factor_solve(path->prices_factor, change, k);
    for (unsigned j = 0; j < k; j++) {
        Pair *spare = &path->spare[j];

        spare->d_dual = change[j];
        spare->d_value = freed[j] - spare->value - change[j] / stiffness(spare);
        strain = MAX(strain, MAX(-spare->d_value / spare->value, -spare->d_dual / spare->dual));
    }
    for (unsigned l = 0; l < problem->n_rows; l++) {
        Pair *pairs = path->pairs + l * (k + N_EXTRA);

        for (unsigned j = 0; j < k; j++)
            v[j] = pulls[l * k + j] - change[j];
        factor_solve(path->factors + l * k * k, v, k);
        for (unsigned j = 0; j < k; j++)
            follow(&pairs[j], v[j], &strain);

        double faster = vector_dot(speeds_of(problem, l), v, k);
        follow(&pairs[k + THROUGHPUT], faster, &strain);
        follow(&pairs[k + FLOOR], faster, &strain);
        follow(&pairs[k + DEMAND], -vector_sum(v, k), &strain);
    }
    return 1 / strain;
}

static inline double product_after(Pair *pair, double length, bool takes_step)
{
    Pair after = {pair->value + length * pair->d_value, pair->dual + length * pair->d_dual, 0, 0};

    if (takes_step)
        *pair = after;
    return after.value * after.dual;
}

/* Returns the mean distance of the products from their goals after a step of @length. */
static double gap_after(Path *path, double length, bool takes_step)
{
    unsigned width = path->k + N_EXTRA;
    double gap = 0;

    for (unsigned l = 0; l < path->problem->n_rows; l++) {
        double sum = 0;

        for (unsigned i = 0; i < width; i++)
            sum += fabs(product_after(&path->pairs[l * width + i], length, takes_step) -
                        (i == path->k + THROUGHPUT));
        gap += path->problem->weights[l] * sum;
    }
    for (unsigned j = 0; j < path->k; j++)
        gap += product_after(&path->spare[j], length, takes_step);
    return gap / (width + path->k);
}

static Pair centred(double value, double product)
{
    return (Pair){value, product / value, 0, 0};
}

static void start(Path *path)
{
    const AllocateProblem *problem = path->problem;
    unsigned k = path->k;

    for (unsigned l = 0; l < problem->n_rows; l++) {
        const double *speeds = speeds_of(problem, l);
        Pair *pairs = path->pairs + l * (k + N_EXTRA);
        double demand = problem->demands[l] / (problem->weights[l] * path->all_gpus);
        double each = MIN(demand, 1) / (k + 1);

        for (unsigned j = 0; j < k; j++)
            pairs[j] = speeds[j] > 0 ? centred(each, 1) : (Pair){0};
        pairs[k + THROUGHPUT] = centred(each * vector_sum(speeds, k), 2);
        if (path->floors)
            pairs[k + FLOOR] = centred(each * vector_sum(speeds, k), 1);
        if (isfinite(demand))
            pairs[k + DEMAND] = centred(demand / 2, 1);
    }
    for (unsigned j = 0; j < k; j++)
        path->spare[j] = centred(1.0 / (k + 1), 1);
}

/* Returns by how much the point breaks a capacity or a floor, as a fraction. */
static double write_point(const Path *path, Equilibrium *result)
{
    const AllocateProblem *problem = path->problem;
    unsigned k = path->k;
    double used[K] = {0};
    double breach = 0;

    for (unsigned l = 0; l < problem->n_rows; l++) {
        const Pair *pairs = path->pairs + l * (k + N_EXTRA);
        const double *speeds = speeds_of(problem, l);
        double throughput = pairs[k + THROUGHPUT].value;

        for (unsigned j = 0; j < k; j++) {
            double part =
                MAX(pairs[j].value * speeds[j] / throughput,
                    pairs[j].value * problem->weights[l] * path->all_gpus / problem->gpus[j]);
            double loss = speeds[j] > 0 ? pairs[j].dual * throughput / speeds[j] : 1;

            result->is_doubtful[l * k + j] = part > 1e-10 && part < 1e-4 && loss > 1e-3 * part;
            result->gpus[l * k + j] = pairs[j].value * problem->weights[l] * path->all_gpus;
            used[j] += result->gpus[l * k + j];
        }
        if (path->floors)
            breach = MAX(breach, 1 - vector_dot(speeds, result->gpus + l * k, k) / path->floors[l]);
    }
    for (unsigned j = 0; j < k; j++) {
        result->prices[j] = path->spare[j].dual / path->all_gpus;
        breach = MAX(
            breach, fabs((used[j] + path->spare[j].value * path->all_gpus) / problem->gpus[j] - 1));
    }
    return breach;
}

double interior_solve(const AllocateProblem *problem, const double *floors, Equilibrium *result)
{
    unsigned n = problem->n_rows;
    unsigned k = problem->n_types;
    g_autofree Pair *pairs = g_new0(Pair, n * (k + N_EXTRA));
    g_autofree double *factors = g_new(double, n *k *k);
    g_autofree double *pulls = g_new(double, n *k);
    g_autofree double *gpus = g_new(double, n *k);
    g_autofree bool *is_doubtful = g_new(bool, n *k);
    Path path = {
        .problem = problem,
        .floors = floors,
        .k = k,
        .all_gpus = vector_sum(problem->gpus, k),
        .pairs = pairs,
        .factors = factors,
    };
    Equilibrium point = {.gpus = gpus, .is_doubtful = is_doubtful};
    double best = INFINITY;

    start(&path);
    double gap = gap_after(&path, 0, false);
    for (unsigned step = 0; step < MAX_STEPS && gap > CLOSE_ENOUGH; step++) {
        factorise(&path);

        double reach = find_step(&path, 0, pulls);
        double ratio = gap_after(&path, MIN(reach, 1), false) / gap;
        reach = find_step(&path, gap * CLAMP(ratio * ratio * ratio, 1e-3, 1), pulls);
        gap = gap_after(&path, MIN(reach * (gap < 1e-3 ? 0.99 : 0.9), 1), true);
        if (!(gap < 1e-6))
            continue;

        /* Near the end rounding can make a step worse, so the best point is kept. */
        double breach = write_point(&path, &point);
        if (MAX(gap, breach * 1e-2) < best) {
            best = MAX(gap, breach * 1e-2);
            write_point(&path, result);
        }
    }
    return best;
}
