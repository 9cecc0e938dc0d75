/* The problem that a scheduler's jobs pose: one row for each user's jobs with like speed-ups. */
#pragma once

#include "allocate/shares.h"

typedef struct {
    AllocateProblem problem; /* of the arrays below */
    double gpus[ALLOCATE_MAX_TYPES];
    double *speeds;
    double *weights;
    double *demands;
    unsigned *tenants;

    unsigned n_users;
    unsigned n_jobs;
    unsigned *users; /* by job, like the rest */
    unsigned *rows;
    double *parts; /* of its row's GPUs; 0 for a job that can run nowhere */
} JobTypes;

/* It keeps nothing of @input. The caller frees it. */
JobTypes *job_types_new(const SharesInput *input);
void job_types_free(JobTypes *types);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobTypes, job_types_free)

/* Returns the shares that follow from @gpus, by row and type. The caller frees them. */
Shares *job_types_spread(const JobTypes *types, const double *gpus);

static inline bool job_can_use(const SharesInput *input, const SharesJob *job, unsigned type)
{
    double most = input->users[job->user].max_gpus;

    return job->gpus > 0 && job->gpus <= input->gpus[type] && (most == 0 || job->gpus <= most) &&
           (!job->speeds || job->speeds[type] != 0);
}
