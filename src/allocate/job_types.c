/*
 * Jobs are alike if their speed-ups fall in the same steps of a logarithmic scale. Where that makes
 * more rows than can be solved in a moment, the steps widen.
 */
#include "allocate/job_types.h"

#include <math.h>
#include <string.h>

#include "allocate/classes.h"
#include "allocate/vectors.h"

#define FINEST_STEP 0.05
#define WIDEST_STEP 20
#define COMFORTABLE_ROWS 16
#define N_FITS 8

static bool is_known(const SharesJob *job, unsigned type)
{
    return job->speeds && job->speeds[type] > 0;
}

/* The job's own factor, if its speeds are that times @typical, and how many speeds say so. */
static double scale_of(const SharesJob *job, const double *typical, unsigned k, unsigned *n_known)
{
    double product = 0;

    *n_known = 0;
    for (unsigned j = 0; j < k; j++) {
        if (is_known(job, j)) {
            product += log(job->speeds[j] / typical[j]);
            ++*n_known;
        }
    }
    return *n_known ? exp(product / *n_known) : 1;
}

/* Fits speed = job's factor * type's factor to the jobs that were measured on several types. */
static void fit_typical_speeds(const SharesInput *input, double *typical)
{
    unsigned k = input->n_types;

    for (unsigned j = 0; j < k; j++)
        typical[j] = 1;
    for (unsigned fit = 0; fit < N_FITS; fit++) {
        double sums[ALLOCATE_MAX_TYPES] = {0};
        unsigned counts[ALLOCATE_MAX_TYPES] = {0};
        double largest_change = 0;

        for (const SharesJob *job = input->jobs; job < input->jobs + input->n_jobs; job++) {
            unsigned n_known;
            double scale = scale_of(job, typical, k, &n_known);

            for (unsigned j = 0; j < k && n_known > 1; j++) {
                sums[j] += is_known(job, j) ? log(job->speeds[j] / (scale * typical[j])) : 0;
                counts[j] += is_known(job, j);
            }
        }
        for (unsigned j = 0; j < k; j++) {
            double change = sums[j] / MAX(counts[j], 1);

            typical[j] *= exp(change);
            largest_change = MAX(largest_change, fabs(change));
        }
        if (largest_change < FINEST_STEP / 10)
            break;
    }
}

/* Returns every job's speeds over its fastest, with estimates for the unknown ones. */
static double *relative_speeds(const SharesInput *input)
{
    unsigned k = input->n_types;
    double *all = g_new0(double, input->n_jobs *k + 1);
    double typical[ALLOCATE_MAX_TYPES] = {0};

    for (unsigned i = 0; i < input->n_jobs; i++) {
        const SharesJob *job = &input->jobs[i];
        double *speeds = all + i * k;
        unsigned n_known;

        for (unsigned j = 0; j < k; j++) {
            if (!job_can_use(input, job, j))
                continue;
            if (k == 1 || is_known(job, j)) {
                speeds[j] = k == 1 ? 1 : job->speeds[j];
                continue;
            }
            if (typical[0] == 0)
                fit_typical_speeds(input, typical);
            speeds[j] = typical[j] * scale_of(job, typical, k, &n_known);
        }

        double fastest = speeds[vector_largest(speeds, k)];
        for (unsigned j = 0; j < k; j++)
            speeds[j] = speeds[j] > 0 ? MAX(speeds[j] / fastest, 1 / ALLOCATE_MAX_SPEEDUP) : 0;
    }
    return all;
}

/* Sets each job's row, and returns how many rows there are. */
static unsigned group(const SharesInput *input, const double *speeds, double step, unsigned *rows)
{
    unsigned k = input->n_types;
    g_auto(Classes) classes = classes_new(k + 1, input->n_jobs);
    double key[ALLOCATE_MAX_TYPES + 1];

    for (unsigned i = 0; i < input->n_jobs; i++) {
        for (unsigned j = 0; j < k; j++) {
            double speed = speeds[i * k + j];

            key[j] = speed == 0 ? -1 : speed == 1 ? 0 : (int)(0.5 - log(speed) / step);
        }
        key[k] = input->jobs[i].user;
        rows[i] = classes_add(&classes, key);
    }
    return classes.n_classes;
}

