/*
 * One method of src/allocate on its own, as OEF's authors run theirs: whole GPUs, and rounds of
 * five minutes. Each round solves for the users' shares and rounds them to whole jobs. Among one
 * user's jobs, the one that has waited longest since it last ran goes first.
 *
 * Speeds are sampled: where a job's like has never run on a type, it spends a round there.
 */
#include "allocate/shares.h"
#include "simulate/schedulers/rounds.h"
#include "simulate/schedulers/samples.h"

typedef struct {
    Entrant entrant;
    double *speeds;
    double ran_at_s; /* or arrived */
} Candidate;

typedef struct {
    Rounds rounds;
    const Cluster *cluster;
    AllocatePolicy method;
    bool is_blind;
    AllocateWarm *warm;
    Samples *samples;
    SharesUser *users;
    double *deviation;
    double began_at_s;
} Tenants;

static AllocatePolicy method_of(Policy policy)
{
    switch (policy) {
    case POLICY_MIXTRAN:
        return ALLOCATE_MIXTRAN;
    case POLICY_OEF_COOP:
        return ALLOCATE_OEF_COOP;
    case POLICY_OEF_NONCOOP:
        return ALLOCATE_OEF_NONCOOP;
    case POLICY_TRADING:
        return ALLOCATE_TRADING;
    default:
        return ALLOCATE_EQUAL;
    }
}

static void *create(World *world, Policy policy, const EngineOptions *options)
{
    Tenants *tenants = g_new(Tenants, 1);
    size_t n_users = world_n_users(world);

    *tenants = (Tenants){
        .cluster = world_cluster(world),
        .method = method_of(policy),
        .is_blind = policy == POLICY_EQUAL || world_cluster(world)->n_types == 1,
        .warm = allocate_warm_new(),
        .samples = samples_new(),
        .users = g_new(SharesUser, n_users),
        .deviation = g_new0(double, n_users *world_cluster(world)->n_types),
    };
    rounds_init(&tenants->rounds, world, options->has_free_rounds ? STOP_FREE : STOP_RESTART);
    for (size_t user = 0; user < n_users; user++)
        tenants->users[user] = (SharesUser){.weight = 1};
    return tenants;
}

static void destroy(void *state)
{
    Tenants *tenants = state;

    for (GList *link = tenants->rounds.entrants.head; link; link = link->next)
        samples_release(((Candidate *)link->data)->speeds);
    rounds_clear(&tenants->rounds);
    allocate_warm_free(tenants->warm);
    samples_free(tenants->samples);
    g_free(tenants->users);
    g_free(tenants->deviation);
    g_free(tenants);
}

static void on_event(void *state, SimJob *job, JobEvent event)
{
    Tenants *tenants = state;
    Candidate *candidate = job->data;

    if (event == EVENT_ARRIVED) {
        candidate = rounds_enter(&tenants->rounds, job, sizeof(Candidate));
        candidate->speeds = samples_acquire(tenants->samples, job);
        candidate->ran_at_s = job->submit_s;
    } else if (event == EVENT_SAMPLED && !tenants->is_blind) {
        candidate->speeds[job->type] = world_read(tenants->rounds.world, job).speed;
    } else if (event == EVENT_ENDED) {
        samples_release(candidate->speeds);
        rounds_leave(&tenants->rounds, &candidate->entrant);
    }
}

static int by_last_run(const void *a, const void *b)
{
    const Candidate *first = *(Candidate *const *)a, *second = *(Candidate *const *)b;

    return (first->ran_at_s > second->ran_at_s) - (first->ran_at_s < second->ran_at_s);
}

