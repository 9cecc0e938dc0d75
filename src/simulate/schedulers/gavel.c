/*
 * Gavel (Narayanan et al., OSDI 2020). An allocation gives each job a fraction X of the time on
 * each type. It is made anew when jobs have come or gone, but not within reallocate_s of the last.
 * Every 360 s the types are filled, the fastest first, with the jobs of highest
 *
 *     priority = X / the time received on that type since the allocation
 *
 * and then of highest deficit, which is what earlier allocations still owe. A round ends early when
 * all its jobs have. A job that arrives waits for an allocation.
 */
#include <math.h>

#include "allocate/allocate.h"
#include "simulate/schedulers/rounds.h"

#define ROUND_S 360.0
/* Smaller fractions are the solver's rounding. */
#define LEAST_FRACTION 1e-9

typedef struct {
    Entrant entrant;
    bool is_allocated;
    double fraction[CLUSTER_MAX_TYPES];
    double received_s[CLUSTER_MAX_TYPES];
    double deficit_s[CLUSTER_MAX_TYPES];
} Account;

typedef struct {
    Rounds rounds;
    Policy policy;
    const Cluster *cluster;
    AllocateWarm *warm;
    GRand *random;
    unsigned order[CLUSTER_MAX_TYPES]; /* in which the types are filled */
    bool is_stale;
    double reallocate_s;
    double allocated_at_s;
    double began_at_s;
} Gavel;

#define FOR_EACH_ACCOUNT(account, gavel)                                                           \
    for (Account * (account) = next_account(gavel, NULL); (account);                               \
         (account) = next_account(gavel, account))

static Account *next_account(const Gavel *gavel, const Account *account)
{
    const GList *link = account ? account->entrant.link.next : gavel->rounds.entrants.head;

    return link ? link->data : NULL;
}

static void *create(World *world, Policy policy, const EngineOptions *options)
{
    Gavel *gavel = g_new(Gavel, 1);

    *gavel = (Gavel){
        .policy = policy,
        .cluster = world_cluster(world),
        .warm = allocate_warm_new(),
        .random = g_rand_new_with_seed((guint32)options->seed),
        .reallocate_s = options->reallocate_s,
        .allocated_at_s = -options->reallocate_s,
    };
    rounds_init(&gavel->rounds, world, options->has_free_rounds ? STOP_FREE : STOP_RESTART);
    for (unsigned type = 0; type < CLUSTER_MAX_TYPES; type++)
        gavel->order[type] = type;
    return gavel;
}

static void destroy(void *state)
{
    Gavel *gavel = state;

    rounds_clear(&gavel->rounds);
    allocate_warm_free(gavel->warm);
    g_rand_free(gavel->random);
    g_free(gavel);
}

static void on_event(void *state, SimJob *job, JobEvent event)
{
    Gavel *gavel = state;

    gavel->is_stale |= event == EVENT_ARRIVED || event == EVENT_ENDED;
    if (event == EVENT_ARRIVED)
        rounds_enter(&gavel->rounds, job, sizeof(Account));
    else if (event == EVENT_ENDED)
        rounds_leave(&gavel->rounds, job->data);
}

static double speed_of(const Gavel *gavel, const Account *account, unsigned type)
{
    return world_told_speed(gavel->rounds.world, account->entrant.job, type);
}

static void allocate_in_order(Gavel *gavel)
{
    unsigned n_left[CLUSTER_MAX_TYPES] = {0};

    for (unsigned type = 0; type < gavel->cluster->n_types; type++)
        n_left[type] = gavel->cluster->types[type].n_gpus;
    FOR_EACH_ACCOUNT(account, gavel)
    {
        unsigned n_gpus = account->entrant.job->n_gpus, best = 0;
        double best_speed = 0;

        for (unsigned type = 0; type < gavel->cluster->n_types; type++) {
            if (n_left[type] >= n_gpus && speed_of(gavel, account, type) > best_speed) {
                best = type;
                best_speed = speed_of(gavel, account, type);
            }
        }
        if (best_speed == 0)
            return;
        account->fraction[best] = 1;
        n_left[best] -= n_gpus;
    }
}

/* The blind policy takes the cluster for one type, and spreads a job's time by the types' sizes. */
static void spread_blindly(const Gavel *gavel, Account *account, double fraction)
{
    const SimJob *job = account->entrant.job;
    double n_usable = 0;

    for (unsigned type = 0; type < gavel->cluster->n_types; type++) {
        account->fraction[type] =
            sim_job_allows(job, type) ? gavel->cluster->types[type].n_gpus : 0;
        n_usable += account->fraction[type];
    }
    for (unsigned type = 0; type < gavel->cluster->n_types; type++)
        account->fraction[type] *= fraction / n_usable;
}

static bool allocate_max_min(Gavel *gavel, GError **error)
{
    bool is_blind = gavel->policy == POLICY_GAVEL_BLIND;
    size_t n_rows = gavel->rounds.entrants.length, n_types = is_blind ? 1 : gavel->cluster->n_types;
    g_autofree double *speeds = g_new(double, n_rows *n_types);
    g_autofree double *weights = g_new(double, n_rows), *demands = g_new(double, n_rows);
    double gpus[CLUSTER_MAX_TYPES];
    size_t row = 0;

    for (unsigned type = 0; type < n_types; type++)
        gpus[type] = is_blind ? gavel->cluster->n_gpus : gavel->cluster->types[type].n_gpus;
    FOR_EACH_ACCOUNT(account, gavel)
    {
        for (unsigned type = 0; type < n_types; type++)
            speeds[row * n_types + type] = is_blind ? 1 : speed_of(gavel, account, type);
        weights[row] = account->entrant.job->weight;
        demands[row++] = account->entrant.job->n_gpus;
    }

    AllocateProblem problem = {(unsigned)n_rows, (unsigned)n_types, gpus, speeds,
                               weights,          demands,           NULL};
    g_autoptr(Allocation) solved = allocate_solve(&problem, ALLOCATE_MAX_MIN, gavel->warm, error);
    if (!solved)
        return false;

    const double *given = solved->gpus;
    FOR_EACH_ACCOUNT(account, gavel)
    {
        for (unsigned type = 0; type < n_types; type++, given++)
            account->fraction[type] =
                *given > LEAST_FRACTION ? *given / account->entrant.job->n_gpus : 0;
        if (is_blind)
            spread_blindly(gavel, account, account->fraction[0]);
    }
    return true;
}

