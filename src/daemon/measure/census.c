/*
 * A process belongs to the job whose keeper or anchor is among its ancestors. Memory is foreign if
 * it is in use and no job accounts for it. Where the driver cannot name a job's processes (another
 * pid namespace, or no figures per process), the job's page accounts for its memory instead.
 */
#include "daemon/measure/census.h"

#include <string.h>

#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "job/job_moves.h"
#include "util/clock.h"
#include "util/proc.h"
#include "util/text.h"
#include "util/units.h"

/* Even an idle card has a few MiB in use that no process holds. */
#define UNOWNED_SLACK_BYTES (64 * MIB)
#define ESCAPED_NS (400 * NS_PER_MS)
#define LASTING_NS (2 * NS_PER_S)
#define SAVE_INTERVAL_NS (30 * NS_PER_S)
#define MAX_ANCESTORS 1000

struct Census {
    GpuCensus gpus[INVENTORY_MAX_GPUS];
    int64_t clean_at_ns[INVENTORY_MAX_GPUS]; /* when each last had nothing foreign */
    int64_t saved_at_ns;
};

/* What one round needs to look up more than once. */
typedef struct {
    Daemon *daemon;
    GHashTable *jobs_by_keeper;
    GHashTable *pids_by_job; /* from job_page_pids(), read on first use */
} Round;

Census *census_new(void)
{
    Census *census = g_new0(Census, 1);

    for (unsigned i = 0; i < INVENTORY_MAX_GPUS; i++)
        census->gpus[i].tenants = g_array_new(FALSE, FALSE, sizeof(Tenant));
    census->saved_at_ns = clock_now_ns();
    return census;
}

void census_free(Census *census)
{
    for (unsigned i = 0; i < INVENTORY_MAX_GPUS; i++)
        g_array_unref(census->gpus[i].tenants);
    g_free(census);
}

const GpuCensus *census_of(const Census *census, unsigned gpu)
{
    return &census->gpus[gpu];
}

static const Tenant *find_tenant(const GArray *tenants, pid_t pid)
{
    for (unsigned i = 0; i < tenants->len; i++) {
        if (g_array_index(tenants, Tenant, i).pid == pid)
            return &g_array_index(tenants, Tenant, i);
    }
    return NULL;
}

static Job *find_owner(const Round *round, Proc proc)
{
    for (int depth = 0; depth < MAX_ANCESTORS && proc.parent > 1; depth++) {
        Job *job = g_hash_table_lookup(round->jobs_by_keeper, GINT_TO_POINTER(proc.parent));

        if (job || !proc_read(proc.parent, &proc))
            return job;
    }
    return NULL;
}

static bool is_in_page(const Round *round, Job *job, pid_t pid)
{
    GArray *pids = g_hash_table_lookup(round->pids_by_job, job);

    if (!pids) {
        pids = job_page_pids(runner_page(job));
        g_hash_table_insert(round->pids_by_job, job, pids);
    }
    for (unsigned i = 0; i < pids->len; i++) {
        if (g_array_index(pids, pid_t, i) == pid)
            return true;
    }
    return false;
}

/* The processes of a pod, of Docker and of "fairslice exec" descend from nothing that it knows. */
static Job *find_by_page(const Round *round, const Gpu *gpu, pid_t pid)
{
    const GPtrArray *running = queue_running(round->daemon->queue);

    for (unsigned i = 0; i < running->len; i++) {
        Job *job = running->pdata[i];

        if (runner_page(job) && job_find_grant(job, gpu->uuid) && is_in_page(round, job, pid))
            return job;
    }
    return NULL;
}

static void check_member(const Round *round, Job *job, const Gpu *gpu, unsigned index,
                         const Proc *proc, Tenant *tenant, const Tenant *before)
{
    Grant *grant = job_find_grant(job, gpu->uuid);
    g_autofree char *name = text_safe(tenant->name);

    tenant->job_id = job->id;
    tenant->is_stray = !grant;
    if (grant)
        grant->driver_bytes += tenant->mem_bytes;
    else
        job_warn(job, WARNING_WRONG_GPU,
                 "process %d (%s) used GPU %u, which the job was not given; do not set "
                 "CUDA_VISIBLE_DEVICES inside a job",
                 tenant->pid, name, index);
    if (!tenant->is_compute || proc->is_exiting || !runner_page(job) ||
        is_in_page(round, job, tenant->pid))
        return;

    /* The driver's list is older than the page, so one sighting proves nothing. */
    int64_t now_ns = clock_now_ns();
    tenant->unheld_since_ns = before && before->unheld_since_ns ? before->unheld_since_ns : now_ns;
    tenant->has_escaped = now_ns - tenant->unheld_since_ns > ESCAPED_NS;
    if (tenant->has_escaped)
        job_warn(job, WARNING_ESCAPED,
                 "process %d (%s) used GPU %u outside the job's cap and share; keep LD_PRELOAD "
                 "and " PAGE_ENV " in its environment",
                 tenant->pid, name, index);
}

