/*
 * A job that is to run gets its type as a feature and is released, and one that is not is held.
 * Slurm cannot change the type in a job's GRES, and a suspended job keeps its GPUs, so a job
 * changes type or makes way only by being requeued. It first has a round to itself.
 *
 * Each order follows from the queue as it is, so one that was lost is given again at the next look.
 */
#include "cluster/slurm/steering.h"

#include <string.h>

#include "cluster/slurm/nodes.h"

#define ALL_TYPES ((1U << ALLOCATE_MAX_TYPES) - 1)

typedef struct {
    GHashTable *nodes;
    Supply supply;
    unsigned shards_per_gpu; /* the fewest of any node */
} Site;

static Site survey(GHashTable *nodes)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(nodes), (GCompareFunc)strcmp);
    Site site = {.nodes = nodes, .shards_per_gpu = G_MAXUINT};

    for (const GList *name = names; name; name = name->next) {
        const SlurmNode *node = g_hash_table_lookup(nodes, name->data);

        if (*node->type)
            supply_add(&site.supply, node->type, node->takes_jobs ? node->n_gpus : 0);
        if (node->shards_per_gpu > 0)
            site.shards_per_gpu = MIN(site.shards_per_gpu, node->shards_per_gpu);
    }
    return site;
}

/* Returns the types that @features name as "a100|v100" does, or 0 if they say anything else. */
static uint32_t types_named(const Supply *supply, const char *features)
{
    g_auto(GStrv) names = g_strsplit(features, "|", -1);
    uint32_t types = 0;

    for (char **name = names; *name; name++) {
        int type = supply_find(supply, *name);

        if (type == SHARES_NONE)
            return 0;
        types |= 1U << type;
    }
    return types;
}

/* Returns the types to which the job can be sent, or 0 if it is left to Slurm. */
static uint32_t types_open(const Supply *supply, const SlurmJob *job, const char *features)
{
    const char *typed = *job->gpus.type ? job->gpus.type : job->shards.type;
    uint32_t types = types_named(supply, features);

    if (!job->has_opted_in || (!types && *features && strpbrk(features, "|[(*")))
        return 0;

    g_auto(GStrv) needs = g_strsplit(features, "&", -1);
    for (char **need = needs; *need && !types; need++)
        types = types_named(supply, *need);
    types = types ? types : ALL_TYPES;
    for (unsigned type = 0; type < ALLOCATE_MAX_TYPES; type++) {
        if (type >= supply->n_types || supply->gpus[type] < MAX(job->gpus.count, 1) ||
            (*typed && !g_str_equal(typed, supply->names[type])))
            types &= ~(1U << type);
    }
    return types;
}

static char *features_for(const Supply *supply, const Mark *mark, int type)
{
    if (!*mark->features || types_named(supply, mark->features))
        return g_strdup(supply->names[type]);
    return g_strconcat(mark->features, "&", supply->names[type], NULL);
}

/* Returns the type that the job was sent to, by its features. */
static int type_sent(const Supply *supply, const SlurmJob *job)
{
    const char *last = strrchr(job->features, '&');

    return supply_find(supply, last ? last + 1 : job->features);
}

static void give_back(const SlurmJob *job, const Mark *mark, Orders *orders)
{
    if (!g_str_equal(job->features, mark->features))
        orders_add(orders, ORDER_FEATURES, mark->features, job->id);
    if (job->state == SLURM_HELD && mark->is_held)
        orders_add(orders, ORDER_RELEASE, "", job->id);
}

/* A job may exit once it has saved. Slurm requeues one that has ended, for MinJobAge. */
static void follow_signal(const Steering *steering, const SlurmJob *job, Mark *mark, Orders *orders)
{
    bool is_due = !*job->signal || steering->now - mark->signalled_at >= steering->grace_s;

    if (job->state == SLURM_ENDED || (job->state == SLURM_RUNNING && is_due))
        orders_add(orders, ORDER_REQUEUE, "", job->id);
    else if (job->state != SLURM_RUNNING && job->state != SLURM_STOPPING)
        mark->signalled_at = mark->running_at = 0;
}

/* Brings the job's mark up to date, and returns it; or NULL if the job needs none. */
static Mark *follow(const Steering *steering, const Site *site, const SlurmJob *job, Orders *orders)
{
    Mark *mark = g_hash_table_lookup(steering->ledger->marks, job->id);

    if (!mark && (job->state == SLURM_WAITING || job->state == SLURM_RUNNING) &&
        types_open(&site->supply, job, job->features))
        mark = ledger_add(steering->ledger, job->id, job->features);
    if (mark && mark->signalled_at > 0)
        follow_signal(steering, job, mark, orders);
    if (!mark || mark->signalled_at > 0)
        return mark;
    if (job->state != SLURM_RUNNING)
        mark->running_at = 0;
    else if (mark->running_at == 0)
        mark->running_at = steering->now;
    mark->is_held &= job->state == SLURM_HELD || job->state == SLURM_STOPPING;
    return job->state >= SLURM_ENDED ? NULL : mark;
}

