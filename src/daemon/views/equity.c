/*
 * A running job receives what it is charged: the larger of its GPU time and its share of memory.
 * All that is received is then divided by weight, and nobody is owed more than their jobs want.
 * So the two sides have the same sum, and an idle GPU is owed to nobody.
 */
#include "daemon/views/equity.h"

#include "daemon/measure/meters.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/schedule.h"
#include "daemon/shares/ledger.h"
#include "daemon/shares/rounds.h"
#include "policy/division.h"
#include "util/clock.h"

/* It goes through all waiting jobs, so it is done less often than the meters are read. */
#define LEAST_INTERVAL_NS (NS_PER_S * 9 / 10)

struct Equity {
    Daemon *daemon;
    GHashTable *users; /* UserEquity, by uid */
    int64_t updated_at_ns;
};

static UserEquity *user_of(Equity *equity, uid_t uid)
{
    UserEquity *user = g_hash_table_lookup(equity->users, GUINT_TO_POINTER(uid));

    if (!user) {
        user = g_new0(UserEquity, 1);
        g_hash_table_insert(equity->users, GUINT_TO_POINTER(uid), user);
    }
    return user;
}

static void add_running(Equity *equity, const Job *job)
{
    const JobReading *reading = meters_of_job(equity->daemon->meters, job);
    UserEquity *user = user_of(equity, job->uid);
    double reserved = ledger_reserved_gpus(equity->daemon, job), busy = 0;

    for (unsigned i = 0; reading && i < job->n_grants; i++)
        busy += reading->busy[i];

    double received = usage_cost(busy, reserved, 1);
    user->received.gpus += received;
    user->wanted_gpus += MAX(received, reading ? reading->demand * job->n_grants : 0);
}

static void add_waiting(Equity *equity, const Job *job, const PlacementGpu *largest)
{
    const Demand *demand = job_demand(job);
    UserEquity *user = user_of(equity, job->uid);

    if (user->waiting_since == 0 || job->offered_at < user->waiting_since)
        user->waiting_since = job->offered_at;
    user->wanted_gpus +=
        demand->n_gpus * (double)demand_need_bytes(demand, largest) / (double)largest->usable_bytes;
}

static PlacementGpu find_largest_gpu(const Daemon *daemon)
{
    PlacementGpu gpus[PLACEMENT_MAX_GPUS], largest = {.usable_bytes = 1};

    for (unsigned i = 0, n_gpus = schedule_describe_gpus(daemon, gpus); i < n_gpus; i++)
        largest = gpus[i].usable_bytes > largest.usable_bytes ? gpus[i] : largest;
    return largest;
}

static void divide(Equity *equity, const GArray *uids)
{
    const Daemon *daemon = equity->daemon;
    g_autofree Stake *stakes = g_new(Stake, uids->len);
    double in_use = 0;

    for (unsigned i = 0; i < uids->len; i++) {
        uid_t uid = g_array_index(uids, uid_t, i);
        const Account *account = accounts_of(daemon->accounts, uid);
        UserEquity *user = user_of(equity, uid);
        /* On mixed GPUs, the share policy has turned the weights into numbers of GPUs. */
        double by_policy = rounds_owed_to(daemon->rounds, uid);

        in_use += user->received.gpus;
        stakes[i] = (Stake){
            .user = i,
            .user_weight = by_policy > 0 ? by_policy : account->weight,
            .weight = 1,
            .want = MAX(MIN(user->wanted_gpus, account->max_gpus), user->received.gpus),
            .share = &user->owed.gpus,
        };
    }
    division_share_out(stakes, uids->len, in_use);
}

static void accrue(EquitySide *side, double elapsed_s, double now)
{
    side->gpu_s += side->gpus * elapsed_s;
    usage_charge(&side->recent, side->gpus * elapsed_s, now, now, EQUITY_HALF_LIFE_S);
}

void equity_update(Equity *equity)
{
    const Queue *queue = equity->daemon->queue;
    const GArray *uids = queue_users(queue);
    const GPtrArray *running = queue_running(queue), *pending = queue_pending(queue);
    int64_t elapsed_ns = clock_now_ns() - equity->updated_at_ns;

    if (elapsed_ns < LEAST_INTERVAL_NS)
        return;
    equity->updated_at_ns += elapsed_ns;
    for (unsigned i = 0; i < uids->len; i++) {
        UserEquity *user = user_of(equity, g_array_index(uids, uid_t, i));

        accrue(&user->owed, (double)elapsed_ns / NS_PER_S, job_clock());
        accrue(&user->received, (double)elapsed_ns / NS_PER_S, job_clock());
        user->received.gpus = user->wanted_gpus = user->waiting_since = 0;
    }

    PlacementGpu largest = find_largest_gpu(equity->daemon);
    for (unsigned i = 0; i < running->len; i++)
        add_running(equity, running->pdata[i]);
    for (unsigned i = 0; i < pending->len; i++)
        add_waiting(equity, pending->pdata[i], &largest);
    divide(equity, uids);
}

const UserEquity *equity_of(Equity *equity, uid_t uid)
{
    return user_of(equity, uid);
}

static void on_clock_jump(double by_s, void *equity)
{
    GHashTableIter iter;
    UserEquity *user;

    g_hash_table_iter_init(&iter, ((Equity *)equity)->users);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&user)) {
        user->owed.recent.at += by_s;
        user->received.recent.at += by_s;
    }
}

Equity *equity_new(Daemon *daemon)
{
    Equity *equity = g_new(Equity, 1);

    *equity = (Equity){daemon, g_hash_table_new_full(NULL, NULL, NULL, g_free), 0};
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_clock_jump = on_clock_jump, .data = equity});
    return equity;
}

void equity_free(Equity *equity)
{
    g_hash_table_unref(equity->users);
    g_free(equity);
}
