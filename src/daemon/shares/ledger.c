/*
 * A run is charged the difference between what it has cost so far and what its tab says was
 * charged, spread evenly over the time since. So a job that ran while no daemon did is charged in
 * full later.
 */
#include <float.h>
#include <math.h>

#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/shares/ledger_parts.h"

static const struct timeval TICK_INTERVAL = {.tv_sec = 30};

static LedgerTotals *totals_at(Ledger *ledger, uid_t uid, double time)
{
    int64_t number = (int64_t)(time / LEDGER_PERIOD_S), key = number << 32 | uid;
    Posting *posting = g_hash_table_lookup(ledger->postings, &key);

    if (!posting) {
        posting = g_new(Posting, 1);
        *posting = (Posting){key, number * LEDGER_PERIOD_S, {.uid = uid}};
        g_hash_table_insert(ledger->postings, &posting->key, posting);
    }
    return &posting->totals;
}

static void post(Ledger *ledger, const LedgerTotals *amounts, double from, double until)
{
    /* The store would refuse it, and with it every commit. */
    g_return_if_fail(isfinite(amounts->cost_s + amounts->busy_s + amounts->reserved_s));
    for (double time = from; time < until;) {
        double end = MIN(until, (floor(time / LEDGER_PERIOD_S) + 1) * LEDGER_PERIOD_S);
        double part = (end - time) / (until - from);
        LedgerTotals *totals = totals_at(ledger, amounts->uid, time);

        totals->cost_s += part * amounts->cost_s;
        totals->busy_s += part * amounts->busy_s;
        totals->reserved_s += part * amounts->reserved_s;
        time = end;
    }
}

static void charge_user(Ledger *ledger, uid_t uid, double cost_s, double from, double until)
{
    Score *score = g_hash_table_lookup(ledger->scores, GUINT_TO_POINTER(uid));

    if (!score) {
        score = g_new0(Score, 1);
        g_hash_table_insert(ledger->scores, GUINT_TO_POINTER(uid), score);
    }
    usage_charge(&score->usage, cost_s, from, until, ledger->daemon->config->usage_half_life_s);
    score->is_unsaved = true;
}

static void count_start(Ledger *ledger, const Job *job)
{
    LedgerTotals *totals = totals_at(ledger, job->uid, job->started_at);
    double wait_s = MAX(job->started_at - job->submitted_at, 0);

    totals->n_started++;
    totals->wait_s += wait_s;
    totals->longest_wait_s = MAX(totals->longest_wait_s, wait_s);
}

double ledger_reserved_gpus(const Daemon *daemon, const Job *job)
{
    double sum = 0;

    for (unsigned i = 0; i < job->n_grants; i++) {
        const Inventory *inventory = monitor_inventory(daemon->monitor);
        const Grant *grant = &job->grants[i];
        int index = inventory_find(inventory, grant->uuid);
        const Gpu *gpu = index < 0 ? NULL : &inventory->gpus[index];

        if (grant->cap_bytes == 0)
            sum += 1;
        else if (gpu && gpu->total_bytes > gpu->driver_bytes) /* a lost one has no size */
            sum += (double)grant->cap_bytes / (double)(gpu->total_bytes - gpu->driver_bytes);
    }
    return sum;
}

static double elapsed_at(const Job *job, double time)
{
    return job_run_time_at(job, time) - job->moves.earlier_run_s;
}

static Tab *tab_of(Ledger *ledger, const Job *job)
{
    Tab *tab = g_hash_table_lookup(ledger->tabs, &job->id);

    if (!tab) {
        tab = g_new(Tab, 1);
        *tab = (Tab){
            .job_id = job->id,
            .reserved_gpus = ledger_reserved_gpus(ledger->daemon, job),
            .until = job->started_at,
            .knows_earlier = true,
            .owes_start = job->n_restarts == 0,
            /* The next daemon may have to settle it before it knows the GPUs' sizes. */
            .is_unsaved = job->n_grants > 0,
        };
        g_hash_table_insert(ledger->tabs, &tab->job_id, tab);
    }
    if (!tab->knows_earlier) {
        /* An earlier daemon's tab. What was paid for the time so far must do. */
        tab->earlier_s = tab->cost_s - tab->reserved_gpus * elapsed_at(job, tab->until);
        if (!job->request.is_interactive)
            tab->earlier_s = MIN(tab->earlier_s, 0);
        tab->knows_earlier = true;
    }
    return tab;
}

static void meter(Ledger *ledger, const Job *job, Tab *tab, double until)
{
    if (tab->owes_start) {
        count_start(ledger, job);
        tab->owes_start = false;
        tab->is_unsaved = true;
    }
    if (job->n_grants == 0 || until <= tab->until)
        return;

    /* The job itself writes its GPU time, so it is believed only as far as it is possible. */
    double elapsed_s = elapsed_at(job, until);
    double busy_s = MIN(job->gpu_time_s - job->earlier_gpu_time_s, elapsed_s * job->n_grants);
    double mean_gpus = tab->reserved_gpus + tab->earlier_s / MAX(elapsed_s, DBL_EPSILON);
    LedgerTotals due = {
        .uid = job->uid,
        .cost_s = MAX(usage_cost(busy_s, mean_gpus, elapsed_s) - tab->cost_s, 0),
        .busy_s = MAX(busy_s - tab->busy_s, 0),
        .reserved_s = tab->reserved_gpus * (until - tab->until),
    };

    post(ledger, &due, tab->until, until);
    charge_user(ledger, job->uid, due.cost_s, tab->until, until);
    tab->until = until;
    tab->cost_s += due.cost_s;
    tab->busy_s += due.busy_s;
    tab->is_unsaved = true;
}