static int by_falling_value(const void *a, const void *b, void *values)
{
    double first = ((const double *)values)[*(const unsigned *)a];
    double second = ((const double *)values)[*(const unsigned *)b];

    return (first < second) - (first > second);
}

static void order_types(Gavel *gavel)
{
    double values[CLUSTER_MAX_TYPES] = {0};

    for (unsigned type = 0; type < gavel->cluster->n_types; type++) {
        if (gavel->policy == POLICY_GAVEL_BLIND) {
            values[type] = g_rand_double(gavel->random);
            continue;
        }
        FOR_EACH_ACCOUNT(account, gavel)
        values[type] += speed_of(gavel, account, type);
    }
    g_qsort_with_data(gavel->order, (int)gavel->cluster->n_types, sizeof *gavel->order,
                      by_falling_value, values);
}

static bool reallocate(Gavel *gavel, double now_s, GError **error)
{
    FOR_EACH_ACCOUNT(account, gavel)
    {
        for (unsigned type = 0; type < gavel->cluster->n_types; type++) {
            account->deficit_s[type] += account->fraction[type] * (now_s - gavel->allocated_at_s) -
                                        account->received_s[type];
            account->received_s[type] = account->fraction[type] = 0;
        }
        account->is_allocated = true;
    }
    gavel->is_stale = false;
    gavel->allocated_at_s = now_s;
    if (gavel->policy != POLICY_GAVEL_FIFO)
        return allocate_max_min(gavel, error);
    allocate_in_order(gavel);
    return true;
}

typedef struct {
    double keys[3];
    Account *account;
} Bid;

static int by_falling_keys(const void *a, const void *b)
{
    const Bid *first = a, *second = b;

    for (size_t i = 0; i < G_N_ELEMENTS(first->keys); i++) {
        if (first->keys[i] != second->keys[i])
            return first->keys[i] > second->keys[i] ? -1 : 1;
    }
    return 0;
}

static void fill_type(Gavel *gavel, unsigned type, unsigned n_left)
{
    g_autoptr(GArray) bids = g_array_new(FALSE, FALSE, sizeof(Bid));

    FOR_EACH_ACCOUNT(account, gavel)
    {
        double fraction = account->fraction[type];
        Bid bid = {
            {fraction / (account->received_s[type] + ROUND_S / 2), account->deficit_s[type],
             fraction},
            account,
        };

        if (account->is_allocated && account->entrant.type == WORLD_NO_TYPE &&
            sim_job_allows(account->entrant.job, type) &&
            (fraction > 0 || gavel->policy != POLICY_GAVEL_FIFO))
            g_array_append_val(bids, bid);
    }
    g_array_sort(bids, by_falling_keys);
    for (unsigned i = 0; i < bids->len && n_left > 0; i++) {
        Entrant *entrant = &g_array_index(bids, Bid, i).account->entrant;

        if (entrant->job->n_gpus <= n_left) {
            entrant->type = (int)type;
            n_left -= entrant->job->n_gpus;
        }
    }
}

static bool begin_round(Gavel *gavel, double now_s, GError **error)
{
    unsigned n_pinned[CLUSTER_MAX_TYPES] = {0};

    FOR_EACH_ACCOUNT(account, gavel)
    {
        Entrant *entrant = &account->entrant;

        if (entrant->type != WORLD_NO_TYPE)
            account->received_s[entrant->type] += now_s - gavel->began_at_s;
        if (rounds_is_pinned(entrant))
            n_pinned[entrant->type] += entrant->job->n_gpus;
        else
            entrant->type = WORLD_NO_TYPE;
    }
    gavel->began_at_s = now_s;
    if (gavel->is_stale && now_s >= gavel->allocated_at_s + gavel->reallocate_s &&
        !reallocate(gavel, now_s, error))
        return false;
    order_types(gavel);
    for (unsigned i = 0; i < gavel->cluster->n_types; i++) {
        unsigned type = gavel->order[i];

        fill_type(gavel, type, gavel->cluster->types[type].n_gpus - n_pinned[type]);
    }
    rounds_begin(&gavel->rounds);
    return true;
}

static bool decide(void *state, double *again_s, GError **error)
{
    Gavel *gavel = state;
    const Rounds *rounds = &gavel->rounds;
    double now_s = world_now_s(rounds->world);

    if (rounds->entrants.length == 0)
        return true;
    if ((rounds->n_scheduled == 0 || now_s >= gavel->began_at_s + ROUND_S) &&
        !begin_round(gavel, now_s, error))
        return false;
    rounds_proceed(&gavel->rounds);
    *again_s = rounds->n_scheduled > 0 ? gavel->began_at_s + ROUND_S
                                       : gavel->allocated_at_s + gavel->reallocate_s;
    return true;
}

const Scheduler GAVEL_SCHEDULER = {
    .is_told_speeds = true,
    .create = create,
    .destroy = destroy,
    .on_event = on_event,
    .decide = decide,
};
