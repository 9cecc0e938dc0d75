/*
 * No job is pinned. The shares are what users should have, so that a GPU which comes free goes to
 * the user who lacks it, even if the job that held it could not be moved.
 */
#include "daemon/shares/round_input.h"

#include "daemon/queue/queue.h"
#include "daemon/schedule/plan.h"
#include "policy/merit.h"

/* So many waiting jobs of a kind, for each GPU, are more than a user can be owed room for. */
#define DEPTH_PER_GPU 4

static int kind_of(const Plan *plan, const Job *job)
{
    int gpu = job_is_active(job) && job->n_grants > 0
                  ? inventory_find(monitor_inventory(plan->daemon->monitor), job->grants[0].uuid)
                  : -1;

    return gpu < 0 ? SHARES_NONE : (int)plan->gpus[gpu].kind;
}

static void add_job(RoundInput *round, const Plan *plan, const Holder *holder)
{
    const Snapshot *snapshot = &plan->snapshot;
    const Job *job = queue_find(plan->daemon->queue, holder->job);
    double *speeds = &round->speeds[(size_t)round->input.n_jobs * snapshot->n_kinds];
    int kind = kind_of(plan, job);
    bool is_tied = kind != SHARES_NONE && (!job->request.restartable || job->request.no_move ||
                                           job->state == JOB_SUSPENDED);
    double gpus = 0;

    if (holder->demand->n_gpus == 0 || snapshot->quotas[holder->user].max_gpus == 0)
        return;
    for (const PlacementGpu *gpu = plan->gpus; gpu < plan->gpus + snapshot->n_gpus; gpu++) {
        if (speeds[gpu->kind] != 0 || (is_tied && (int)gpu->kind != kind) ||
            demand_obstacle_on(holder->demand, gpu) != OBSTACLE_NONE)
            continue;
        speeds[gpu->kind] = merit_knows_speed(&holder->profile, gpu->kind)
                                ? holder->profile.speeds[gpu->kind]
                                : SHARES_UNKNOWN;
        gpus = MAX(gpus, merit_gpus(holder->demand, &holder->profile, gpu));
    }
    round->jobs[round->input.n_jobs++] = (SharesJob){
        holder->user, gpus, speeds, job->state == JOB_RUNNING ? kind : SHARES_NONE, false};
}

static unsigned count_rivals(const SharesInput *input)
{
    g_autofree bool *is_counted = g_new0(bool, input->n_users + 1);
    unsigned n_rivals = 0;

    for (unsigned i = 0; i < input->n_jobs; i++) {
        n_rivals += !is_counted[input->jobs[i].user];
        is_counted[input->jobs[i].user] = true;
    }
    return n_rivals;
}

RoundInput *round_input_new(const Daemon *daemon, AllocatePolicy policy)
{
    g_autoptr(Plan) plan =
        plan_new(daemon, DEPTH_PER_GPU * monitor_inventory(daemon->monitor)->n_gpus);
    const Snapshot *snapshot = &plan->snapshot;
    size_t n_jobs = snapshot->n_holders + snapshot->n_waiters;
    RoundInput *round = g_new0(RoundInput, 1);

    round->uids = g_memdup2(plan->uids->data, snapshot->n_users * sizeof(uid_t));
    round->users = g_new(SharesUser, snapshot->n_users);
    round->jobs = g_new(SharesJob, n_jobs);
    round->speeds = g_new0(double, snapshot->n_kinds *(n_jobs + 1));
    round->input = (SharesInput){
        policy, snapshot->n_kinds, snapshot->n_users, 0, round->gpus, round->users, round->jobs,
    };
    for (unsigned i = 0; i < snapshot->n_gpus; i++)
        round->gpus[plan->gpus[i].kind] += !plan->gpus[i].is_unavailable;
    for (unsigned user = 0; user < snapshot->n_users; user++) {
        unsigned most = snapshot->quotas[user].max_gpus;

        round->users[user] =
            (SharesUser){snapshot->standings[user].weight, most < snapshot->n_gpus ? most : 0};
    }
    for (size_t i = 0; i < snapshot->n_holders; i++)
        add_job(round, plan, &snapshot->holders[i]);
    for (size_t i = 0; i < snapshot->n_waiters; i++) {
        Holder holder = holder_of_waiter(&snapshot->waiters[i]);

        add_job(round, plan, &holder);
    }
    round->n_rivals = count_rivals(&round->input);
    round->job_types = job_types_new(&round->input);
    return round;
}

void round_input_free(RoundInput *round)
{
    job_types_free(round->job_types);
    g_free(round->uids);
    g_free(round->users);
    g_free(round->jobs);
    g_free(round->speeds);
    g_free(round);
}