/* When a run ended is unknown if the machine went down under it. Then the rest of it is free. */
static bool was_cut_off(const Daemon *daemon, const Job *job)
{
    return g_strcmp0(job->boot_id, daemon->boot_id) != 0 && job->exit_code == JOB_NO_EXIT_CODE;
}

static void close_tab(Ledger *ledger, const Job *job, JobState before)
{
    Tab *tab = tab_of(ledger, job);
    double ended_at = job->ended_at > 0 ? job->ended_at : job_clock();

    /* Otherwise it was suspended, which costs nothing, or the start was taken back. */
    if (before == JOB_RUNNING && (job_has_ended(job) || job->n_restarts > 0))
        meter(ledger, job, tab, was_cut_off(ledger->daemon, job) ? tab->until : ended_at);
    if (tab->is_stored)
        g_array_append_val(ledger->closed, tab->job_id);
    g_hash_table_remove(ledger->tabs, &job->id);
}

static void on_state(Job *job, JobState before, void *ledger)
{
    if (!job_is_active(job)) {
        if (before == JOB_RUNNING || before == JOB_SUSPENDED)
            close_tab(ledger, job, before);
        return;
    }

    Tab *tab = tab_of(ledger, job);
    if (job->state == JOB_SUSPENDED)
        meter(ledger, job, tab, job_clock());
    else if (before == JOB_SUSPENDED)
        ledger_reprice(ledger, job); /* an elastic job comes back with another cap */
}

static void on_clock_jump(double by_s, void *data)
{
    const Ledger *ledger = data;
    GHashTableIter iter;
    Score *score;
    Tab *tab;

    g_hash_table_iter_init(&iter, ledger->tabs);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&tab)) {
        tab->until = MIN(tab->until + by_s, job_clock());
        tab->is_unsaved = true;
    }
    g_hash_table_iter_init(&iter, ledger->scores);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&score)) {
        score->usage.at = MIN(score->usage.at + by_s, job_clock());
        score->is_unsaved = true;
    }
}

void ledger_meter(Ledger *ledger)
{
    const GPtrArray *running = queue_running(ledger->daemon->queue);
    double now = job_clock();

    for (unsigned i = 0; i < running->len; i++) {
        Job *job = running->pdata[i];

        if (job->run) {
            runner_read_usage(job);
            meter(ledger, job, tab_of(ledger, job), now);
        }
    }
}

static void on_tick(evutil_socket_t fd, short events, void *data)
{
    Ledger *ledger = data;

    ledger_meter(ledger);
    if (g_hash_table_size(ledger->postings) > 0)
        queue_save_tables(ledger->daemon->queue);
}

void ledger_settle(Ledger *ledger, const Job *job)
{
    meter(ledger, job, tab_of(ledger, job), job_clock());
}

void ledger_reprice(Ledger *ledger, const Job *job)
{
    Tab *tab = tab_of(ledger, job);
    double gpus = ledger_reserved_gpus(ledger->daemon, job);

    tab->until = job_clock();
    tab->earlier_s += (tab->reserved_gpus - gpus) * elapsed_at(job, tab->until);
    tab->reserved_gpus = gpus;
    tab->is_unsaved = true;
}

void ledger_charge_bypass(Ledger *ledger, uid_t uid, double busy, double reserved, double elapsed_s)
{
    double now = job_clock();
    LedgerTotals due = {
        .uid = uid,
        .cost_s = usage_cost(busy * elapsed_s, reserved, elapsed_s),
        .busy_s = busy * elapsed_s,
        .reserved_s = reserved * elapsed_s,
    };

    post(ledger, &due, now - elapsed_s, now);
    charge_user(ledger, uid, due.cost_s, now - elapsed_s, now);
}

void ledger_add_energy(Ledger *ledger, uid_t uid, double energy_j)
{
    totals_at(ledger, uid, job_clock())->energy_j += energy_j;
}

double ledger_usage_s(const Ledger *ledger, uid_t uid)
{
    const Score *score = g_hash_table_lookup(ledger->scores, GUINT_TO_POINTER(uid));

    if (!score)
        return 0;
    return usage_at(&score->usage, job_clock(), ledger->daemon->config->usage_half_life_s);
}

Ledger *ledger_new(Daemon *daemon, GError **error)
{
    const GPtrArray *running = queue_running(daemon->queue);
    Ledger *ledger = g_new(Ledger, 1);

    *ledger = (Ledger){
        .daemon = daemon,
        .tabs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .scores = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .postings = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .closed = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .tick = event_new(daemon->base, -1, EV_PERSIST, on_tick, ledger),
    };
    if (!ledger_load(ledger, error)) {
        ledger_free(ledger);
        return NULL;
    }
    /* A job without GPUs has no stored tab at first, and adoption may restart it. */
    for (unsigned i = 0; i < running->len; i++) {
        if (((Job *)running->pdata[i])->n_grants == 0)
            tab_of(ledger, running->pdata[i]);
    }
    event_add(ledger->tick, &TICK_INTERVAL);
    queue_add_observer(daemon->queue, &(QueueObserver){.on_state = on_state,
                                                       .on_clock_jump = on_clock_jump,
                                                       .on_save = ledger_save,
                                                       .on_saved = ledger_mark_saved,
                                                       .data = ledger});
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    event_free(ledger->tick);
    g_hash_table_unref(ledger->tabs);
    g_hash_table_unref(ledger->scores);
    g_hash_table_unref(ledger->postings);
    g_array_unref(ledger->closed);
    g_free(ledger);
}
