/* Keeps the users' lines, plans when something has changed, and applies the decisions. */
#include <math.h>

#include "daemon/lab/calendar.h"
#include "daemon/moves/caps.h"
#include "daemon/moves/mover.h"
#include "daemon/moves/proof.h"
#include "daemon/moves/steward.h"
#include "daemon/queue/queue.h"
#include "daemon/run/job_env.h"
#include "daemon/run/runner.h"
#include "daemon/run/standby.h"
#include "daemon/schedule/plan.h"
#include "daemon/settings.h"
#include "daemon/shares/ledger.h"
#include "policy/forecast.h"
#include "util/clock.h"

/* Starting takes a millisecond a job, during which no request is answered. */
#define MAX_STARTS_PER_TURN 64
/* Predictions and usage drift without notice, so no plan is good for longer. */
#define PLAN_LIFETIME_NS (200 * NS_PER_MS)
#define METER_INTERVAL_NS NS_PER_S
/* A forecast rests for so many times as long as it took, so that listings cannot slow the queue. */
#define FORECAST_REST 50

static void applicant_free(void *data)
{
    Applicant *applicant = data;

    line_free(applicant->line);
    g_free(applicant);
}

/* Whether the job's start or end changes nothing for others: it books nothing, far from a quota. */
static bool is_bystander(const Scheduler *scheduler, const Job *job)
{
    const Daemon *daemon = scheduler->daemon;
    const Request *request = &job->request;
    unsigned most_counted =
        queue_running(daemon->queue)->len + scheduler->agenda.n_reservations + 1;

    return job_demand(job)->n_gpus == 0 && request->n_cpus == 0 && request->host_mem_bytes == 0 &&
           calendar_entries(daemon->calendar)->len == 0 &&
           most_counted < accounts_of(daemon->accounts, job->uid)->max_running;
}

static void on_offer(Job *job, bool is_offered, void *data)
{
    Scheduler *scheduler = data;
    void *uid = GUINT_TO_POINTER(job->uid);
    Applicant *applicant = g_hash_table_lookup(scheduler->applicants, uid);

    if (!applicant) {
        applicant = g_new(Applicant, 1);
        *applicant = (Applicant){.line = line_new()};
        g_hash_table_insert(scheduler->applicants, uid, applicant);
    }
    if (is_offered) {
        Waiter waiter = plan_waiter_of(scheduler->daemon, job);

        steward_describe_waiter(scheduler->daemon->steward, job, job_clock(), &waiter);

        bool is_in_view = line_add(applicant->line, &waiter, PLAN_DEPTH);

        if (is_bystander(scheduler, job) && scheduler->bystanders->len < PLAN_DEPTH)
            g_array_append_val(scheduler->bystanders, job->id);
        else
            scheduler->is_stale |= is_in_view;
        return;
    }
    line_remove(applicant->line, job->id);
    scheduler->is_stale |= g_hash_table_remove(scheduler->seen, ID_KEY(job->id));
    g_hash_table_remove(scheduler->starts_at, ID_KEY(job->id));
    if (line_length(applicant->line) == 0)
        g_hash_table_remove(scheduler->applicants, uid);
}

static void on_state(Job *job, JobState before, void *data)
{
    Scheduler *scheduler = data;

    scheduler->is_stale |=
        (before == JOB_RUNNING || before == JOB_SUSPENDED) && !is_bystander(scheduler, job);
}

void schedule_note_change(Daemon *daemon)
{
    daemon->scheduler->is_stale = true;
    queue_ask_for_turn(daemon->queue);
}

void schedule_forget_agenda(Daemon *daemon)
{
    Agenda *agenda = &daemon->scheduler->agenda;

    *agenda = (Agenda){.n_starts = agenda->n_starts};
    schedule_note_change(daemon);
}

ArbiterShare schedule_share_of(const Daemon *daemon, const Job *job)
{
    /* Its scheduler has settled the users' shares, so each guest counts as a user of its own. */
    if (job->guest)
        return (ArbiterShare){(uid_t)(G_MAXUINT32 - 1 - job->id % G_MAXINT16), job->request.weight,
                              1};
    return (ArbiterShare){job->uid, accounts_of(daemon->accounts, job->uid)->weight,
                          job->request.weight};
}

static void on_reload(void *data)
{
    Scheduler *scheduler = data;
    const Daemon *daemon = scheduler->daemon;
    const GPtrArray *running = queue_running(daemon->queue);

    for (unsigned i = 0; i < running->len; i++) {
        const Job *job = running->pdata[i];

        if (runner_page(job))
            arbiter_reweigh(daemon->arbiter, runner_page(job), schedule_share_of(daemon, job));
    }
    scheduler->is_stale = true;
}

