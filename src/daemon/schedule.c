/* Builds placement's snapshot and applies its decisions. A job's order is its id. */
#include "daemon/schedule.h"

#include "daemon/census.h"
#include "daemon/job_env.h"
#include "daemon/queue.h"
#include "util/text.h"
#include "util/units.h"

/* Starting takes a millisecond a job, during which no request is answered. */
#define MAX_STARTS_PER_TURN 64

G_STATIC_ASSERT(INVENTORY_MAX_GPUS <= PLACEMENT_MAX_GPUS);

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
    return inventory->n_gpus;
}

static void book_grants(const Inventory *inventory, const PlacementGpu *gpus, const Job *job,
                        GArray *bookings)
{
    for (unsigned i = 0; i < job->n_grants; i++) {
        const Grant *grant = &job->grants[i];
        int gpu = inventory_find(inventory, grant->uuid);

        if (gpu < 0)
            continue;

        Booking booking = {.order = job->id, .gpu = (unsigned)gpu, .is_whole = !grant->cap_bytes};
        booking.bytes =
            booking.is_whole ? gpus[gpu].usable_bytes : MAX(grant->cap_bytes, grant->driver_bytes);
        g_array_append_val(bookings, booking);
    }
}

/* A job's process on a GPU that the job was not given takes room there all the same. */
static void book_strays(const Daemon *daemon, unsigned gpu, GArray *bookings)
{
    const GArray *tenants = census_of(daemon->census, gpu)->tenants;

    for (unsigned i = 0; i < tenants->len; i++) {
        const Tenant *tenant = &g_array_index(tenants, Tenant, i);
        const Job *job = tenant->is_stray ? queue_find(daemon->queue, tenant->job_id) : NULL;
        Booking booking = {.order = tenant->job_id, .gpu = gpu, .bytes = tenant->mem_bytes};

        if (job && job->state == JOB_RUNNING)
            g_array_append_val(bookings, booking);
    }
}

static void start(Daemon *daemon, Job *job, const PlacementGpu *gpus, GpuSet chosen)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);

    job->grants = g_new0(Grant, job->request.demand.n_gpus);
    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        if (!(chosen >> i & 1))
            continue;

        Grant *grant = &job->grants[job->n_grants++];
        g_strlcpy(grant->uuid, inventory->gpus[i].uuid, sizeof grant->uuid);
        grant->index = i;
        grant->cap_bytes = demand_cap_bytes(&job->request.demand, &gpus[i]);
    }
    g_free(job->boot_id);
    g_free(job->uuid);
    job->boot_id = g_strdup(daemon->boot_id);
    job->uuid = g_uuid_string_random();
    job->port = job_env_pick_port(queue_running(daemon->queue));
    queue_set_state(daemon->queue, job, JOB_RUNNING, NULL);
}

static void note_decision(Job *job, const Decision *decision)
{
    if (job->decision.verdict != decision->verdict || job->decision.gpus != decision->gpus ||
        job->decision.ahead != decision->ahead)
        job->revision++;
    job->decision = *decision;
}

void schedule_pending(Daemon *daemon)
{
    const GPtrArray *running = queue_running(daemon->queue);
    const GPtrArray *pending = queue_pending(daemon->queue);
    size_t n_waiters = pending->len;

    if (n_waiters == 0)
        return;

    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    unsigned n_gpus = schedule_describe_gpus(daemon, gpus);
    g_autoptr(GArray) bookings = g_array_new(FALSE, FALSE, sizeof(Booking));
    for (unsigned i = 0; i < running->len; i++)
        book_grants(monitor_inventory(daemon->monitor), gpus, running->pdata[i], bookings);
    for (unsigned i = 0; i < n_gpus; i++)
        book_strays(daemon, i, bookings);

    /* A copy, since starting a job takes it off the list. */
    g_autofree Job **jobs = g_memdup2(pending->pdata, n_waiters * sizeof(Job *));
    g_autofree Waiter *waiters = g_new(Waiter, n_waiters);
    g_autofree Decision *decisions = g_new(Decision, n_waiters);
    for (size_t i = 0; i < n_waiters; i++)
        waiters[i] = (Waiter){.order = jobs[i]->id, .demand = &jobs[i]->request.demand};

    Snapshot snapshot = {gpus,          n_gpus,  (Booking *)bookings->data,
                         bookings->len, waiters, n_waiters};
    placement_decide(&snapshot, decisions);

    /* A start asks for another turn, which takes up the jobs that are left over. */
    unsigned n_started = 0;
    for (size_t i = 0; i < n_waiters; i++) {
        note_decision(jobs[i], &decisions[i]);
        if (decisions[i].verdict == VERDICT_START && n_started++ < MAX_STARTS_PER_TURN)
            start(daemon, jobs[i], gpus, decisions[i].gpus);
    }
}

static char *explain_no_room(const Demand *demand)
{
    const char *type = demand->types ? demand->types : "", *space = demand->types ? " " : "";
    g_autofree char *gpus = demand->n_gpus == 1
                                ? g_strdup_printf("one %s%sGPU", type, space)
                                : g_strdup_printf("%u %s%sGPUs", demand->n_gpus, type, space);

    if (demand_is_whole(demand))
        return g_strdup_printf("waiting for %s to itself", gpus);
    if (demand->mem_bytes)
        return g_strdup_printf("waiting for %s of memory on %s",
                               size_format(demand->mem_bytes).text, gpus);
    return g_strdup_printf("waiting for %g%% of the memory of %s", 100 * demand->mem_fraction,
                           gpus);
}

static char *explain_foreign(GpuSet gpus)
{
    GString *text = g_string_new("waiting for processes outside fairslice to leave GPU");
    char separator = ' ';

    for (unsigned i = 0; i < PLACEMENT_MAX_GPUS; i++) {
        if (gpus >> i & 1) {
            g_string_append_printf(text, "%c%u", separator, i);
            separator = ',';
        }
    }
    return g_string_free(text, FALSE);
}

char *schedule_explain(const Daemon *daemon, const Job *job)
{
    const char *hindrance = queue_hindrance(daemon->queue);
    const char *driver_problem = monitor_problem(daemon->monitor);

    if (hindrance)
        return g_strdup_printf("no job can start: %s", hindrance);
    switch (job->decision.verdict) {
    case VERDICT_START:
        return g_strdup("about to start");
    case VERDICT_NO_ROOM:
        return explain_no_room(&job->request.demand);
    case VERDICT_BEHIND:
        return g_strdup_printf("waiting behind job %" G_GINT64_FORMAT ", which came first",
                               job->decision.ahead);
    case VERDICT_FOREIGN:
        return explain_foreign(job->decision.gpus);
    case VERDICT_UNAVAILABLE:
        if (driver_problem)
            return text_safe(driver_problem);
        return g_strdup("too few working GPUs suit it; see 'fairslice gpus'");
    }
    g_assert_not_reached();
}

double schedule_predicted_start_s(const Daemon *daemon, const Job *job)
{
    return job->state == JOB_PENDING && job->decision.verdict == VERDICT_START ? 0 : -1;
}