static void fill_rows(JobTypes *types, const SharesInput *input, const double *speeds)
{
    unsigned k = input->n_types;
    g_autofree double *asked_by_user = g_new0(double, input->n_users + 1);
    g_autofree double *asked = g_new0(double, types->problem.n_rows + 1);
    double heaviest = 0;

    for (unsigned i = 0; i < input->n_jobs; i++) {
        types->users[i] = input->jobs[i].user;
        types->parts[i] = vector_sum(speeds + i * k, k) > 0 ? input->jobs[i].gpus : 0;
        asked_by_user[types->users[i]] += types->parts[i];
        asked[types->rows[i]] += types->parts[i];
    }
    for (unsigned i = 0; i < input->n_jobs; i++) {
        const SharesUser *user = &input->users[types->users[i]];
        double all = asked_by_user[types->users[i]];
        unsigned row = types->rows[i];

        types->tenants[row] = types->users[i];
        if (types->parts[i] == 0)
            continue;
        types->parts[i] /= asked[row];
        types->weights[row] = user->weight * asked[row] / all;
        types->demands[row] = asked[row] * (user->max_gpus > 0 ? MIN(user->max_gpus / all, 1) : 1);
        heaviest = MAX(heaviest, types->weights[row]);

        /* A running mean, which stays exact while the speeds are the same. */
        for (unsigned j = 0; j < k; j++) {
            double *mean = &types->speeds[row * k + j];

            *mean += (speeds[i * k + j] - *mean) * (*mean > 0 ? types->parts[i] : 1);
        }
    }
    for (unsigned row = 0; row < types->problem.n_rows; row++)
        types->weights[row] =
            heaviest > 0 ? MAX(types->weights[row], heaviest / ALLOCATE_MAX_WEIGHT_RATIO) : 1;
}

JobTypes *job_types_new(const SharesInput *input)
{
    g_assert(input->n_types <= ALLOCATE_MAX_TYPES);

    JobTypes *types = g_new0(JobTypes, 1);
    g_autofree double *speeds = relative_speeds(input);
    types->n_users = input->n_users;
    types->n_jobs = input->n_jobs;
    types->users = g_new(unsigned, input->n_jobs + 1);
    types->rows = g_new(unsigned, input->n_jobs + 1);
    types->parts = g_new(double, input->n_jobs + 1);

    double step = FINEST_STEP;
    unsigned n_rows = group(input, speeds, step, types->rows);
    while (n_rows > MAX(COMFORTABLE_ROWS, 2 * input->n_users) && step < WIDEST_STEP) {
        step *= 2;
        n_rows = group(input, speeds, step, types->rows);
    }
    for (unsigned j = 0; j < input->n_types; j++)
        types->gpus[j] = input->gpus[j];
    types->speeds = g_new0(double, n_rows * input->n_types + 1);
    types->weights = g_new0(double, n_rows + 1);
    types->demands = g_new0(double, n_rows + 1);
    types->tenants = g_new0(unsigned, n_rows + 1);
    types->problem = (AllocateProblem){n_rows,         input->n_types, types->gpus,   types->speeds,
                                       types->weights, types->demands, types->tenants};
    fill_rows(types, input, speeds);
    return types;
}

void job_types_free(JobTypes *types)
{
    g_free(types->speeds);
    g_free(types->weights);
    g_free(types->demands);
    g_free(types->tenants);
    g_free(types->users);
    g_free(types->rows);
    g_free(types->parts);
    g_free(types);
}

Shares *job_types_spread(const JobTypes *types, const double *gpus)
{
    unsigned k = types->problem.n_types;
    Shares *shares = shares_new(
        &(SharesInput){.n_types = k, .n_users = types->n_users, .n_jobs = types->n_jobs});

    for (unsigned i = 0; i < types->n_jobs; i++) {
        for (unsigned j = 0; j < k; j++) {
            shares->job_owed[i * k + j] = gpus[types->rows[i] * k + j] * types->parts[i];
            shares->owed[types->users[i] * k + j] += shares->job_owed[i * k + j];
        }
    }
    return shares;
}

Shares *shares_new(const SharesInput *input)
{
    Shares *shares = g_new(Shares, 1);

    *shares = (Shares){
        .n_types = input->n_types,
        .n_users = input->n_users,
        .n_jobs = input->n_jobs,
        .owed = g_new0(double, input->n_users * input->n_types + 1),
        .job_owed = g_new0(double, input->n_jobs * input->n_types + 1),
    };
    return shares;
}

void shares_free(Shares *shares)
{
    g_free(shares->owed);
    g_free(shares->job_owed);
    g_free(shares);
}