Scheduler *schedule_new(Daemon *daemon)
{
    Scheduler *scheduler = g_new(Scheduler, 1);

    *scheduler = (Scheduler){
        .daemon = daemon,
        .applicants = g_hash_table_new_full(NULL, NULL, NULL, applicant_free),
        .agenda.n_starts = 1,
        .bystanders = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .seen = g_hash_table_new(NULL, NULL),
        .starts_at = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    queue_add_observer(
        daemon->queue,
        &(QueueObserver){.on_state = on_state, .on_offer = on_offer, .data = scheduler});
    settings_observe(daemon->settings, on_reload, scheduler);
    return scheduler;
}

void schedule_take_up(Daemon *daemon)
{
    const GPtrArray *pending = queue_pending(daemon->queue);

    for (unsigned i = 0; i < pending->len; i++)
        on_offer(pending->pdata[i], true, daemon->scheduler);
}

void schedule_free(Scheduler *scheduler)
{
    g_hash_table_unref(scheduler->applicants);
    g_array_unref(scheduler->bystanders);
    g_hash_table_unref(scheduler->seen);
    g_hash_table_unref(scheduler->starts_at);
    g_free(scheduler);
}

Grant *schedule_make_grants(const Daemon *daemon, const Job *job, GpuSet chosen)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    Grant *grants = g_new0(Grant, gpu_set_size(chosen)), *grant = grants;
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];

    if (grants)
        schedule_describe_gpus(daemon, gpus);
    FOR_EACH_GPU (i, chosen) {
        g_strlcpy(grant->uuid, inventory->gpus[i].uuid, sizeof grant->uuid);
        grant->index = i;
        grant->cap_bytes = demand_cap_bytes(&job->request.demand, &gpus[i]);
        if (job->request.demand.is_elastic && !gpus[i].is_unshareable) {
            grant->cap_bytes = demand_need_bytes(&job->request.demand, &gpus[i]);
            grant->max_cap_bytes = gpus[i].usable_bytes;
        }
        grant++;
    }
    return grants;
}

void schedule_start_on(Daemon *daemon, Job *job, Grant *grants)
{
    g_autoptr(GPtrArray) active = queue_list_active(daemon->queue);

    job->grants = grants;
    job->n_grants = grants ? job->request.demand.n_gpus : 0;
    g_free(job->boot_id);
    g_free(job->uuid);
    job->boot_id = g_strdup(daemon->boot_id);
    job->uuid = g_uuid_string_random();
    job->port = job_env_pick_port(active);
    queue_set_state(daemon->queue, job, JOB_RUNNING, NULL);
}

static void start(Daemon *daemon, Job *job, GpuSet chosen)
{
    if (job_demand(job)->n_gpus > 0 && proof_probe(daemon->proof))
        return;
    /* It books no GPU yet, but its page must show some. */
    if (job_is_on_standby(job) && monitor_inventory(daemon->monitor)->n_gpus == 0)
        return;
    if (job->state == JOB_SUSPENDED)
        mover_resume_on(daemon, job, chosen);
    else if (job->state == JOB_RUNNING)
        standby_grant(daemon->standby, job, schedule_make_grants(daemon, job, chosen));
    else
        schedule_start_on(daemon, job, schedule_make_grants(daemon, job, chosen));
}

static void note_decision(Job *job, const Decision *decision)
{
    if (job->decision.verdict != decision->verdict ||
        !gpu_set_equal(job->decision.gpus, decision->gpus) ||
        job->decision.ahead != decision->ahead || job->decision.bar != decision->bar ||
        job->decision.window != decision->window)
        job->revision++;
    job->decision = *decision;
}

static void start_bystanders(Scheduler *scheduler)
{
    Daemon *daemon = scheduler->daemon;

    for (unsigned i = 0; i < scheduler->bystanders->len && !scheduler->is_stale; i++) {
        Job *job = queue_find(daemon->queue, g_array_index(scheduler->bystanders, int64_t, i));

        if (!job || !plan_line_of(daemon, job))
            continue;
        if (is_bystander(scheduler, job))
            start(daemon, job, GPU_SET_NONE);
        else
            scheduler->is_stale = true;
    }
    g_array_set_size(scheduler->bystanders, 0);
}

static bool gpus_have_changed(Scheduler *scheduler)
{
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    unsigned n_gpus = schedule_describe_gpus(scheduler->daemon, gpus);
    bool changed = false;

    for (unsigned i = 0; i < n_gpus; i++) {
        const PlacementGpu *now = &gpus[i], *then = &scheduler->gpus[i];

        changed |= now->usable_bytes != then->usable_bytes ||
                   now->is_unavailable != then->is_unavailable ||
                   now->foreign_bytes != then->foreign_bytes ||
                   now->has_foreign_compute != then->has_foreign_compute ||
                   now->foreign_is_lasting != then->foreign_is_lasting;
        scheduler->gpus[i] = *now;
    }
    return changed;
}

