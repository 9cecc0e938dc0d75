/*
 * Virtual runtimes are counted from the least among those who want the GPU, so whoever is new fits
 * in at zero. Users are compared with users, and a job only with its user's other jobs.
 */
#include "policy/slice_accounts.h"

#include <math.h>

/* The GPU time that a job or user can earn by being idle, and the most that one can owe. */
#define MAX_IDLE_CREDIT_NS (50.0 * NS_PER_MS)
#define MAX_DEBT_NS (3.0 * NS_PER_S)

#define DEMAND_WINDOW_NS (100.0 * NS_PER_MS)
#define CROWDING_WINDOW_NS (30.0 * NS_PER_MS)

/* A kernel that never ends, and so runs without a lease, must not run up an endless debt. */
static void add_runtime(double *vruntime_ns, double weight, double runtime_ns, const SliceJob *job)
{
    if (job->phase == SLICE_HOLDING || *vruntime_ns * weight < MAX_DEBT_NS)
        *vruntime_ns += runtime_ns / weight;
}

static void forget_counted(const Step *step)
{
    for (size_t i = 0; i < step->n_jobs; i++)
        step->jobs[i]->user->counted_gpus = 0;
}

/* Lowers a virtual runtime, but gives it no more credit than it had, or than @max_credit_ns. */
static void lower(double *vruntime_ns, double weight, double by_ns, double max_credit_ns)
{
    *vruntime_ns = fmax(*vruntime_ns - by_ns, fmin(*vruntime_ns, -max_credit_ns / weight));
}

static void rebase_users(const Step *step, double max_credit_ns)
{
    double least_ns[SLICES_MAX_GPUS];
    uint64_t wanted = 0;

    for (size_t i = 0; i < step->n_jobs; i++) {
        const SliceJob *job = step->jobs[i];

        FOR_EACH_GPU (gpu, wants(&job->last) ? job->gpus : 0) {
            least_ns[gpu] =
                fmin(wanted >> gpu & 1 ? least_ns[gpu] : INFINITY, job->user->vruntime_ns[gpu]);
            wanted |= UINT64_C(1) << gpu;
        }
    }
    forget_counted(step);
    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceJob *job = step->jobs[i];
        SliceUser *user = job->user;

        FOR_EACH_GPU (gpu, job->gpus & wanted & ~user->counted_gpus)
            lower(&user->vruntime_ns[gpu], user->weight, least_ns[gpu], max_credit_ns);
        user->counted_gpus |= job->gpus;
    }
}

/* Returns the GPUs of @first, and every GPU that a chain of its user's jobs links to them. */
static uint64_t linked_gpus(const Step *step, const SliceJob *first)
{
    uint64_t gpus = first->gpus;

    for (uint64_t before = 0; before != gpus;) {
        before = gpus;
        for (size_t i = 0; i < step->n_jobs; i++)
            if (step->jobs[i]->user == first->user && (step->jobs[i]->gpus & gpus))
                gpus |= step->jobs[i]->gpus;
    }
    return gpus;
}

static void rebase_jobs(const Step *step, double max_credit_ns)
{
    forget_counted(step);
    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceUser *user = step->jobs[i]->user;

        if ((step->jobs[i]->gpus & user->counted_gpus) || !wants(&step->jobs[i]->last))
            continue;

        uint64_t gpus = linked_gpus(step, step->jobs[i]);
        double least_ns = INFINITY;

        for (size_t j = i; j < step->n_jobs; j++) {
            const SliceJob *job = step->jobs[j];

            if (job->user == user && (job->gpus & gpus) && wants(&job->last))
                least_ns = fmin(least_ns, job->rank.job_ns);
        }
        for (size_t j = 0; j < step->n_jobs; j++) {
            SliceJob *job = step->jobs[j];

            if (job->user == user && (job->gpus & gpus))
                lower(&job->rank.job_ns, job->weight, least_ns, max_credit_ns);
        }
        user->counted_gpus |= gpus;
    }
}

static void rebase(const Step *step, double max_credit_ns)
{
    rebase_users(step, max_credit_ns);
    rebase_jobs(step, max_credit_ns);
}

