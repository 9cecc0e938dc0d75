/*
 * A job's demand is taken over a sliding window of its page's clocks. A GPU's energy is the rise of
 * its counter or, where it has none, its power over the time; its jobs share that by GPU time.
 */
#include "daemon/measure/meters.h"

#include "daemon/measure/census.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/shares/ledger.h"
#include "util/clock.h"

/* News that comes sooner is passed over. The monitor polls twice a second. */
#define LEAST_INTERVAL_S 0.4
#define N_SAMPLES 5
/* A job that has not used its GPU yet is taken to be starting up for so long. */
#define START_UP_S 5.0
/* Sampling is a little off, and two jobs that fill a GPU exactly do not overload it. */
#define OVERLOAD 1.02
/* For its part of the energy, a job that is merely there counts as busy for so much of the time. */
#define PRESENCE 0.01
#define SAVE_INTERVAL_S 20.0

static const char *const MIGRATIONS[] = {
    "CREATE TABLE gpu_meters (uuid TEXT PRIMARY KEY, overloaded_s REAL NOT NULL,"
    "  energy_j REAL NOT NULL) WITHOUT ROWID",
};

typedef struct {
    JobReading reading;
    PageClocks samples[N_SAMPLES]; /* the latest first */
    unsigned n_samples;
    unsigned n_moves; /* that the job had begun by the oldest sample */
    double demands[PAGE_MAX_DEVICES];
    double stakes[PAGE_MAX_DEVICES]; /* in the energy of the latest interval */
    double measured_s;
    double alone_s; /* what that would have taken with nobody else there */
} JobMeter;

typedef struct {
    GpuReading reading;
    double counter_j; /* the driver's, at the latest reading; or negative */
    double fresh_j;   /* used in the latest interval */
    double stakes;    /* of all its jobs */
} GpuMeter;

struct Meters {
    Daemon *daemon;
    GHashTable *jobs; /* JobMeter, by its job */
    GHashTable *gpus; /* GpuMeter, by its UUID */
    double read_at_s;
    double saved_at_s;
    bool is_saving;
};

static double now_s(void)
{
    return (double)clock_now_ns() / NS_PER_S;
}

static GpuMeter *meter_of_gpu(const Meters *meters, const char *uuid)
{
    GpuMeter *meter = g_hash_table_lookup(meters->gpus, uuid);

    if (!meter) {
        meter = g_new(GpuMeter, 1);
        *meter = (GpuMeter){.reading.energy_j = -1, .counter_j = -1};
        g_hash_table_insert(meters->gpus, g_strdup(uuid), meter);
    }
    return meter;
}

static void read_gpu(const Meters *meters, const Gpu *gpu, double elapsed_s)
{
    GpuMeter *meter = meter_of_gpu(meters, gpu->uuid);
    bool is_fresh = !monitor_problem(meters->daemon->monitor);

    meter->reading.load = meter->stakes = meter->fresh_j = 0;
    if (!is_fresh || (gpu->energy_j < 0 && gpu->power_w < 0))
        return;
    /* The counter starts again when the driver is loaded again. */
    if (meter->counter_j >= 0 && gpu->energy_j >= meter->counter_j)
        meter->fresh_j = gpu->energy_j - meter->counter_j;
    else
        meter->fresh_j = MAX(gpu->power_w, 0) * elapsed_s;
    meter->counter_j = gpu->energy_j;
    meter->reading.energy_j = MAX(meter->reading.energy_j, 0) + meter->fresh_j;
}

static void weigh_interval(JobMeter *meter, const Job *job)
{
    const PageClocks *now = &meter->samples[0], *before = &meter->samples[1];
    double span_s = now->at_s - before->at_s, lost_s = 0;

    for (unsigned i = 0; i < job->n_grants; i++) {
        double gpu_s = CLAMP(now->gpu_s[i] - before->gpu_s[i], 0, span_s);
        double wanted_s = CLAMP(now->wanted_s[i] - before->wanted_s[i], gpu_s, span_s);

        meter->stakes[i] += gpu_s / span_s;
        lost_s = MAX(lost_s, wanted_s - gpu_s);
    }
    meter->measured_s += span_s;
    meter->alone_s += span_s - lost_s;
    meter->reading.pace = meter->alone_s / meter->measured_s;
}

