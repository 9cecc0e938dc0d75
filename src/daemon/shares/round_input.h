/* The jobs of one moment, as the solver of the shares takes them. */
#pragma once

#include "allocate/job_types.h"
#include "daemon/daemon.h"

/* It keeps nothing of the jobs, so it can wait for the answer. */
typedef struct {
    SharesInput input; /* of the arrays below */
    JobTypes *job_types;
    unsigned n_rivals; /* users who have a job in it */
    uid_t *uids;
    SharesUser *users;
    SharesJob *jobs;
    double *speeds;
    double gpus[ALLOCATE_MAX_TYPES];
} RoundInput;

/* The machine has at most ALLOCATE_MAX_TYPES types. The caller frees the result. */
RoundInput *round_input_new(const Daemon *daemon, AllocatePolicy policy);
void round_input_free(RoundInput *round);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RoundInput, round_input_free)
