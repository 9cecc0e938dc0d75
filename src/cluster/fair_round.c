#include "cluster/fair_round.h"

#include "cluster/overdraft.h"

/* In rounds of all the type's GPUs, so that old debts do not rule for ever. */
#define MAX_DUE 2

struct FairRound {
    AllocatePolicy policy;
    double round_s;
    const Tenants *tenants;
    AllocateWarm *warm;
    json_t *books;
    bool has_checked_columns;
};

FairRound *fair_round_new(AllocatePolicy policy, double round_s, const Tenants *tenants,
                          const json_t *books)
{
    FairRound *round = g_new(FairRound, 1);

    *round = (FairRound){
        .policy = policy,
        .round_s = round_s,
        .tenants = tenants,
        .warm = allocate_warm_new(),
        .books = json_is_object(books) ? json_deep_copy(books) : json_object(),
    };
    return round;
}

void fair_round_free(FairRound *round)
{
    allocate_warm_free(round->warm);
    json_decref(round->books);
    g_free(round);
}

json_t *fair_round_books(const FairRound *round)
{
    return round->books;
}

static json_t *member(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void put(json_t *entry, const char *key, double value)
{
    json_object_set_new(entry, key, json_real(value));
}

static void add(json_t *entry, const char *key, double more)
{
    put(entry, key, json_get_number(entry, key) + more);
}

/* GPUs that nobody had are nobody's debt: they are written off by share. */
static void charge_type(FairRound *round, const char *type, double gpus, double elapsed_s)
{
    double all_owed = 0, all_held = 0, bound_s = MAX_DUE * gpus * round->round_s;
    const char *tenant;
    json_t *types;

    json_object_foreach (round->books, tenant, types) {
        all_owed += json_get_number(json_object_get(types, type), "owed_gpus");
        all_held += json_get_number(json_object_get(types, type), "held_gpus");
    }
    json_object_foreach (round->books, tenant, types) {
        json_t *entry = member(types, type);
        double owed = json_get_number(entry, "owed_gpus"),
               held = json_get_number(entry, "held_gpus");
        double due_s = json_get_number(entry, "due_gpu_s") +
                       (all_owed > 0 ? (owed * all_held / all_owed - held) * elapsed_s : 0);

        add(entry, "owed_gpu_s", owed * elapsed_s);
        add(entry, "received_gpu_s", held * elapsed_s);
        put(entry, "due_gpu_s", CLAMP(due_s, -bound_s, bound_s));
        put(entry, "owed_gpus", 0);
        put(entry, "held_gpus", 0);
    }
}

/* Where the table says that a job cannot run, it may be running all the same. */
static void fill_speeds(const FairRound *round, const Supply *supply, const Bid *bid,
                        double *speeds)
{
    for (unsigned type = 0; type < supply->n_types; type++) {
        if (bid->types >> type & 1)
            speeds[type] =
                tenants_speed(round->tenants, bid->tenant, bid->job_type, supply->names[type]);
        if (speeds[type] == 0 && bid->is_pinned && bid->type == (int)type)
            speeds[type] = SHARES_UNKNOWN;
    }
}

/* A tenant values each type as the first of its pinned jobs would. */
static double *find_worth(const FairRound *round, const Supply *supply, const SharesInput *input,
                          const Bid *bids)
{
    double *worth = g_new0(double, input->n_users * input->n_types + 1);

    for (unsigned i = input->n_jobs; i-- > 0;) {
        for (unsigned type = 0; bids[i].is_pinned && type < input->n_types; type++)
            worth[input->jobs[i].user * input->n_types + type] = tenants_speed(
                round->tenants, bids[i].tenant, bids[i].job_type, supply->names[type]);
    }
    return worth;
}

static void assign(FairRound *round, const Supply *supply, const SharesInput *input, Shares *shares,
                   const GPtrArray *names, Bid *bids)
{
    size_t n_types = supply->n_types;
    g_autofree double *deviation = g_new0(double, n_types * input->n_users + 1);
    g_autofree int *types = g_new(int, input->n_jobs + 1);
    g_autofree double *worth = find_worth(round, supply, input, bids);

    for (size_t i = 0; i < n_types * input->n_users; i++) {
        json_t *entry =
            member(member(round->books, names->pdata[i / n_types]), supply->names[i % n_types]);

        put(entry, "owed_gpus", shares->owed[i]);
        deviation[i] = json_get_number(entry, "due_gpu_s") / round->round_s;
    }
    overdraft_settle(input, worth, shares, deviation);
    shares_round(input, shares, deviation, types);
    for (unsigned i = 0; i < input->n_jobs; i++) {
        Bid *bid = &bids[i];

        if (bid->is_running && bid->type != SHARES_NONE)
            add(member(member(round->books, bid->tenant), supply->names[bid->type]), "held_gpus",
                bid->gpus);
        bid->type = types[i];
    }
}

bool fair_round_decide(FairRound *round, const Supply *supply, Bid *bids, unsigned n_bids,
                       double elapsed_s, GError **error)
{
    size_t n_types = supply->n_types;
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree SharesUser *users = g_new(SharesUser, n_bids + 1);
    g_autofree SharesJob *jobs = g_new(SharesJob, n_bids + 1);
    g_autofree double *speeds = g_new0(double, n_types *n_bids + 1);

    for (unsigned type = 0; type < n_types; type++)
        charge_type(round, supply->names[type], supply->gpus[type], elapsed_s);
    if (n_bids == 0 || n_types == 0)
        return true;
    for (unsigned i = 0; i < n_bids; i++) {
        const Bid *bid = &bids[i];

        if (!g_hash_table_contains(numbers, bid->tenant)) {
            users[names->len] = (SharesUser){tenants_weight(round->tenants, bid->tenant), 0};
            g_hash_table_insert(numbers, (void *)bid->tenant, GUINT_TO_POINTER(names->len));
            g_ptr_array_add(names, (void *)bid->tenant);
        }
        fill_speeds(round, supply, bid, &speeds[i * n_types]);
        jobs[i] = (SharesJob){GPOINTER_TO_UINT(g_hash_table_lookup(numbers, bid->tenant)),
                              bid->gpus, &speeds[i * n_types], bid->type, bid->is_pinned};
    }

    if (!round->has_checked_columns)
        tenants_warn_of_idle_columns(round->tenants, supply);
    round->has_checked_columns = true;

    SharesInput input = {round->policy, supply->n_types, names->len, n_bids,
                         supply->gpus,  users,           jobs};
    g_autoptr(Shares) shares = shares_solve(&input, round->warm, error);
    if (shares)
        assign(round, supply, &input, shares, names, bids);
    return shares != NULL;
}