static Tenant identify(const Round *round, const Gpu *gpu, unsigned index,
                       const GpuProcess *process, const GArray *earlier)
{
    const Tenant *before = find_tenant(earlier, process->pid);
    Tenant tenant = {
        .pid = process->pid,
        .mem_bytes = process->mem_bytes,
        .is_compute = process->is_compute,
    };
    Proc proc;

    tenant.is_visible = proc_read(process->pid, &proc);
    if (!tenant.is_visible) {
        /* It has exited since the driver listed it. That excuse holds for one round. */
        tenant.job_id = before && before->is_visible ? before->job_id : 0;
        return tenant;
    }
    if (before && before->is_visible && before->start_ticks != proc.start_ticks)
        before = NULL;
    tenant.start_ticks = proc.start_ticks;
    tenant.uid = proc.uid;
    g_strlcpy(tenant.name, proc.name, sizeof tenant.name);

    Job *job = find_owner(round, proc);
    job = job ? job : find_by_page(round, gpu, proc.pid);
    if (job)
        check_member(round, job, gpu, index, &proc, &tenant, before);
    return tenant;
}

/* Returns the memory on @gpu of jobs that the driver says nothing about. */
static uint64_t unlisted_job_bytes(const GPtrArray *running, const Gpu *gpu)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < running->len; i++) {
        const Grant *grant = job_find_grant(running->pdata[i], gpu->uuid);

        if (grant && grant->driver_bytes == 0)
            bytes +=
                grant->cap_bytes ? MIN(grant->page_bytes, grant->cap_bytes) : grant->page_bytes;
    }
    return bytes;
}

static void count_foreign(GpuCensus *census, const GPtrArray *running, const Gpu *gpu)
{
    uint64_t known_bytes = unlisted_job_bytes(running, gpu), strangers_bytes = 0;

    census->has_foreign_compute = false;
    for (unsigned i = 0; i < census->tenants->len; i++) {
        const Tenant *tenant = &g_array_index(census->tenants, Tenant, i);

        if (tenant->job_id) {
            known_bytes += tenant->mem_bytes;
        } else {
            census->has_foreign_compute |= tenant->is_compute;
            strangers_bytes += tenant->is_visible ? tenant->mem_bytes : 0;
        }
    }
    known_bytes += strangers_bytes;

    uint64_t unowned_bytes = gpu->used_bytes - MIN(gpu->used_bytes, known_bytes);
    census->foreign_bytes =
        strangers_bytes + (unowned_bytes > UNOWNED_SLACK_BYTES ? unowned_bytes : 0);
}

static void take_on_gpu(const Round *round, const Gpu *gpu, unsigned index)
{
    GpuCensus *census = &round->daemon->census->gpus[index];
    int64_t *clean_at_ns = &round->daemon->census->clean_at_ns[index];
    g_autoptr(GArray) earlier = census->tenants;

    census->tenants = g_array_new(FALSE, FALSE, sizeof(Tenant));
    for (unsigned i = 0; i < gpu->processes->len; i++) {
        Tenant tenant =
            identify(round, gpu, index, &g_array_index(gpu->processes, GpuProcess, i), earlier);

        g_array_append_val(census->tenants, tenant);
    }
    count_foreign(census, queue_running(round->daemon->queue), gpu);
    if (census->foreign_bytes == 0 && !census->has_foreign_compute)
        *clean_at_ns = clock_now_ns();
    census->foreign_is_lasting = clock_now_ns() - *clean_at_ns > LASTING_NS;
}

void census_take(Daemon *daemon)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    const GPtrArray *running = queue_running(daemon->queue);
    g_autoptr(GHashTable) jobs_by_keeper = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) pids_by_job =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    Round round = {daemon, jobs_by_keeper, pids_by_job};
    bool should_save = clock_now_ns() - daemon->census->saved_at_ns > SAVE_INTERVAL_NS;

    for (unsigned i = 0; i < running->len; i++) {
        Job *job = running->pdata[i];

        g_hash_table_insert(jobs_by_keeper, GINT_TO_POINTER(runner_keeper_pid(job)), job);
        for (unsigned j = 0; job->guest && j < job->guest->anchors->len; j++)
            g_hash_table_insert(jobs_by_keeper,
                                GINT_TO_POINTER(g_array_index(job->guest->anchors, Anchor, j).pid),
                                job);
        runner_read_usage(job);
        for (unsigned j = 0; j < job->n_grants; j++) {
            job->grants[j].driver_bytes = 0;
            if (job->moves.trip && job->moves.trip->target)
                job->moves.trip->target[j].driver_bytes = 0;
        }
        if (should_save && job->n_grants > 0)
            queue_save_later(daemon->queue, job);
    }
    if (should_save)
        daemon->census->saved_at_ns = clock_now_ns();
    for (unsigned i = 0; i < inventory->n_gpus; i++)
        take_on_gpu(&round, &inventory->gpus[i], i);
}
