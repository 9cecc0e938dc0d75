/* Who may share a GPU with whom: a job whose cap may grow needs neighbours that can make way. */
#pragma once

#include "policy/placement.h"

/* Some jobs on one GPU, or a single job. Zeroed, it is nobody. */
typedef struct {
    bool has_elastic;
    bool has_fixture; /* a job that cannot leave */
    bool has_wish;    /* a job waits for a larger cap, so what room there is belongs to that */
} Company;

static inline bool holder_is_elastic(const Holder *holder)
{
    return holder->demand && holder->demand->is_elastic;
}

static inline Company company_with(Company company, const Holder *holder)
{
    return (Company){
        company.has_elastic || holder_is_elastic(holder),
        company.has_fixture || !profile_can_yield(&holder->profile),
        company.has_wish || holder->wish_bytes > 0,
    };
}

/* Returns whether a job with @demand and @profile would break the rule by joining @company. */
static inline bool company_clashes(Company company, const Demand *demand, const Profile *profile)
{
    return (company.has_elastic && !profile_can_yield(profile)) ||
           (company.has_fixture && demand && demand->is_elastic);
}

static inline bool company_admits(Company company, const Holder *job)
{
    return !company.has_wish && !company_clashes(company, job->demand, &job->profile);
}