static void find_busy(JobMeter *meter, const Job *job)
{
    const PageClocks *now = &meter->samples[0], *before = &meter->samples[meter->n_samples - 1];
    double span_s = now->at_s - before->at_s;

    for (unsigned i = 0; span_s > 0 && i < job->n_grants; i++)
        meter->reading.busy[i] = CLAMP(now->gpu_s[i] - before->gpu_s[i], 0, span_s) / span_s;
}

static void find_demand(JobMeter *meter, const Job *job)
{
    double ceiling = job->request.gpu_limit > 0 ? job->request.gpu_limit : 1, sum = 0;

    for (unsigned i = 0; i < job->n_grants; i++) {
        double demand = page_demand(&meter->samples[N_SAMPLES - 1], &meter->samples[0], i);

        sum += meter->demands[i] = MIN(demand, ceiling);
    }
    meter->reading.demand = sum / job->n_grants;
    meter->reading.knows_demand |= sum > 0 || job_run_time_s(job) >= START_UP_S;
}

static void read_job(JobMeter *meter, const Job *job, JobPage *page)
{
    for (unsigned i = 0; i < job->n_grants; i++) {
        meter->stakes[i] = PRESENCE;
        meter->reading.busy[i] = 0;
    }
    /* Time for which a job was held says nothing of it, so it keeps its demand over a move. */
    if (job->moves.trip || meter->n_moves != job->moves.n_begun)
        meter->n_samples = 0;
    meter->n_moves = job->moves.n_begun;
    if (job->moves.trip)
        return;

    memmove(meter->samples + 1, meter->samples, (N_SAMPLES - 1) * sizeof(PageClocks));
    meter->samples[0] = job_page_clocks(page);
    meter->n_samples = MIN(meter->n_samples + 1, N_SAMPLES);
    meter->reading.idle_s = job_page_idle_s(page);
    find_busy(meter, job);
    if (meter->n_samples > 1)
        weigh_interval(meter, job);
    if (meter->n_samples == N_SAMPLES)
        find_demand(meter, job);
}

static JobMeter *meter_of_job(const Meters *meters, const Job *job)
{
    JobMeter *meter = g_hash_table_lookup(meters->jobs, job);

    if (!meter) {
        meter = g_new0(JobMeter, 1);
        meter->reading.pace = 1;
        g_hash_table_insert(meters->jobs, (void *)job, meter);
    }
    return meter;
}

static void measure(const Meters *meters, const Job *job)
{
    JobMeter *meter = meter_of_job(meters, job);

    read_job(meter, job, (JobPage *)runner_page(job));
    for (unsigned i = 0; i < job->n_grants; i++) {
        GpuMeter *gpu = meter_of_gpu(meters, job->grants[i].uuid);

        gpu->reading.load += job->moves.trip ? 0 : meter->demands[i];
        gpu->stakes += meter->stakes[i];
    }
}

static void charge(const Meters *meters, Job *job)
{
    const Daemon *daemon = meters->daemon;
    const JobMeter *meter = meter_of_job(meters, job);
    double energy_j = 0;

    for (unsigned i = 0; i < job->n_grants; i++) {
        const GpuMeter *gpu = meter_of_gpu(meters, job->grants[i].uuid);
        int index = inventory_find(monitor_inventory(daemon->monitor), job->grants[i].uuid);
        /* Beside a stranger, a job answers only for the time in which it had the GPU. */
        bool is_ours =
            index >= 0 && !census_of(daemon->census, (unsigned)index)->has_foreign_compute;

        energy_j += gpu->fresh_j * meter->stakes[i] / (is_ours ? gpu->stakes : MAX(gpu->stakes, 1));
    }
    job->energy_j += energy_j;
    ledger_add_energy(daemon->ledger, job->uid, energy_j);
}

static bool is_metered(const Job *job)
{
    return job->n_grants > 0 && runner_page(job);
}