void slice_accounts_charge(const Step *step, int64_t elapsed_ns)
{
    unsigned n_busy[SLICES_MAX_GPUS] = {0};
    uint64_t asked_for = 0;
    double decay = -expm1((double)-elapsed_ns / DEMAND_WINDOW_NS);
    double crowding_decay = -expm1((double)-elapsed_ns / CROWDING_WINDOW_NS);

    for (size_t i = 0; i < step->n_jobs; i++) {
        FOR_EACH_GPU (gpu, step->jobs[i]->last.busy_gpus)
            n_busy[gpu]++;
        if (step->jobs[i]->last.waiting && step->jobs[i]->phase != SLICE_HOLDING)
            asked_for |= step->jobs[i]->gpus;
    }
    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceJob *job = step->jobs[i];
        SliceUser *user = job->user;
        /* A job that keeps others waiting pays for its gaps too. */
        uint64_t blocked = job->phase == SLICE_OUT ? 0 : turf(step, job) & asked_for;
        double cost = 0, service = 0;

        FOR_EACH_GPU (gpu, job->last.busy_gpus | blocked) {
            bool busy = job->last.busy_gpus >> gpu & 1;
            double share = 1.0 / (n_busy[gpu] + !busy);

            add_runtime(&user->vruntime_ns[gpu], user->weight, share * (double)elapsed_ns, job);
            cost = fmax(cost, share);
            service += busy ? share : 0;
        }
        add_runtime(&job->rank.job_ns, job->weight, cost * (double)elapsed_ns, job);
        if (job->last.busy_gpus)
            job->crowding += ((cost < 1) - job->crowding) * crowding_decay;
        if (job->last.busy_gpus || !job->last.waiting)
            job->demand += (service / __builtin_popcountll(job->gpus) - job->demand) * decay;
    }
    /* Those who were idle fall behind, but that earns them only so much. */
    rebase(step, MAX_IDLE_CREDIT_NS);
}

/* Pulls back by @excess_ns whoever is near @bound_ns, and leaves those far behind it alone. */
static void pull_back(double *vruntime_ns, double excess_ns, double bound_ns)
{
    if (*vruntime_ns > bound_ns / 2)
        *vruntime_ns = fmax(*vruntime_ns - excess_ns, bound_ns / 2);
}

/*
 * Those who fill a GPU while a wider job waits for another would run ahead of it without end.
 * They are pulled back together, which keeps their order.
 */
static void bound_debts(const Step *step, const SliceJob *holder)
{
    double bound_ns = MAX_DEBT_NS / holder->weight, excess_ns = holder->rank.job_ns - bound_ns;

    for (size_t i = 0; i < step->n_jobs && excess_ns > 0; i++)
        if (step->jobs[i]->user == holder->user && (step->jobs[i]->gpus & holder->gpus))
            pull_back(&step->jobs[i]->rank.job_ns, excess_ns, bound_ns);

    bound_ns = MAX_DEBT_NS / holder->user->weight;
    FOR_EACH_GPU (gpu, holder->gpus) {
        excess_ns = holder->user->vruntime_ns[gpu] - bound_ns;
        if (excess_ns <= 0)
            continue;
        forget_counted(step);
        for (size_t i = 0; i < step->n_jobs; i++) {
            SliceUser *user = step->jobs[i]->user;

            if (!user->counted_gpus)
                pull_back(&user->vruntime_ns[gpu], excess_ns, bound_ns);
            user->counted_gpus = UINT64_MAX;
        }
    }
}

void slice_accounts_rank(const Step *step)
{
    /* Whoever has just paused keeps what they are owed. */
    rebase(step, MAX_DEBT_NS);
    for (size_t i = 0; i < step->n_jobs; i++)
        if (step->jobs[i]->phase == SLICE_HOLDING)
            bound_debts(step, step->jobs[i]);
    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceJob *job = step->jobs[i];

        job->rank.user_ns = -INFINITY;
        FOR_EACH_GPU (gpu, job->gpus)
            job->rank.user_ns = fmax(job->rank.user_ns, job->user->vruntime_ns[gpu]);
    }
}

double slice_accounts_share(const Step *step, const SliceJob *job)
{
    double users_weight = 0, jobs_weight = 0;

    forget_counted(step);
    for (size_t i = 0; i < step->n_jobs; i++) {
        const SliceJob *rival = step->jobs[i];

        if (rival != job && (!(rival->gpus & turf(step, job)) || is_dormant(step, rival)))
            continue;
        if (!rival->user->counted_gpus)
            users_weight += rival->user->weight;
        rival->user->counted_gpus = UINT64_MAX;
        if (rival->user == job->user)
            jobs_weight += rival->weight;
    }
    return job->user->weight / users_weight * job->weight / jobs_weight;
}
