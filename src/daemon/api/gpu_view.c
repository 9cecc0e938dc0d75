/* Builds a GPU's JSON from the driver's, the census's and the meters' accounts of it. */
#include "daemon/api/gpu_view.h"

#include "daemon/lab/drains.h"
#include "daemon/measure/census.h"
#include "daemon/measure/meters.h"
#include "daemon/queue/queue.h"
#include "util/text.h"

static json_t *view_tenant(const Tenant *tenant, const Peer *peer)
{
    /* A program can put its arguments in its name, and those of a job are private. */
    bool is_private = tenant->job_id && !peer->is_admin && tenant->uid != peer->credentials.uid;
    g_autofree char *name = tenant->is_visible && !is_private ? text_safe(tenant->name) : NULL;

    return json_pack("{s:i s:s? s:s? s:o s:o s:b s:b}", "pid", tenant->pid, "name", name, "user",
                     tenant->is_visible ? user_name(tenant->uid) : NULL, "mem_bytes",
                     json_from_size(tenant->mem_bytes), "job",
                     tenant->job_id ? json_integer(tenant->job_id) : json_null(), "stray",
                     tenant->is_stray, "escaped", tenant->has_escaped);
}

static json_t *view_drain(const Drain *drain)
{
    if (!drain)
        return json_null();
    return json_pack("{s:s s:s? s:f}", "reason", drain->reason, "by", drain->by, "since",
                     drain->since);
}

static json_t *view_links(const Inventory *inventory, unsigned index)
{
    json_t *links = json_array();

    for (unsigned i = 0; i < inventory->n_gpus; i++)
        json_array_append_new(links, json_integer(inventory->links[index][i]));
    return links;
}

static json_t *view_slice(const Daemon *daemon, const Job *job, const Grant *grant,
                          uint64_t reserved_bytes)
{
    const JobReading *reading = meters_of_job(daemon->meters, job);
    double busy = 0;

    /* The grant may be the target of a move, where the job does not run yet. */
    for (unsigned i = 0; reading && i < job->n_grants; i++)
        busy += grant == &job->grants[i] ? reading->busy[i] : 0;
    return json_pack("{s:I s:s s:s s:o s:o s:o s:f}", "job", (json_int_t)job->id, "label",
                     job_label(job).text, "name", job->name, "user",
                     json_from_bytes(user_name(job->uid)), "mem_reserved_bytes",
                     json_from_size(reserved_bytes), "mem_used_bytes",
                     json_from_size(grant_used_bytes(grant)), "busy", busy);
}

static void add_jobs(json_t *view, const Daemon *daemon, const Gpu *gpu)
{
    const GPtrArray *running = queue_running(daemon->queue);
    json_t *jobs = json_array(), *slices = json_array();
    uint64_t reserved_bytes = 0;

    for (unsigned i = 0; i < running->len; i++) {
        const Job *job = running->pdata[i];
        const Grant *grant = job_find_grant(job, gpu->uuid);

        if (!grant)
            continue;

        uint64_t bytes = grant->cap_bytes ? grant->cap_bytes : gpu->total_bytes - gpu->driver_bytes;
        json_array_append_new(jobs, json_integer(job->id));
        json_array_append_new(slices, view_slice(daemon, job, grant, bytes));
        reserved_bytes += bytes;
    }
    json_object_set_new(view, "mem_reserved_bytes", json_from_size(reserved_bytes));
    json_object_set_new(view, "jobs", jobs);
    json_object_set_new(view, "slices", slices);
}

static json_t *view_known(double number)
{
    return number < 0 ? json_null() : json_real(number);
}

static void add_readings(json_t *view, const Gpu *gpu, GpuReading reading)
{
    json_object_set_new(view, "utilisation", view_known(gpu->utilisation));
    json_object_set_new(view, "load", json_real(reading.load));
    json_object_set_new(view, "overloaded_s", json_real(reading.overloaded_s));
    json_object_set_new(view, "power_w", view_known(gpu->power_w));
    json_object_set_new(view, "energy_j", view_known(reading.energy_j));
}

static json_t *view_gpu(const Daemon *daemon, unsigned index, const Peer *peer)
{
    const Gpu *gpu = &monitor_inventory(daemon->monitor)->gpus[index];
    const GpuCensus *census = census_of(daemon->census, index);
    const char *problem = gpu->problem ? gpu->problem : monitor_problem(daemon->monitor);
    json_t *processes = json_array();
    json_t *view = json_pack("{s:i s:s s:s s:s}", "index", index, "uuid", gpu->uuid, "type",
                             gpu->type, "name", gpu->name);

    json_object_set_new(view, "mem_total_bytes", json_from_size(gpu->total_bytes));
    json_object_set_new(view, "mem_usable_bytes",
                        json_from_size(gpu->total_bytes - gpu->driver_bytes));
    json_object_set_new(view, "mem_used_bytes", json_from_size(gpu->used_bytes));
    json_object_set_new(view, "mem_foreign_bytes", json_from_size(census->foreign_bytes));
    add_jobs(view, daemon, gpu);
    for (unsigned i = 0; i < census->tenants->len; i++)
        json_array_append_new(processes,
                              view_tenant(&g_array_index(census->tenants, Tenant, i), peer));
    json_object_set_new(view, "processes", processes);
    add_readings(view, gpu, meters_of_gpu(daemon->meters, index));
    json_object_set_new(view, "problem", json_from_bytes(problem));
    json_object_set_new(view, "drained", view_drain(drains_find(daemon->drains, gpu->uuid)));
    json_object_set_new(view, "links", view_links(monitor_inventory(daemon->monitor), index));
    json_object_set_new(view, "note", json_from_bytes(daemon->config->note));
    return view;
}

json_t *gpu_view_all(const Daemon *daemon, const Peer *peer)
{
    json_t *gpus = json_array();

    for (unsigned i = 0; i < monitor_inventory(daemon->monitor)->n_gpus; i++)
        json_array_append_new(gpus, view_gpu(daemon, i, peer));
    return gpus;
}
