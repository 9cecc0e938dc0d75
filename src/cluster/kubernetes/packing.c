/*
 * No pod is evicted, so shares take effect as pods start. A pod that a plan has chosen may be held
 * up by something that only Kubernetes knows, such as CPUs. After a while it is left out of the
 * plans, so that its GPU does not idle, and may start wherever it can.
 */
#include "cluster/kubernetes/packing.h"

#include <string.h>

#include "cluster/kubernetes/api.h"
#include "util/clock.h"
#include "util/error.h"

#define STUCK_NS (30 * NS_PER_S)
#define PLAN_LIFETIME_NS (10 * NS_PER_S)
/* Planning rests for so many times as long as it took. */
#define PLAN_REST 10

static Supply count_supply(const GList *nodes, const PlacementGpu *examples[ALLOCATE_MAX_TYPES])
{
    Supply supply = {0};

    for (const GList *link = nodes; link; link = link->next) {
        const Node *node = link->data;

        for (const PlacementGpu *gpu = node->gpus; gpu < node->gpus + node->n_gpus; gpu++) {
            int type = supply_add(&supply, gpu->type, node->takes_pods && !gpu->is_unavailable);

            if (type != SHARES_NONE)
                examples[type] = gpu;
        }
    }
    return supply;
}

static const PlacementGpu *first_gpu(const Fleet *fleet, const Pod *pod)
{
    const Node *node = pod->node ? g_hash_table_lookup(fleet->nodes, pod->node) : NULL;

    for (unsigned i = 0; node && i < node->n_gpus; i++) {
        if (strstr(pod->placed, node->uuids[i]))
            return &node->gpus[i];
    }
    return NULL;
}

static bool is_stuck(const Pod *pod)
{
    return !pod->node && pod->chosen_at_ns > 0 && clock_now_ns() - pod->chosen_at_ns > STUCK_NS;
}

static Bid make_bid(const Packer *packer, const Pod *pod, const PlacementGpu *const *examples)
{
    const Demand *demand = &pod->request.demand;
    const PlacementGpu *own = first_gpu(packer->fleet, pod);
    Bid bid = {pod->namespace, pod->job_type,
               .type = own ? supply_find(&packer->supply, own->type) : SHARES_NONE,
               .is_running = own, .is_pinned = own};

    for (unsigned type = 0; type < packer->supply.n_types && (own || !pod->node); type++) {
        const PlacementGpu *gpu = examples[type];

        if (own ? bid.type != (int)type : demand_obstacle_on(demand, gpu) != OBSTACLE_NONE)
            continue;

        /* The rest of a card is of use only in whole pods of this size. */
        uint64_t n_fitting = gpu->usable_bytes / MAX(demand_need_bytes(demand, gpu), 1);
        double part =
            own ? (double)demand_need_bytes(demand, own) / (double)MAX(own->usable_bytes, 1)
                : 1 / (double)MAX(n_fitting, 1);
        bid.types |= 1U << type;
        bid.gpus = bid.gpus > 0 ? MIN(bid.gpus, demand->n_gpus * part) : demand->n_gpus * part;
    }
    return bid;
}

static int by_age(const void *a, const void *b)
{
    const Pod *first = a, *second = b;
    int order = strcmp(first->created_at, second->created_at);

    return order ? order : strcmp(first->name, second->name);
}

static void plan(Packer *packer, const GList *pods, double elapsed_s)
{
    g_autoptr(GList) nodes = g_hash_table_get_values(packer->fleet->nodes);
    const PlacementGpu *examples[ALLOCATE_MAX_TYPES] = {0};
    g_autoptr(GArray) bids = g_array_new(FALSE, FALSE, sizeof(Bid));
    g_autoptr(GPtrArray) bidders = g_ptr_array_new();
    g_autoptr(GError) error = NULL;

    packer->supply = count_supply(nodes, examples);
    packer->is_contended = false;
    for (const GList *link = pods; link; link = link->next) {
        Bid bid = make_bid(packer, link->data, examples);

        ((Pod *)link->data)->is_planned = false;
        if (bid.types && !is_stuck(link->data)) {
            g_array_append_val(bids, bid);
            g_ptr_array_add(bidders, link->data);
        }
    }
    if (!fair_round_decide(packer->round, &packer->supply, (Bid *)bids->data, bids->len, elapsed_s,
                           &error)) {
        say("pods start in the order of their coming for now: %s", error->message);
        return;
    }
    for (unsigned i = 0; i < bids->len; i++) {
        Pod *pod = bidders->pdata[i];

        pod->is_planned = true;
        pod->type = g_array_index(bids, Bid, i).type;
        packer->is_contended |= pod->type == SHARES_NONE;
        if (pod->type == SHARES_NONE || pod->chosen_at_ns == 0)
            pod->chosen_at_ns = pod->type == SHARES_NONE ? 0 : clock_now_ns();
    }
}

