/* Granting and ending leases. slices.h explains the policy; here are its figures and edge cases. */
#include "policy/slices.h"

#include <math.h>
#include <stdlib.h>

#include "policy/slice_accounts.h"
#include "policy/slice_step.h"

/* A handover idles the GPU for about 0.2 ms, so these keep the loss near 1%. */
#define PERIOD_NS (60 * NS_PER_MS)
#define MIN_SLICE_NS (15 * NS_PER_MS)
#define DRAIN_DEADLINE_NS (150 * NS_PER_MS)

/* A holder in a gap this short is between two kernels, not idle. */
#define GRACE_NS (1 * NS_PER_MS)
/* A GPU is contended from the first load until it falls below the second. */
#define CONTENDED_LOAD 0.9
#define SPARE_LOAD 0.75
/* Likewise, two jobs that are this crowded are a convoy. */
#define CONVOY_CROWDING 0.6
#define PARTED_CROWDING 0.3

#define BUSY_TICK_NS (2 * NS_PER_MS)
#define IDLE_TICK_NS (50 * NS_PER_MS)
/* A longer gap between steps says that the caller stalled, and that its observations went stale. */
#define MAX_STEP_NS (100 * NS_PER_MS)

SliceJob slice_job(SliceUser *user, double weight, uint64_t gpus)
{
    return (SliceJob){
        .user = user,
        .weight = weight,
        .gpus = gpus,
        .phase = SLICE_HOLDING,
        .short_gaps = 1,
        .wanted_ns = INT64_MIN / 2,
    };
}

/* Waiting through a gap only pays for a job that usually comes straight back. */
static int64_t grace_end_ns(const SliceJob *job)
{
    return job->wanted_ns + (job->short_gaps >= 0.5 ? GRACE_NS : 0);
}

static void observe(SliceJob *job, int64_t now_ns)
{
    int64_t gap_ns = now_ns - job->wanted_ns;

    if (wants(&job->seen) && !wants(&job->last)) {
        job->short_gaps += ((gap_ns <= GRACE_NS) - job->short_gaps) / 4;
        job->woke |= gap_ns > GRACE_NS;
    }
    if (wants(&job->seen) || wants(&job->last))
        job->wanted_ns = now_ns;
    if (!job->seen.busy_gpus)
        job->overdue = false;
    job->last = job->seen;
}

static uint64_t find_contended(const Step *step)
{
    double load[SLICES_MAX_GPUS] = {0};
    uint64_t wanted = 0, wanted_twice = 0, contended = 0;

    for (size_t i = 0; i < step->n_jobs; i++) {
        const SliceJob *job = step->jobs[i];

        if (is_dormant(step, job))
            continue;
        wanted_twice |= wanted & job->gpus;
        wanted |= job->gpus;
        FOR_EACH_GPU (gpu, job->gpus)
            load[gpu] += job->demand;
    }
    FOR_EACH_GPU (gpu, wanted_twice)
        if (load[gpu] > (step->contended_gpus >> gpu & 1 ? SPARE_LOAD : CONTENDED_LOAD))
            contended |= UINT64_C(1) << gpu;
    return contended;
}

static uint64_t find_convoys(const Step *step)
{
    uint64_t crowded = 0, crowded_twice = 0;

    for (size_t i = 0; i < step->n_jobs; i++) {
        const SliceJob *job = step->jobs[i];
        double threshold = turf(step, job) ? PARTED_CROWDING : CONVOY_CROWDING;

        if (!is_dormant(step, job) && job->crowding > threshold) {
            crowded_twice |= crowded & job->gpus;
            crowded |= job->gpus;
        }
    }
    return crowded_twice;
}

/* In a convoy nobody jumps the queue, since overlapping is the trouble. */
static bool is_waking(const Step *step, const SliceJob *job)
{
    return job->woke && (job->gpus & step->contended_gpus);
}

static bool is_behind(const SliceJob *a, const SliceJob *b)
{
    if (a->rank.user_ns != b->rank.user_ns)
        return a->rank.user_ns < b->rank.user_ns;
    return a->rank.job_ns < b->rank.job_ns;
}

/* Ends drains, and the slices of holders that a waking job is behind. */
static void end_phases(const Step *step)
{
    const SliceJob *first_waking[SLICES_MAX_GPUS] = {0};

    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceJob *job = step->jobs[i];

        if (!turf(step, job)) {
            job->phase = SLICE_HOLDING;
            job->until_ns = step->now_ns;
        } else if (job->phase == SLICE_DRAINING &&
                   (!job->seen.active || step->now_ns >= job->until_ns)) {
            job->overdue = job->seen.busy_gpus != 0;
            job->phase = SLICE_OUT;
        }
        if (job->phase == SLICE_HOLDING || !is_waking(step, job) || !job->seen.waiting)
            continue;
        FOR_EACH_GPU (gpu, turf(step, job))
            if (!first_waking[gpu] || is_behind(job, first_waking[gpu]))
                first_waking[gpu] = job;
    }
    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceJob *job = step->jobs[i];

        FOR_EACH_GPU (gpu, job->phase == SLICE_HOLDING ? job->gpus : 0)
            if (first_waking[gpu] && is_behind(first_waking[gpu], job))
                job->until_ns = step->now_ns;
    }
}

static bool is_in_slice(const Step *step, const SliceJob *job)
{
    return job->phase == SLICE_HOLDING && step->now_ns < job->until_ns;
}

