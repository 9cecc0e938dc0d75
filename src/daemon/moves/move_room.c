/* A restore without room destroys a job, so the books and the driver's reading must both agree. */
#include "daemon/moves/move_room.h"

#include <string.h>

#include "daemon/measure/census.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/plan.h"
#include "job/job_moves.h"
#include "util/error.h"
#include "util/units.h"

/* Of the RAM that is available, this part is left to the system and to jobs that grow. */
#define HOST_MARGIN_DIVISOR 10

static uint64_t usable_bytes(const Gpu *gpu)
{
    return gpu->total_bytes - gpu->driver_bytes;
}

static uint64_t booked_bytes(const Grant *grant, const Gpu *gpu)
{
    return grant->cap_bytes ? MAX(grant->cap_bytes, grant->driver_bytes) : usable_bytes(gpu);
}

static bool is_leaving(const Job *job, const Grant *grant)
{
    return grant >= job->grants && grant < job->grants + job->n_grants;
}

static uint64_t booked_by_others(const Daemon *daemon, unsigned index, const Job *job,
                                 const Job *leaving)
{
    const Gpu *gpu = &monitor_inventory(daemon->monitor)->gpus[index];
    const GPtrArray *running = queue_running(daemon->queue);
    const GArray *tenants = census_of(daemon->census, index)->tenants;
    uint64_t bytes = 0;

    for (unsigned i = 0; i < running->len; i++) {
        const Job *other = running->pdata[i];
        const Grant *grant = job_find_grant(other, gpu->uuid);

        if (grant && other != job && !(other == leaving && is_leaving(other, grant)))
            bytes += booked_bytes(grant, gpu);
    }
    for (unsigned i = 0; i < tenants->len; i++) {
        const Tenant *tenant = &g_array_index(tenants, Tenant, i);

        bytes += tenant->is_stray ? tenant->mem_bytes : 0;
    }
    return bytes;
}

uint64_t room_to_share(const Daemon *daemon, unsigned index)
{
    const Gpu *gpu = &monitor_inventory(daemon->monitor)->gpus[index];
    uint64_t taken_bytes = booked_by_others(daemon, index, NULL, NULL) +
                           census_of(daemon->census, index)->foreign_bytes;

    if (gpu->problem || gpu->is_unshareable)
        return 0;
    return usable_bytes(gpu) - MIN(usable_bytes(gpu), taken_bytes);
}

static int find_gpu(const Daemon *daemon, const Grant *grant, GError **error)
{
    const char *problem = monitor_problem(daemon->monitor);
    int index = problem ? -1 : inventory_find(monitor_inventory(daemon->monitor), grant->uuid);

    if (index < 0)
        error_set(error, ERROR_CONFLICT, "GPU %u cannot be read: %s", grant->index,
                  problem ? problem : "the driver no longer lists it");
    return index;
}

bool room_check_books(const Daemon *daemon, const Job *job, const Grant *grants, const Job *leaving,
                      GError **error)
{
    for (const Grant *grant = grants; grant < grants + job->n_grants; grant++) {
        int index = find_gpu(daemon, grant, error);

        if (index < 0)
            return false;

        const Gpu *gpu = &monitor_inventory(daemon->monitor)->gpus[index];
        const GpuCensus *census = census_of(daemon->census, (unsigned)index);
        uint64_t need_bytes =
            booked_by_others(daemon, (unsigned)index, job, leaving) + booked_bytes(grant, gpu);
        if (gpu->problem && grants != job->grants)
            return fail(error, ERROR_CONFLICT, "GPU %d takes no jobs: %s", index, gpu->problem);
        if (need_bytes > usable_bytes(gpu))
            return fail(error, ERROR_CONFLICT, "other jobs leave no room on GPU %d", index);
        if (grant->cap_bytes ? need_bytes + census->foreign_bytes > usable_bytes(gpu)
                             : census->has_foreign_compute)
            return fail(error, ERROR_CONFLICT,
                        "processes outside fairslice leave no room on GPU %d", index);
    }
    return true;
}

bool room_check_free(const Daemon *daemon, const Job *job, const Grant *grants, GError **error)
{
    for (unsigned i = 0; i < job->n_grants; i++) {
        int index = find_gpu(daemon, &grants[i], error);

        if (index < 0)
            return false;

        const Gpu *gpu = &monitor_inventory(daemon->monitor)->gpus[index];
        uint64_t free_bytes = usable_bytes(gpu) - MIN(usable_bytes(gpu), gpu->used_bytes);
        uint64_t image_bytes = job->grants[i].image_bytes;
        if (free_bytes + job_find_grant(job, gpu->uuid)->driver_bytes < image_bytes)
            return fail(error, ERROR_CONFLICT, "GPU %d has %s free, and the job needs %s", index,
                        size_format(free_bytes).text, size_format(image_bytes).text);
    }
    return true;
}

static uint64_t available_ram_bytes(void)
{
    static const char KEY[] = "MemAvailable:";
    g_autofree char *text = NULL;
    const char *line =
        g_file_get_contents("/proc/meminfo", &text, NULL, NULL) ? strstr(text, KEY) : NULL;

    return line ? g_ascii_strtoull(line + strlen(KEY), NULL, 10) * KIB : MAX_SIZE_BYTES;
}

bool room_check_host(const Daemon *daemon, const Job *job, uint64_t bytes, GError **error)
{
    g_autoptr(GPtrArray) active = queue_list_active(daemon->queue);
    uint64_t free_bytes = available_ram_bytes(), unbooked_bytes = daemon->config->host_mem_bytes;

    free_bytes -= free_bytes / HOST_MARGIN_DIVISOR;
    for (unsigned i = 0; i < active->len; i++) {
        const Job *other = active->pdata[i];
        uint64_t image_bytes = other == job ? 0 : job_image_bytes(other);

        unbooked_bytes -= MIN(unbooked_bytes, other->request.host_mem_bytes + image_bytes);
        if (other->moves.trip && other->moves.trip->step <= STEP_CHECKPOINT)
            free_bytes -= MIN(free_bytes, image_bytes);
    }
    if (bytes <= MIN(free_bytes, unbooked_bytes))
        return true;
    return fail(error, ERROR_CONFLICT,
                "its %s of GPU memory do not fit in the %s of host RAM that %s",
                size_format(bytes).text, size_format(MIN(free_bytes, unbooked_bytes)).text,
                free_bytes < unbooked_bytes ? "can be spared" : "jobs have not booked");
}

bool room_check_turn(const Daemon *daemon, const Job *job, GpuSet to, GError **error)
{
    g_autoptr(Plan) plan = plan_new_without(daemon, PLAN_DEPTH, job);
    Waiter waiter = plan_describe(plan, job);
    Snapshot *snapshot = &plan->snapshot;
    Agenda agenda = daemon->scheduler->agenda;

    waiter.only_on = &to;
    waiter.urgency = 0;
    waiter.profile = (Profile){0};

    size_t position = plan_put(plan, &waiter), last = snapshot->n_waiters - 1;
    memmove(&plan->ordered[position], &plan->ordered[position + 1],
            (last - position) * sizeof waiter);
    plan->ordered[last] = waiter;

    g_autofree Decision *decisions = g_new(Decision, snapshot->n_waiters);
    placement_decide(snapshot, &agenda, decisions);
    if (decisions[last].verdict == VERDICT_START)
        return true;

    g_autofree char *why = schedule_explain_decision(daemon, job, &decisions[last]);
    return fail(error, ERROR_CONFLICT, "there it would be %s", why);
}
