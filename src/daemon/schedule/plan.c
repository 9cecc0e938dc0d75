/* Builds the policy's snapshot. The work grows with the running jobs, not with the waiting ones. */
#include "daemon/schedule/plan.h"

#include <math.h>

#include "daemon/lab/house.h"
#include "daemon/measure/census.h"
#include "daemon/measure/speedometer.h"
#include "daemon/moves/steward.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/predict.h"
#include "daemon/shares/ledger.h"
#include "daemon/shares/rounds.h"
#include "job/job_moves.h"
#include "util/clock.h"

G_STATIC_ASSERT(INVENTORY_MAX_GPUS == PLACEMENT_MAX_GPUS && CONFIG_UNLIMITED == QUOTA_NONE);

/* Types are numbered in the order in which they first appear. */
static void number_kinds(PlacementGpu *gpus, unsigned n_gpus)
{
    for (unsigned i = 0, n_kinds = 0; i < n_gpus; i++) {
        unsigned first = 0;

        while (!g_str_equal(gpus[first].type, gpus[i].type))
            first++;
        gpus[i].kind = first == i ? n_kinds++ : gpus[first].kind;
    }
}

unsigned schedule_describe_gpus(const Daemon *daemon, PlacementGpu gpus[PLACEMENT_MAX_GPUS])
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);

    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        const Gpu *gpu = &inventory->gpus[i];
        const GpuCensus *census = census_of(daemon->census, i);

        gpus[i] = (PlacementGpu){
            .type = gpu->type,
            .model = gpu->model,
            .total_bytes = gpu->total_bytes,
            .usable_bytes = gpu->total_bytes - gpu->driver_bytes,
            .is_unavailable = gpu->problem || monitor_problem(daemon->monitor),
            .is_unshareable = gpu->is_unshareable,
            .foreign_bytes = census->foreign_bytes,
            .has_foreign_compute = census->has_foreign_compute,
            .foreign_is_lasting = census->foreign_is_lasting,
        };
    }
    number_kinds(gpus, inventory->n_gpus);
    return inventory->n_gpus;
}

static unsigned count_kinds(const PlacementGpu *gpus, unsigned n_gpus)
{
    unsigned n_kinds = 0;

    for (unsigned i = 0; i < n_gpus; i++)
        n_kinds = MAX(n_kinds, gpus[i].kind + 1);
    return n_kinds;
}

static double or_unknown(double predicted_s)
{
    return predicted_s < 0 ? INFINITY : predicted_s;
}

static int urgency_of(const Job *job)
{
    return MAX(job->request.priority - PRIORITY_USER_MAX, 0);
}

static HostShare host_share_of(const Job *job)
{
    if (job->wants_gpus)
        return (HostShare){0};
    return (HostShare){job->request.n_cpus,
                       job->state == JOB_SUSPENDED ? 0 : job->request.host_mem_bytes};
}

static unsigned number_user(Plan *plan, uid_t uid)
{
    for (unsigned user = 0; user < plan->uids->len; user++) {
        if (g_array_index(plan->uids, uid_t, user) == uid)
            return user;
    }

    const Account *account = accounts_of(plan->daemon->accounts, uid);
    Quota quota = {account->max_gpus, account->max_running};
    Standing standing = {account->weight, ledger_usage_s(plan->daemon->ledger, uid), 0};
    g_array_append_val(plan->uids, uid);
    g_array_append_val(plan->quotas, quota);
    g_array_append_val(plan->standings, standing);
    return plan->uids->len - 1;
}

static void book_grants(Plan *plan, const Job *job, const Grant *grants)
{
    for (unsigned i = 0; grants && i < job->n_grants; i++) {
        const Grant *grant = &grants[i];
        int gpu = inventory_find(monitor_inventory(plan->daemon->monitor), grant->uuid);

        /* A GPU that a move keeps is among both the grants and the target. */
        if (gpu < 0 || job_find_grant(job, grant->uuid) != grant)
            continue;

        Booking booking = {plan->holders->len, (unsigned)gpu, .is_whole = !grant->cap_bytes};
        booking.bytes = booking.is_whole ? plan->gpus[gpu].usable_bytes
                                         : MAX(grant->cap_bytes, grant->driver_bytes);
        g_array_append_val(plan->bookings, booking);
    }
}

/* A job's process on a GPU that the job was not given takes room there all the same. */
static void book_strays(Plan *plan, unsigned gpu)
{
    const GArray *tenants = census_of(plan->daemon->census, gpu)->tenants;

    for (unsigned i = 0; i < tenants->len; i++) {
        const Tenant *tenant = &g_array_index(tenants, Tenant, i);

        for (size_t holder = 0; tenant->is_stray && holder < plan->holders->len; holder++) {
            Booking booking = {holder, gpu, tenant->mem_bytes, false};

            if (g_array_index(plan->holders, Holder, holder).job == tenant->job_id)
                g_array_append_val(plan->bookings, booking);
        }
    }
}

