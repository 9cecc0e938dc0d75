/* Finds the running jobs that should make room for another. claim.c has the rules. */
#pragma once

#include "policy/portions.h"
#include "policy/ranking.h"
#include "policy/scene.h"

#define CLAIMANT_WAITS SIZE_MAX

typedef struct Victim Victim;

/* What a running job has of its place. */
typedef struct {
    double merit; /* 0 until all this has been worked out */
    double size;
    double length_s;
    const double *speeds; /* by type, alone */
    double rate;          /* that on its own, slowed by its neighbours */
    double gpus;          /* against its user's share */
    unsigned kind;
    Way way; /* by which it would yield */
    bool is_taken;
} Tenure;

/* A job that wants a place: one that waits, or one that would restart for a better place. */
typedef struct {
    Holder job;    /* a waiter in that form */
    size_t holder; /* its index among the snapshot's, or CLAIMANT_WAITS */
    const GpuSet *only_on;
    bool minds_load;
    bool is_overdue;
    bool measures; /* it wants any type on which its speed is unknown */
} Claimant;

typedef struct {
    Scene *scene;
    Tenure *tenures;    /* for each holder; see contest_tenure() */
    Portions *portions; /* NULL if there is only one user */
    HostShare host;     /* what is left, after starts and promises */
    double margin;      /* by which a waiter must have more merit than a running job */
    bool has_migrants;  /* some job that shares GPUs can migrate */
    size_t n_looks;     /* at GPUs, which bounds the work of one run */

    /* Scratch. */
    double *speeds;
    Victim *victims;
    Victim *best_victims;
    Ranked *openings;
} Contest;

void contest_open(Contest *contest, Scene *scene);
void contest_close(Contest *contest);

void contest_work_out_tenure(Contest *contest, size_t index);

/* @holder has GPUs. */
static inline const Tenure *contest_tenure(Contest *contest, size_t holder)
{
    if (contest->tenures[holder].merit == 0)
        contest_work_out_tenure(contest, holder);
    return &contest->tenures[holder];
}

/* A GPU as it would be once some jobs have left. */
typedef struct {
    int64_t free_bytes;
    unsigned n_jobs;
    double load;
    Company company;
} Room;

/* Returns whether @claimant would go on @gpu if that had this @room. */
static inline bool claimant_fits(const Claimant *claimant, const Snapshot *snapshot, unsigned gpu,
                                 Room room)
{
    const Holder *job = &claimant->job;

    if (room.n_jobs > 0 && (demand_is_whole(job->demand) || !company_admits(room.company, job)))
        return false;
    if (claimant->minds_load && room.n_jobs > 0 &&
        room.load + profile_load(&job->profile) > snapshot->tuning->full_load)
        return false;
    return demand_is_whole(job->demand) ||
           (int64_t)demand_cap_bytes(job->demand, &snapshot->gpus[gpu]) <= room.free_bytes;
}

/* Returns whether @holder, which can yield, has run long enough. If not, it asks for a call. */
bool contest_has_had_turn(Contest *contest, size_t holder);

/* Returns whether this run may look for room for another job. */
bool contest_goes_on(const Contest *contest);

/* These return whether @job would be within its user's quota on @gpus, and within the host too. */
bool contest_is_within_quota(const Contest *contest, const Holder *job, GpuSet gpus);
bool contest_is_allowed(const Contest *contest, const Holder *job, GpuSet gpus);

/* Makes the moves that give @claimant its best place, if any are justified, and keeps that place.
 */
bool contest_claim(Contest *contest, const Claimant *claimant);

/* Stops holder @index, which can yield, for @cause. A restarted job is promised @to, if any. */
void contest_evict(Contest *contest, size_t index, Cause cause, int64_t for_job, GpuSet to);

/* Keeps @gpus, and room on the host, for @job. */
void contest_promise(Contest *contest, const Holder *job, GpuSet gpus);
bool contest_has_promised(const Contest *contest, int64_t job);

/* preempt.c: makes room for waiting jobs, and then takes long jobs off overloaded GPUs. */
void preempt_for_waiters(Contest *contest);
void preempt_for_neighbours(Contest *contest);

/* defragment.c: migrates small jobs together, if that makes room for @claimant. */
bool defragment_for(Contest *contest, const Claimant *claimant);

/* retype.c: restarts jobs on other types, to measure them, to follow shares, or to run faster. */
void retype_jobs(Contest *contest);