static bool make_bid(const Steering *steering, const Site *site, const SlurmJob *job,
                     const Mark *mark, Bid *bid)
{
    bool is_running = job->state == SLURM_RUNNING || job->state == SLURM_STOPPING;
    const SlurmNode *node = is_running ? slurm_first_node(site->nodes, job->nodes) : NULL;
    unsigned shards_per_gpu =
        node && node->shards_per_gpu ? node->shards_per_gpu : site->shards_per_gpu;

    *bid = (Bid){
        .tenant = job->user,
        .job_type = job->name,
        .gpus = job->gpus.count + (double)job->shards.count / shards_per_gpu,
        .types = mark ? types_open(&site->supply, job, mark->features) : 0,
        .type = node ? supply_find(&site->supply, node->type) : SHARES_NONE,
        .is_running = is_running,
    };
    if (!is_running) {
        bid->type = job->state == SLURM_WAITING ? type_sent(&site->supply, job) : SHARES_NONE;
        return bid->types && mark && (job->state == SLURM_WAITING || mark->is_held);
    }
    if (bid->type == SHARES_NONE)
        return false;
    if (!mark || !job->is_restartable || !bid->types)
        bid->types = 1U << bid->type;
    bid->is_pinned =
        !mark || !job->is_restartable ||
        (mark->signalled_at == 0 &&
         (job->state == SLURM_STOPPING || steering->now - mark->running_at < steering->round_s));
    return true;
}

static void carry_out(const Steering *steering, const Site *site, const SlurmJob *job, Mark *mark,
                      int before, int type, Orders *orders)
{
    if (mark->signalled_at > 0 || job->state == SLURM_STOPPING)
        return;
    if (job->state == SLURM_RUNNING && type != before) {
        mark->is_held = true;
        mark->signalled_at = steering->now;
        orders_add(orders, *job->signal ? ORDER_SIGNAL : ORDER_REQUEUE, job->signal, job->id);
    } else if (job->state == SLURM_WAITING && type == SHARES_NONE) {
        mark->is_held = true;
        orders_add(orders, ORDER_HOLD, "", job->id);
    } else if (job->state != SLURM_RUNNING && type != before) {
        g_autofree char *features = features_for(&site->supply, mark, type);

        orders_add(orders, ORDER_FEATURES, features, job->id);
        if (job->state == SLURM_HELD) {
            orders_add(orders, ORDER_START_NOW, "", job->id);
            orders_add(orders, ORDER_RELEASE, "", job->id);
        }
    }
}

static gboolean is_not_in(void *id, void *mark, void *set)
{
    return !g_hash_table_contains(set, id);
}

bool steering_decide(const Steering *steering, GHashTable *nodes, const SlurmQueue *queue,
                     Orders *orders, GError **error)
{
    const SlurmJob *jobs = (const SlurmJob *)queue->jobs->data;
    unsigned n_jobs = queue->jobs->len, n_bids = 0;
    g_autoptr(GHashTable) marked = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree Bid *bids = g_new(Bid, n_jobs + 1);
    g_autofree const SlurmJob **bidders = g_new(const SlurmJob *, n_jobs + 1);
    g_autofree int *before = g_new(int, n_jobs + 1);
    Site site = survey(nodes);

    /* The running jobs go first, so that none is requeued for another of its user's. */
    for (unsigned i = 0; i < 2 * n_jobs; i++) {
        const SlurmJob *job = &jobs[i % n_jobs];

        if ((job->state == SLURM_RUNNING) != (i < n_jobs))
            continue;

        Mark *mark = follow(steering, &site, job, orders);
        if (mark)
            g_hash_table_add(marked, (void *)job->id);
        if (job->state < SLURM_ENDED && make_bid(steering, &site, job, mark, &bids[n_bids])) {
            before[n_bids] = bids[n_bids].type;
            bidders[n_bids++] = job;
        } else if (mark && job->state <= SLURM_HELD) {
            give_back(job, mark, orders);
        }
    }
    g_hash_table_foreach_remove(steering->ledger->marks, is_not_in, marked);
    if (!fair_round_decide(steering->round, &site.supply, bids, n_bids, steering->elapsed_s, error))
        return false;
    for (unsigned i = 0; i < n_bids; i++) {
        Mark *mark = g_hash_table_lookup(steering->ledger->marks, bidders[i]->id);

        if (mark && !bids[i].is_pinned)
            carry_out(steering, &site, bidders[i], mark, before[i], bids[i].type, orders);
    }
    return true;
}

unsigned steering_let_go(const Steering *steering, const SlurmQueue *queue, Orders *orders)
{
    Ledger *ledger = steering->ledger;
    g_autoptr(GHashTable) left = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned n_left = 0;

    for (unsigned i = 0; i < queue->jobs->len; i++) {
        const SlurmJob *job = &g_array_index(queue->jobs, SlurmJob, i);
        Mark *mark = g_hash_table_lookup(ledger->marks, job->id);

        if (!mark || job->state == SLURM_CANCELLED)
            continue;
        if (mark->signalled_at > 0)
            follow_signal(steering, job, mark, orders);
        if (mark->signalled_at == 0 && job->state <= SLURM_BLOCKED)
            give_back(job, mark, orders);
        n_left += mark->signalled_at > 0 || (job->state == SLURM_HELD && mark->is_held) ||
                  (job->state <= SLURM_BLOCKED && !g_str_equal(job->features, mark->features));
        /* A running job's features cannot change, so they are remembered for a later requeue. */
        g_hash_table_add(left, (void *)job->id);
    }
    g_hash_table_foreach_remove(ledger->marks, is_not_in, left);
    return n_left;
}