static Transit transit_of(const Job *job)
{
    const Trip *trip = job->moves.trip;

    if (!trip)
        return TRANSIT_NONE;
    if (trip->step >= STEP_SIGNAL || (trip->kind == TRIP_SUSPEND && !trip->failure))
        return TRANSIT_OUT;
    return TRANSIT_IN;
}

/*
 * A suspended job keeps the RAM that it booked, and holds its GPU memory there too. One that runs
 * and waits for GPUs is no holder, and keeps all that it booked.
 */
static HostShare host_left(const Daemon *daemon)
{
    const GPtrArray *suspended = queue_suspended(daemon->queue);
    const GPtrArray *running = queue_running(daemon->queue);
    HostShare host = {(unsigned)daemon->config->host_cpus, daemon->config->host_mem_bytes};

    for (unsigned i = 0; i < suspended->len; i++) {
        const Job *job = suspended->pdata[i];

        host.mem_bytes -= MIN(host.mem_bytes, job->request.host_mem_bytes + job_image_bytes(job));
    }
    for (unsigned i = 0; i < running->len; i++) {
        const Job *job = running->pdata[i];

        if (job->wants_gpus) {
            host.n_cpus -= MIN(host.n_cpus, job->request.n_cpus);
            host.mem_bytes -= MIN(host.mem_bytes, job->request.host_mem_bytes);
        }
    }
    return host;
}

static void add_running(Plan *plan, const Job *left_out)
{
    const GPtrArray *running = queue_running(plan->daemon->queue);

    for (unsigned i = 0; i < running->len; i++) {
        const Job *job = running->pdata[i];

        if (job == left_out || job->wants_gpus)
            continue;

        /* An adopted job's serial is 0, which makes it senior to every reservation. */
        Holder holder = {job->id,
                         job->decision.serial,
                         number_user(plan, job->uid),
                         or_unknown(predict_remaining(plan->daemon, job)),
                         .host = host_share_of(job),
                         .term = house_term_of(plan->daemon, job),
                         .transit = transit_of(job),
                         .urgency = urgency_of(job),
                         .priority = job->request.priority};

        steward_describe_holder(plan->daemon->steward, job, &holder);
        book_grants(plan, job, job->grants);
        book_grants(plan, job, job->moves.trip ? job->moves.trip->target : NULL);
        g_array_append_val(plan->holders, holder);
    }
    for (unsigned gpu = 0; gpu < plan->snapshot.n_gpus; gpu++)
        book_strays(plan, gpu);
}

Waiter plan_waiter_of(const Daemon *daemon, const Job *job)
{
    const Request *request = &job->request;

    return (Waiter){
        .job = job->id,
        .urgency = urgency_of(job),
        .priority = request->priority,
        .demand = job_demand(job),
        .host = host_share_of(job),
        .run_s = request->time_limit_s > 0 ? MAX(request->time_limit_s - job_run_time_s(job), 0)
                                           : INFINITY,
        .term = house_term_of(daemon, job),
        .only_on = job->state == JOB_SUSPENDED ? &job->moves.resumes_on : NULL,
    };
}

Waiter plan_describe(Plan *plan, const Job *job)
{
    Waiter waiter = plan_waiter_of(plan->daemon, job);

    waiter.user = number_user(plan, job->uid);
    waiter.run_s = or_unknown(predict_run_time(plan->daemon, job));
    steward_describe_waiter(plan->daemon->steward, job, plan->made_at, &waiter);
    return waiter;
}

static void add_applicant(Plan *plan, uid_t uid, Applicant *applicant, unsigned depth)
{
    unsigned user = number_user(plan, uid), first = plan->by_user->len;
    int64_t next_job = line_first(applicant->line)->job, now_ns = clock_now_ns();

    if (applicant->next_job != next_job)
        *applicant = (Applicant){applicant->line, next_job, now_ns};
    g_array_index(plan->standings, Standing, user).stalled_s =
        (double)(now_ns - applicant->next_since_ns) / NS_PER_S;
    line_view(applicant->line, depth, plan->by_user);
    for (unsigned i = first; i < plan->by_user->len; i++) {
        Waiter *waiter = &g_array_index(plan->by_user, Waiter, i);
        const Job *job = queue_find(plan->daemon->queue, waiter->job);

        waiter->user = user;
        waiter->run_s = or_unknown(predict_run_time(plan->daemon, job));
        waiter->term = house_term_of(plan->daemon, job);
        steward_describe_waiter(plan->daemon->steward, job, plan->made_at, waiter);
    }
}

static void put_in_order(Plan *plan)
{
    Snapshot *snapshot = &plan->snapshot;

    snapshot->quotas = (const Quota *)plan->quotas->data;
    snapshot->n_users = plan->quotas->len;
    snapshot->standings = (const Standing *)plan->standings->data;
    snapshot->waiters = (const Waiter *)plan->by_user->data;
    snapshot->n_waiters = plan->by_user->len;
    g_free(plan->owed);
    snapshot->owed = plan->owed = rounds_owed(plan->daemon->rounds, plan->uids, snapshot->n_kinds);
    g_free(plan->rules);
    snapshot->rules = plan->rules = house_rules(plan->daemon, plan->uids, snapshot->now_s);
    plan->ordered = g_renew(Waiter, plan->ordered, snapshot->n_waiters);
    plan->turns = g_renew(Turn, plan->turns, snapshot->n_waiters);
    order_waiters(snapshot, (const Standing *)plan->standings->data,
                  &plan->daemon->scheduler->agenda, plan->daemon->config->usage_half_life_s,
                  plan->ordered, plan->turns);
    snapshot->waiters = plan->ordered;
}