/* Holders within their slice, then the least virtual runtime, then the greater weight. */
static int compare_claims(const void *left, const void *right, void *step)
{
    const SliceJob *a = *(SliceJob *const *)left, *b = *(SliceJob *const *)right;

    if (is_in_slice(step, a) != is_in_slice(step, b))
        return is_in_slice(step, a) ? -1 : 1;
    if (is_behind(a, b) || is_behind(b, a))
        return is_behind(a, b) ? -1 : 1;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

static bool has_claim(const Step *step, const SliceJob *job)
{
    if (job->phase != SLICE_HOLDING)
        return job->seen.waiting;
    return wants(&job->seen) || step->now_ns < grace_end_ns(job);
}

static void revoke_lease(const Step *step, SliceJob *job)
{
    job->phase = job->seen.active && !job->overdue ? SLICE_DRAINING : SLICE_OUT;
    job->until_ns = step->now_ns + DRAIN_DEADLINE_NS;
    job->woke = !wants(&job->seen);
}

/* Starts the job's lease, unless it should wait for a rival's work to drain. */
static void grant_lease(const Step *step, SliceJob *job, bool with_slice)
{
    /* A waking job overlaps the drain: it is often done before the drain would be. */
    for (size_t i = 0; i < step->n_jobs && !is_waking(step, job); i++) {
        const SliceJob *rival = step->jobs[i];

        if (rival != job && rival->phase == SLICE_DRAINING && (rival->gpus & turf(step, job)))
            return;
    }

    double slice_ns = fmax(MIN_SLICE_NS, PERIOD_NS * slice_accounts_share(step, job));

    job->phase = SLICE_HOLDING;
    job->until_ns = step->now_ns + (with_slice ? (int64_t)slice_ns : 0);
    job->woke = false;
}

static bool is_behind_owners(const SliceJob *job, uint64_t gpus, const SliceJob *const *owners)
{
    FOR_EACH_GPU (gpu, gpus)
        if (!is_behind(job, owners[gpu]))
            return false;
    return true;
}

/* Gives the leased GPUs to the strongest claims that fit together. */
static void choose(Step *step)
{
    const SliceJob *owners[SLICES_MAX_GPUS] = {0};
    uint64_t taken = 0, owed = 0;

    qsort_r(step->jobs, step->n_jobs, sizeof(SliceJob *), compare_claims, step);
    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceJob *job = step->jobs[i];
        uint64_t gpus = turf(step, job);

        if (!gpus || !has_claim(step, job))
            continue;
        if (gpus & taken) {
            if (is_behind_owners(job, gpus & taken, owners))
                owed |= gpus;
            if (job->phase == SLICE_HOLDING)
                revoke_lease(step, job);
            continue;
        }
        taken |= gpus;
        FOR_EACH_GPU (gpu, gpus)
            owners[gpu] = job;
        for (size_t j = 0; j < step->n_jobs; j++)
            if (j != i && step->jobs[j]->phase == SLICE_HOLDING && (step->jobs[j]->gpus & gpus))
                revoke_lease(step, step->jobs[j]);
        /* Filling in for a wider job whose turn has come earns no slice, or it could starve. */
        if (job->phase != SLICE_HOLDING)
            grant_lease(step, job, !(gpus & owed));
    }
}

static int64_t earlier(int64_t next_ns, int64_t event_ns, int64_t now_ns)
{
    return event_ns > now_ns && event_ns < next_ns ? event_ns : next_ns;
}

/* Sets the gates, and returns when they may next have to change. */
static int64_t set_gates(const Step *step)
{
    uint64_t used = 0, shared = 0;
    int64_t next_ns = step->now_ns + IDLE_TICK_NS;

    for (size_t i = 0; i < step->n_jobs; i++) {
        shared |= used & step->jobs[i]->gpus;
        used |= step->jobs[i]->gpus;
    }
    for (size_t i = 0; i < step->n_jobs; i++) {
        SliceJob *job = step->jobs[i];

        if (!(job->gpus & shared)) {
            job->gate = GATE_ALONE;
            continue;
        }
        if (!turf(step, job))
            job->gate = GATE_OPEN;
        else
            job->gate = job->phase == SLICE_HOLDING ? GATE_LEASED : GATE_CLOSED;
        if (!is_dormant(step, job))
            next_ns = earlier(next_ns, step->now_ns + BUSY_TICK_NS, step->now_ns);
        if (job->gate == GATE_LEASED && !wants(&job->seen))
            next_ns = earlier(next_ns, grace_end_ns(job), step->now_ns);
    }
    return next_ns;
}

int64_t slices_step(Slices *slices, SliceJob **jobs, size_t n_jobs, int64_t now_ns)
{
    Step step = {jobs, n_jobs, now_ns, slices->contended_gpus, slices->leased_gpus};
    int64_t elapsed_ns = now_ns - slices->stepped_ns;

    slice_accounts_charge(&step, elapsed_ns < MAX_STEP_NS ? elapsed_ns : MAX_STEP_NS);
    for (size_t i = 0; i < n_jobs; i++)
        observe(jobs[i], now_ns);
    slice_accounts_rank(&step);
    step.contended_gpus = find_contended(&step);
    step.leased_gpus = step.contended_gpus | find_convoys(&step);
    end_phases(&step);
    if (step.leased_gpus)
        choose(&step);

    slices->stepped_ns = now_ns;
    slices->contended_gpus = step.contended_gpus;
    slices->leased_gpus = step.leased_gpus;
    return set_gates(&step);
}