bool meters_read(Meters *meters)
{
    const Inventory *inventory = monitor_inventory(meters->daemon->monitor);
    const GPtrArray *running = queue_running(meters->daemon->queue);
    double at_s = now_s(), elapsed_s = meters->read_at_s > 0 ? at_s - meters->read_at_s : 0;

    if (meters->read_at_s > 0 && elapsed_s < LEAST_INTERVAL_S)
        return false;
    meters->read_at_s = at_s;
    for (unsigned i = 0; i < inventory->n_gpus; i++)
        read_gpu(meters, &inventory->gpus[i], elapsed_s);
    for (unsigned i = 0; i < running->len; i++) {
        if (is_metered(running->pdata[i]))
            measure(meters, running->pdata[i]);
    }
    for (unsigned i = 0; i < running->len; i++) {
        if (is_metered(running->pdata[i]))
            charge(meters, running->pdata[i]);
    }
    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        GpuMeter *meter = meter_of_gpu(meters, inventory->gpus[i].uuid);

        meter->reading.overloaded_s += meter->reading.load > OVERLOAD ? elapsed_s : 0;
    }
    return true;
}

const JobReading *meters_of_job(const Meters *meters, const Job *job)
{
    const JobMeter *meter = job_has_started(job) ? g_hash_table_lookup(meters->jobs, job) : NULL;

    return meter ? &meter->reading : NULL;
}

GpuReading meters_of_gpu(const Meters *meters, unsigned gpu)
{
    return meter_of_gpu(meters, monitor_inventory(meters->daemon->monitor)->gpus[gpu].uuid)
        ->reading;
}

static void on_state(Job *job, JobState before, void *data)
{
    Meters *meters = data;
    JobMeter *meter = g_hash_table_lookup(meters->jobs, job);

    if (meter && job_has_ended(job)) {
        g_hash_table_remove(meters->jobs, job);
    } else if (meter) {
        meter->n_samples = 0;
        meter->reading.idle_s = 0;
    }
}

/* The totals ride with other commits, so that an idle daemon writes nothing. */
static bool on_save(Store *store, void *data, GError **error)
{
    Meters *meters = data;
    GHashTableIter iter;
    const GpuMeter *meter;
    const char *uuid;

    meters->is_saving = now_s() - meters->saved_at_s >= SAVE_INTERVAL_S;
    g_hash_table_iter_init(&iter, meters->gpus);
    while (meters->is_saving && g_hash_table_iter_next(&iter, (void **)&uuid, (void **)&meter)) {
        Query *query = store_query(store, "REPLACE INTO gpu_meters VALUES (?,?,?)", error);

        if (!query)
            return false;
        sqlite3_bind_text(query, 1, uuid, -1, SQLITE_STATIC);
        sqlite3_bind_double(query, 2, meter->reading.overloaded_s);
        sqlite3_bind_double(query, 3, meter->reading.energy_j);
        if (!store_run(store, query, error))
            return false;
    }
    return true;
}

static void on_saved(void *data)
{
    Meters *meters = data;

    if (meters->is_saving)
        meters->saved_at_s = now_s();
}

void meters_save_soon(Meters *meters)
{
    meters->saved_at_s = now_s() - SAVE_INTERVAL_S;
    queue_save_tables(meters->daemon->queue);
}

static bool load(Meters *meters, GError **error)
{
    Store *store = meters->daemon->store;
    int result;

    if (!store_add_tables(store, "meters", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error))
        return false;

    g_autoptr(Query) query =
        store_query(store, "SELECT uuid, overloaded_s, energy_j FROM gpu_meters", error);
    if (!query)
        return false;
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        GpuMeter *meter = meter_of_gpu(meters, (const char *)sqlite3_column_text(query, 0));

        meter->reading.overloaded_s = sqlite3_column_double(query, 1);
        meter->reading.energy_j = sqlite3_column_double(query, 2);
    }
    return result == SQLITE_DONE || store_fail(store, "read", error);
}

Meters *meters_new(Daemon *daemon, GError **error)
{
    Meters *meters = g_new(Meters, 1);

    *meters = (Meters){
        .daemon = daemon,
        .jobs = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .gpus = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .saved_at_s = now_s(),
    };
    if (!load(meters, error)) {
        meters_free(meters);
        return NULL;
    }
    queue_add_observer(daemon->queue, &(QueueObserver){.on_state = on_state,
                                                       .on_save = on_save,
                                                       .on_saved = on_saved,
                                                       .data = meters});
    return meters;
}

void meters_free(Meters *meters)
{
    g_hash_table_unref(meters->jobs);
    g_hash_table_unref(meters->gpus);
    g_free(meters);
}