static bool needs_plan(Scheduler *scheduler, int64_t now_ns)
{
    scheduler->is_stale |= gpus_have_changed(scheduler);
    if (caps_take_news(scheduler->daemon->caps) || steward_wants_plan(scheduler->daemon->steward))
        return true;
    if (g_hash_table_size(scheduler->applicants) == 0) {
        scheduler->agenda.n_reservations = 0;
        scheduler->agenda.is_firm = false;
        return scheduler->agenda.n_promises > 0 && scheduler->is_stale;
    }
    return scheduler->is_stale || now_ns - scheduler->planned_at_ns > PLAN_LIFETIME_NS;
}

void schedule_pending(Daemon *daemon)
{
    Scheduler *scheduler = daemon->scheduler;
    int64_t now_ns = clock_now_ns();

    start_bystanders(scheduler);
    if (!needs_plan(scheduler, now_ns))
        return;
    if (now_ns - scheduler->metered_at_ns > METER_INTERVAL_NS) {
        ledger_meter(daemon->ledger);
        scheduler->metered_at_ns = now_ns;
    }
    scheduler->is_stale = false;
    scheduler->planned_at_ns = now_ns;
    g_hash_table_remove_all(scheduler->seen);

    g_autoptr(Plan) plan = plan_new(daemon, PLAN_DEPTH);
    g_autofree Decision *decisions = g_new(Decision, plan->snapshot.n_waiters);
    placement_decide(&plan->snapshot, &scheduler->agenda, decisions);
    steward_move(daemon->steward, &plan->snapshot, decisions, &scheduler->agenda);

    /* A start asks for another turn, which takes up the jobs that are left over. */
    unsigned n_started = 0;
    for (size_t i = 0; i < plan->snapshot.n_waiters; i++) {
        Job *job = queue_find(daemon->queue, plan->ordered[i].job);

        g_hash_table_add(scheduler->seen, ID_KEY(job->id));
        note_decision(job, &decisions[i]);
        if (decisions[i].verdict == VERDICT_START && n_started++ < MAX_STARTS_PER_TURN)
            start(daemon, job, decisions[i].gpus);
    }
}

static void forecast(Scheduler *scheduler)
{
    int64_t began_ns = clock_now_ns();
    g_autoptr(Plan) plan = plan_new(scheduler->daemon, PLAN_DEPTH);
    g_autofree double *starts_s = g_new(double, plan->snapshot.n_waiters);
    double now = job_clock();

    forecast_starts(&plan->snapshot, &scheduler->agenda, 0, starts_s);
    g_hash_table_remove_all(scheduler->starts_at);
    for (size_t i = 0; i < plan->snapshot.n_waiters; i++) {
        double at = now + starts_s[i];

        if (isfinite(at))
            g_hash_table_insert(scheduler->starts_at, ID_KEY(plan->ordered[i].job),
                                g_memdup2(&at, sizeof at));
    }
    scheduler->forecast_at_ns = clock_now_ns();
    scheduler->forecast_took_ns = scheduler->forecast_at_ns - began_ns;
}

static void refresh_forecast(Scheduler *scheduler)
{
    int64_t age_ns = clock_now_ns() - scheduler->forecast_at_ns;
    bool is_outdated =
        scheduler->planned_at_ns > scheduler->forecast_at_ns || age_ns > PLAN_LIFETIME_NS;

    if (is_outdated && age_ns > FORECAST_REST * scheduler->forecast_took_ns)
        forecast(scheduler);
}

double schedule_predicted_start_s(const Daemon *daemon, const Job *job)
{
    Scheduler *scheduler = daemon->scheduler;

    if (!g_hash_table_contains(scheduler->seen, ID_KEY(job->id)) || queue_hindrance(daemon->queue))
        return -1;
    refresh_forecast(scheduler);

    const double *at = g_hash_table_lookup(scheduler->starts_at, ID_KEY(job->id));
    return at ? fmax(*at - job_clock(), 0) : -1;
}

static int by_start(const void *a, const void *b, void *starts_at)
{
    const Job *first = *(Job *const *)a, *second = *(Job *const *)b;
    double difference = *(const double *)g_hash_table_lookup(starts_at, ID_KEY(first->id)) -
                        *(const double *)g_hash_table_lookup(starts_at, ID_KEY(second->id));

    if (difference == 0)
        difference = (double)(first->id - second->id);
    return (difference > 0) - (difference < 0);
}

GPtrArray *schedule_list_by_start(const Daemon *daemon)
{
    Scheduler *scheduler = daemon->scheduler;
    GPtrArray *jobs = g_ptr_array_new();
    GHashTableIter iter;
    void *id;

    if (queue_pending(daemon->queue)->len == 0)
        return jobs;
    refresh_forecast(scheduler);
    g_hash_table_iter_init(&iter, scheduler->starts_at);
    while (g_hash_table_iter_next(&iter, &id, NULL)) {
        Job *job = queue_find(daemon->queue, (int64_t)GPOINTER_TO_SIZE(id));

        if (job && job_is_offered(job))
            g_ptr_array_add(jobs, job);
    }
    g_ptr_array_sort_with_data(jobs, by_start, scheduler->starts_at);
    return jobs;
}
