/* Each row is a user of shares_round(), with one gang, or with as many 1-GPU jobs as it can need.
 */
#include "allocate/command/rounds.h"

#include <math.h>
#include <string.h>

#include "allocate/shares.h"
#include "util/error.h"

#define MAX_JOBS 50000
#define MAX_JOB_ROUNDS 1e6

static double count_jobs(const Sheet *sheet, const Allocation *allocation, unsigned row)
{
    unsigned k = sheet->problem.n_types;
    double n_jobs = 0;

    if (sheet_row(sheet, row)->gang > 0)
        return 1;
    for (unsigned j = 0; j < k; j++)
        n_jobs += ceil(allocation->gpus[row * k + j]);
    return MIN(n_jobs, ceil(sheet->problem.demands[row]));
}

/* Notes where each job now runs, and describes that. */
static json_t *take_round(const Sheet *sheet, SharesJob *jobs, unsigned n_jobs, const int *types)
{
    json_t *round = json_object();

    for (unsigned i = 0; i < n_jobs; i++) {
        const char *label = sheet_row(sheet, jobs[i].user)->label;

        jobs[i].type = types[i];
        if (types[i] == SHARES_NONE)
            continue;
        if (!json_object_get(round, label))
            json_object_set_new(round, label, json_object());

        json_t *held = json_object_get(round, label);
        const char *type = sheet->supply->names[types[i]];
        json_object_set_new(held, type,
                            json_integer(json_get_int(held, type) + (int64_t)jobs[i].gpus));
    }
    return round;
}

json_t *rounds_new(const Sheet *sheet, const Allocation *allocation, unsigned n_rounds,
                   GError **error)
{
    const AllocateProblem *problem = &sheet->problem;
    unsigned k = problem->n_types;
    double all_jobs = 0;

    for (unsigned l = 0; l < problem->n_rows; l++)
        all_jobs += count_jobs(sheet, allocation, l);
    if (all_jobs > MAX_JOBS || all_jobs * n_rounds > MAX_JOB_ROUNDS) {
        error_set(error, ERROR_USAGE,
                  "--rounds: %u rounds of %.0f jobs are past the limit of %d jobs, and %.0f in all",
                  n_rounds, all_jobs, MAX_JOBS, MAX_JOB_ROUNDS);
        return NULL;
    }

    unsigned n_jobs = (unsigned)all_jobs;
    g_autofree SharesUser *users = g_new0(SharesUser, problem->n_rows + 1);
    g_autofree SharesJob *jobs = g_new0(SharesJob, n_jobs + 1);
    g_autofree int *types = g_new0(int, n_jobs + 1);
    g_autofree double *deviation = g_new0(double, (problem->n_rows + 1) * k);
    SharesInput input = {ALLOCATE_EQUAL, k, problem->n_rows, n_jobs, problem->gpus, users, jobs};
    g_autoptr(Shares) shares = shares_new(&input);

    memcpy(shares->owed, allocation->gpus, problem->n_rows * k * sizeof *shares->owed);
    for (unsigned l = 0, job = 0; l < problem->n_rows; l++) {
        unsigned n_own = (unsigned)count_jobs(sheet, allocation, l);

        users[l].weight = problem->weights[l];
        for (unsigned i = 0; i < n_own; i++, job++) {
            jobs[job] = (SharesJob){l, MAX(sheet_row(sheet, l)->gang, 1), problem->speeds + l * k,
                                    SHARES_NONE, false};
            for (unsigned j = 0; j < k; j++)
                shares->job_owed[job * k + j] = shares->owed[l * k + j] / n_own;
        }
    }

    json_t *rounds = json_array();
    for (unsigned i = 0; i < n_rounds; i++) {
        shares_round(&input, shares, deviation, types);
        json_array_append_new(rounds, take_round(sheet, jobs, n_jobs, types));
    }
    return rounds;
}
