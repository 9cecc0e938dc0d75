/* Capacity, the equal split and envy, straight from their definitions. */
#include "allocate/audit.h"

#include "allocate/vectors.h"

typedef struct {
    unsigned row;
    double size;
} Bundle;

typedef struct {
    const double *speeds;
    unsigned char order[ALLOCATE_MAX_TYPES];
    unsigned n_usable;
    double demand;
} Taste;

static Taste taste_of(const AllocateProblem *problem, unsigned row)
{
    Taste taste = {problem->speeds + row * problem->n_types, {0}, 0, problem->demands[row]};

    taste.n_usable = vector_rank(taste.speeds, problem->n_types, taste.order);
    return taste;
}

static double value_of(const Taste *taste, const double *gpus, double scale)
{
    double room = taste->demand;
    double value = 0;

    for (unsigned i = 0; i < taste->n_usable; i++) {
        double taken = MIN(room, gpus[taste->order[i]] * scale);

        value += taken * taste->speeds[taste->order[i]];
        room -= taken;
    }
    return value;
}

static void check_limits(const AllocateProblem *problem, const double *gpus, Audit *audit)
{
    unsigned k = problem->n_types;

    for (unsigned l = 0; l < problem->n_rows; l++) {
        AuditRow *row = &audit->rows[l];

        row->is_over_limit =
            vector_sum(gpus + l * k, k) > problem->demands[l] * (1 + AUDIT_TOLERANCE);
        for (unsigned i = l * k; i < (l + 1) * k; i++) {
            row->is_over_limit |= !(gpus[i] == 0 || (gpus[i] > 0 && problem->speeds[i] > 0));
            audit->used[i % k] += gpus[i];
        }
        audit->is_feasible &= !row->is_over_limit;
    }
    for (unsigned j = 0; j < k; j++) {
        audit->is_overbooked[j] = audit->used[j] > problem->gpus[j] * (1 + AUDIT_TOLERANCE);
        audit->is_feasible &= !audit->is_overbooked[j];
    }
}

static int compare_sizes(const void *a, const void *b)
{
    const Bundle *x = a;
    const Bundle *y = b;

    return (x->size < y->size) - (x->size > y->size);
}

static bool covers(const AllocateProblem *problem, const double *gpus, unsigned a, unsigned b)
{
    unsigned k = problem->n_types;
    double scale = problem->weights[b] / problem->weights[a];
    double slack = 1e-3 * AUDIT_TOLERANCE * vector_sum(gpus + b * k, k);

    for (unsigned j = 0; j < k; j++) {
        if (gpus[a * k + j] * scale + slack < gpus[b * k + j])
            return false;
    }
    return true;
}

/* Nobody's favourite is a row that has no more of anything, for its weight, than another has. */
static GArray *list_enviable(const AllocateProblem *problem, const double *gpus)
{
    GArray *bundles = g_array_new(FALSE, FALSE, sizeof(Bundle));
    unsigned k = problem->n_types;
    unsigned n_kept = 0;

    for (unsigned l = 0; l < problem->n_rows; l++)
        g_array_append_val(bundles,
                           ((Bundle){l, vector_sum(gpus + l * k, k) / problem->weights[l]}));
    g_array_sort(bundles, compare_sizes);
    for (unsigned i = 0; i < bundles->len; i++) {
        Bundle *all = (Bundle *)bundles->data;
        unsigned other = 0;

        while (other < n_kept && !covers(problem, gpus, all[other].row, all[i].row))
            other++;
        if (other == n_kept)
            all[n_kept++] = all[i];
    }
    return g_array_set_size(bundles, n_kept);
}

static void check_fairness(const AllocateProblem *problem, const double *gpus, Audit *audit)
{
    unsigned k = problem->n_types;
    double all_weight = vector_sum(problem->weights, problem->n_rows);
    g_autoptr(GArray) enviable = list_enviable(problem, gpus);

    for (unsigned l = 0; l < problem->n_rows; l++) {
        AuditRow *row = &audit->rows[l];
        Taste taste = taste_of(problem, l);

        row->throughput = vector_dot(taste.speeds, gpus + l * k, k);
        row->equal_split = value_of(&taste, problem->gpus, problem->weights[l] / all_weight);
        row->is_below_equal = row->throughput < row->equal_split * (1 - AUDIT_TOLERANCE);
        row->envied = AUDIT_NOBODY;

        double best = row->throughput * (1 + AUDIT_TOLERANCE);
        for (unsigned i = 0; i < enviable->len; i++) {
            unsigned other = g_array_index(enviable, Bundle, i).row;
            double value =
                value_of(&taste, gpus + other * k, problem->weights[l] / problem->weights[other]);

            if (value > best) {
                best = value;
                row->envied = (int)other;
                row->envy = 1 - row->throughput / value;
            }
        }
        audit->has_sharing_incentive &= !row->is_below_equal;
        audit->is_envy_free &= row->envied == AUDIT_NOBODY;
    }
}

Audit *audit_new(const AllocateProblem *problem, const double *gpus, GError **error)
{
    g_autoptr(Audit) audit = g_new0(Audit, 1);
    g_autofree double *speedups = g_new0(double, problem->n_rows * problem->n_types + 1);
    AllocateProblem normal = *problem;

    for (unsigned l = 0; l < problem->n_rows; l++)
        allocate_speedups(problem, l, speedups + l * problem->n_types);
    normal.speeds = speedups;
    audit->rows = g_new0(AuditRow, problem->n_rows + 1);
    audit->is_feasible = audit->is_envy_free = audit->has_sharing_incentive = true;
    check_limits(&normal, gpus, audit);
    check_fairness(&normal, gpus, audit);
    if (audit->is_feasible && !audit_pareto(&normal, gpus, audit, error))
        return NULL;
    return g_steal_pointer(&audit);
}

void audit_free(Audit *audit)
{
    g_free(audit->rows);
    g_free(audit);
}