void packer_review(Packer *packer)
{
    Fleet *fleet = packer->fleet;
    int64_t now_ns = clock_now_ns(), age_ns = now_ns - packer->planned_at_ns;

    if (age_ns < PLAN_REST * packer->took_ns || (!fleet->has_news && age_ns < PLAN_LIFETIME_NS))
        return;

    g_autoptr(GList) pods = g_list_sort(g_hash_table_get_values(fleet->pods), by_age);
    for (const GList *link = pods; link; link = link->next) {
        Pod *pod = link->data;

        if (pod->node && !pod->is_bound && now_ns > pod->kept_until_ns)
            fleet_place(fleet, pod, NULL, NULL);
    }
    plan(packer, pods, packer->planned_at_ns ? (double)age_ns / NS_PER_S : 0);
    fleet->has_news = false;
    packer->planned_at_ns = now_ns;
    packer->took_ns = clock_now_ns() - now_ns;
}

/* Returns the GPUs of @node, if any, on which the pod can start, and what the node has free. */
static GpuSet place_on(const Fleet *fleet, const Node *node, const Demand *demand,
                       int64_t *free_bytes)
{
    const GPtrArray *residents = g_hash_table_lookup(fleet->residents, node->name);
    unsigned n_residents = residents ? residents->len : 0;
    g_autofree Holder *holders = g_new0(Holder, n_residents + 1);
    g_autoptr(GArray) bookings = g_array_new(FALSE, FALSE, sizeof(Booking));

    *free_bytes = 0;
    for (unsigned gpu = 0; gpu < node->n_gpus; gpu++) {
        *free_bytes += (int64_t)node->gpus[gpu].usable_bytes;
        for (unsigned i = 0; i < n_residents; i++) {
            const Pod *other = residents->pdata[i];
            Booking booking = {i, gpu, demand_need_bytes(&other->request.demand, &node->gpus[gpu]),
                               demand_is_whole(&other->request.demand)};

            holders[i].job = i + 2;
            if (!strstr(other->placed, node->uuids[gpu]))
                continue;
            g_array_append_val(bookings, booking);
            *free_bytes -= (int64_t)booking.bytes;
        }
    }

    Snapshot snapshot = {
        .gpus = node->gpus,
        .n_gpus = node->n_gpus,
        .quotas = &(Quota){QUOTA_NONE, QUOTA_NONE},
        .n_users = 1,
        .holders = holders,
        .n_holders = n_residents,
        .bookings = (const Booking *)bookings->data,
        .n_bookings = bookings->len,
        .waiters = &(Waiter){.job = 1, .demand = demand},
        .n_waiters = 1,
    };
    Agenda agenda = {0};
    Decision decision;
    placement_decide(&snapshot, &agenda, &decision);
    return decision.verdict == VERDICT_START ? decision.gpus : GPU_SET_NONE;
}

/* The fullest node that has room is best, so that others stay free for large pods. */
static const Node *choose_among(const Fleet *fleet, const GList *nodes, const Demand *demand,
                                char **placed)
{
    const Node *best = NULL;
    GpuSet best_gpus = GPU_SET_NONE;
    int64_t least_bytes = INT64_MAX, free_bytes;

    for (const GList *link = nodes; link; link = link->next) {
        GpuSet gpus = place_on(fleet, link->data, demand, &free_bytes);

        if (!gpu_set_is_empty(gpus) && free_bytes < least_bytes) {
            best = link->data;
            best_gpus = gpus;
            least_bytes = free_bytes;
        }
    }
    if (!best)
        return NULL;

    GString *uuids = g_string_new(NULL);
    FOR_EACH_GPU (gpu, best_gpus)
        g_string_append_printf(uuids, "%s%s", uuids->len ? "," : "", best->uuids[gpu]);
    *placed = g_string_free(uuids, FALSE);
    return best;
}

const Node *packer_choose(const Packer *packer, const Pod *pod, const json_t *names, char **placed,
                          GError **error)
{
    const Fleet *fleet = packer->fleet;
    g_autoptr(GList) nodes = names ? NULL : g_hash_table_get_values(fleet->nodes);
    Demand steered = pod->request.demand;
    const Node *node = NULL;

    if (pod->is_planned ? pod->type == SHARES_NONE : packer->is_contended && !is_stuck(pod)) {
        error_set(error, ERROR_CONFLICT, "fairslice: waiting for its namespace's turn at the GPUs");
        return NULL;
    }
    for (size_t i = json_array_size(names); i-- > 0;) {
        Node *named = g_hash_table_lookup(fleet->nodes, json_text(json_array_get(names, i)));

        nodes = named ? g_list_prepend(nodes, named) : nodes;
    }
    if (pod->is_planned) {
        steered.types = (char *)packer->supply.names[pod->type];
        node = choose_among(fleet, nodes, &steered, placed);
    }
    /* Its own type may be in pieces too small, or on nodes that Kubernetes has ruled out. */
    node = node ? node : choose_among(fleet, nodes, &pod->request.demand, placed);
    if (!node)
        error_set(error, ERROR_CONFLICT, "fairslice: no GPU has room for it yet");
    return node;
}