/* Pins one job of each likeness to a type on which its speed is unknown, while there is room. */
static void pin_samples(const Tenants *tenants, const GPtrArray *candidates, SharesJob *jobs)
{
    g_autoptr(GHashTable) sampled = g_hash_table_new(NULL, NULL);
    unsigned n_pinned[CLUSTER_MAX_TYPES] = {0};

    for (unsigned i = 0; i < candidates->len; i++) {
        if (jobs[i].is_pinned)
            n_pinned[jobs[i].type] += (unsigned)jobs[i].gpus;
    }
    for (unsigned i = 0; i < candidates->len; i++) {
        const Candidate *candidate = candidates->pdata[i];
        const SimJob *job = candidate->entrant.job;

        for (unsigned type = 0; type < tenants->cluster->n_types; type++) {
            if (jobs[i].is_pinned || !job->is_restartable ||
                jobs[i].speeds[type] != SHARES_UNKNOWN ||
                n_pinned[type] + job->n_gpus > tenants->cluster->types[type].n_gpus ||
                !g_hash_table_add(sampled, &candidate->speeds[type]))
                continue;
            jobs[i].type = (int)type;
            jobs[i].is_pinned = true;
            n_pinned[type] += job->n_gpus;
        }
    }
}

static SharesJob describe(const Tenants *tenants, const Candidate *candidate, double *speeds)
{
    const SimJob *job = candidate->entrant.job;
    bool has_gpus = job->phase == PHASE_RUNNING || job->phase == PHASE_ENTERING;

    samples_for_shares(candidate->speeds, job, tenants->cluster->n_types, speeds);
    return (SharesJob){job->user, job->n_gpus, speeds, has_gpus ? job->type : SHARES_NONE,
                       rounds_is_pinned(&candidate->entrant)};
}

static bool begin_round(Tenants *tenants, double now_s, GError **error)
{
    unsigned n_jobs = tenants->rounds.entrants.length, n_types = tenants->cluster->n_types;
    g_autoptr(GPtrArray) candidates = g_ptr_array_sized_new(n_jobs);
    g_autofree SharesJob *jobs = g_new(SharesJob, n_jobs);
    g_autofree double *speeds = g_new(double, (size_t)n_jobs *n_types);
    g_autofree int *types = g_new(int, n_jobs);
    double gpus[CLUSTER_MAX_TYPES];
    SharesInput input = {
        tenants->method, n_types, world_n_users(tenants->rounds.world), n_jobs, gpus,
        tenants->users,  jobs,
    };

    for (unsigned type = 0; type < n_types; type++)
        gpus[type] = tenants->cluster->types[type].n_gpus;
    for (GList *link = tenants->rounds.entrants.head; link; link = link->next) {
        Candidate *candidate = link->data;

        if (candidate->entrant.type != WORLD_NO_TYPE)
            candidate->ran_at_s = now_s;
        g_ptr_array_add(candidates, candidate);
    }
    g_ptr_array_sort(candidates, by_last_run);
    for (unsigned i = 0; i < n_jobs; i++)
        jobs[i] = describe(tenants, candidates->pdata[i], &speeds[(size_t)i * n_types]);
    if (!tenants->is_blind)
        pin_samples(tenants, candidates, jobs);

    g_autoptr(Shares) shares = shares_solve(&input, tenants->warm, error);
    if (!shares)
        return false;
    shares_round(&input, shares, tenants->deviation, types);
    for (unsigned i = 0; i < n_jobs; i++)
        ((Entrant *)candidates->pdata[i])->type =
            types[i] == SHARES_NONE ? WORLD_NO_TYPE : types[i];
    tenants->began_at_s = now_s;
    rounds_begin(&tenants->rounds);
    return true;
}

static bool decide(void *state, double *again_s, GError **error)
{
    Tenants *tenants = state;
    double now_s = world_now_s(tenants->rounds.world);

    if (tenants->rounds.entrants.length == 0)
        return true;
    if ((tenants->rounds.n_scheduled == 0 || now_s >= tenants->began_at_s + SHARES_ROUND_S) &&
        !begin_round(tenants, now_s, error))
        return false;
    rounds_proceed(&tenants->rounds);
    *again_s = tenants->began_at_s + SHARES_ROUND_S;
    return true;
}

const Scheduler TENANTS_SCHEDULER = {
    .needs_samples = true,
    .create = create,
    .destroy = destroy,
    .on_event = on_event,
    .decide = decide,
};