Plan *plan_new_without(const Daemon *daemon, unsigned depth, const Job *left_out)
{
    Plan *plan = g_new(Plan, 1);
    Snapshot *snapshot = &plan->snapshot;
    GHashTableIter iter;
    void *uid, *applicant;

    *plan = (Plan){
        .daemon = daemon,
        .made_at = job_clock(),
        .uids = g_array_new(FALSE, FALSE, sizeof(uid_t)),
        .quotas = g_array_new(FALSE, FALSE, sizeof(Quota)),
        .standings = g_array_new(FALSE, FALSE, sizeof(Standing)),
        .holders = g_array_new(FALSE, FALSE, sizeof(Holder)),
        .bookings = g_array_new(FALSE, FALSE, sizeof(Booking)),
        .by_user = g_array_new(FALSE, FALSE, sizeof(Waiter)),
    };
    snapshot->gpus = plan->gpus;
    snapshot->n_gpus = schedule_describe_gpus(daemon, plan->gpus);
    snapshot->links = monitor_inventory(daemon->monitor)->links;
    snapshot->n_kinds = count_kinds(plan->gpus, snapshot->n_gpus);
    snapshot->tuning = steward_tuning(daemon->steward);
    snapshot->typical_speeds = speedometer_typical(daemon->speedometer);
    snapshot->now_s = (double)clock_now_ns() / NS_PER_S;
    snapshot->host = host_left(daemon);
    add_running(plan, left_out);
    snapshot->holders = (const Holder *)plan->holders->data;
    snapshot->n_holders = plan->holders->len;
    snapshot->bookings = (const Booking *)plan->bookings->data;
    snapshot->n_bookings = plan->bookings->len;
    g_hash_table_iter_init(&iter, daemon->scheduler->applicants);
    while (g_hash_table_iter_next(&iter, &uid, &applicant))
        add_applicant(plan, GPOINTER_TO_UINT(uid), applicant, depth);
    put_in_order(plan);
    return plan;
}

Plan *plan_new(const Daemon *daemon, unsigned depth)
{
    return plan_new_without(daemon, depth, NULL);
}

void plan_free(Plan *plan)
{
    g_array_unref(plan->uids);
    g_array_unref(plan->quotas);
    g_array_unref(plan->standings);
    g_array_unref(plan->holders);
    g_array_unref(plan->bookings);
    g_array_unref(plan->by_user);
    g_free(plan->ordered);
    g_free(plan->turns);
    g_free(plan->owed);
    g_free(plan->rules);
    g_free(plan);
}

static int by_user_and_turn(const void *a, const void *b)
{
    const Waiter *first = a, *second = b;

    return first->user == second->user ? order_compare_own(a, b)
                                       : (int)first->user - (int)second->user;
}

size_t plan_put(Plan *plan, const Waiter *waiter)
{
    size_t position = 0;

    for (unsigned i = 0; i < plan->by_user->len; i++) {
        if (g_array_index(plan->by_user, Waiter, i).job == waiter->job)
            g_array_remove_index(plan->by_user, i);
    }
    g_array_append_vals(plan->by_user, waiter, 1);
    g_array_sort(plan->by_user, by_user_and_turn);
    put_in_order(plan);
    while (plan->ordered[position].job != waiter->job)
        position++;
    return position;
}

const Line *plan_line_of(const Daemon *daemon, const Job *job)
{
    const Applicant *applicant =
        g_hash_table_lookup(daemon->scheduler->applicants, GUINT_TO_POINTER(job->uid));

    return applicant && line_find(applicant->line, job->id) ? applicant->line : NULL;
}

const Decision *plan_decision_of(const Daemon *daemon, const Job *job)
{
    GHashTable *seen = daemon->scheduler->seen;

    if (g_hash_table_contains(seen, ID_KEY(job->id)))
        return &job->decision;

    /* What stops a job stops its equals further back too. */
    const Line *line = plan_line_of(daemon, job);
    const Waiter *like = line ? line_last_seen_like(line, job->id, PLAN_DEPTH) : NULL;
    if (!like || !g_hash_table_contains(seen, ID_KEY(like->job)) ||
        !demand_equal(like->demand, job_demand(job)) || like->host.n_cpus != job->request.n_cpus ||
        like->host.mem_bytes != job->request.host_mem_bytes)
        return NULL;

    const Decision *decision = &queue_find(daemon->queue, like->job)->decision;
    return decision->verdict == VERDICT_START ? NULL : decision;
}
