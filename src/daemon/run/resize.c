#include "daemon/run/resize.h"

#include "daemon/run/runner.h"
#include "daemon/schedule/admission.h"
#include "daemon/schedule/plan.h"
#include "daemon/shares/ledger.h"
#include "util/error.h"
#include "util/units.h"

static const char *find_obstacle(const Job *job, const Demand *demand)
{
    if (job->request.demand.n_gpus == 0)
        return "it has no GPU";
    if (job->guest)
        return "Slurm or Kubernetes runs it";
    if (job->state == JOB_SUSPENDED || job->moves.trip || !runner_page(job))
        return "it is suspended, moving or just starting; try again when it runs";
    if (job_is_on_standby(job))
        return NULL;
    if (job->request.demand.is_elastic)
        return "with auto, it changes by itself";
    if (demand_is_whole(&job->request.demand))
        return "it has its GPUs to itself, and so no cap";
    return demand_is_whole(demand) ? "a running job needs a size, such as 12G or 50%" : NULL;
}

/* Returns a waiting job for which room on @gpu is kept, or 0. */
static int64_t find_claimant(const Agenda *agenda, unsigned gpu)
{
    for (unsigned i = 0; i < agenda->n_promises; i++) {
        if (gpu_set_has(&agenda->promises[i].gpus, gpu))
            return agenda->promises[i].job;
    }
    for (unsigned i = 0; i < agenda->n_reservations; i++) {
        if (gpu_set_has(&agenda->reservations[i].gpus, gpu))
            return agenda->reservations[i].job;
    }
    return 0;
}

/* A larger cap cannot delay a job that waits for all of the GPU. */
static bool is_whole_waiter(const Snapshot *snapshot, int64_t job)
{
    for (size_t i = 0; i < snapshot->n_waiters; i++) {
        if (snapshot->waiters[i].job == job)
            return demand_is_whole(snapshot->waiters[i].demand);
    }
    return false;
}

static bool check_grant(const Plan *plan, const Grant *grant, const Demand *demand, bool is_urgent,
                        GError **error)
{
    const Snapshot *snapshot = &plan->snapshot;
    int index = inventory_find(monitor_inventory(plan->daemon->monitor), grant->uuid);

    if (index < 0 || plan->gpus[index].usable_bytes == 0)
        return fail(error, ERROR_CONFLICT, "its GPU is lost");

    const PlacementGpu *gpu = &plan->gpus[index];
    uint64_t bytes = demand_cap_bytes(demand, gpu), taken_bytes = gpu->foreign_bytes;
    int64_t claimant = find_claimant(&plan->daemon->scheduler->agenda, (unsigned)index);
    for (size_t i = 0; i < snapshot->n_bookings; i++)
        taken_bytes +=
            snapshot->bookings[i].gpu == (unsigned)index ? snapshot->bookings[i].bytes : 0;
    if (bytes < grant_used_bytes(grant))
        return fail(error, ERROR_CONFLICT, "it holds %s now",
                    size_format(grant_used_bytes(grant)).text);
    if (bytes <= grant->cap_bytes)
        return true;
    if (bytes + taken_bytes > gpu->usable_bytes)
        return fail(error, ERROR_CONFLICT,
                    "GPU %d has room for %s at most; 'fairslice rerun' submits it again with more",
                    index,
                    size_format(MAX(gpu->usable_bytes - MIN(taken_bytes, gpu->usable_bytes),
                                    grant->cap_bytes))
                        .text);
    if (claimant && !is_urgent && !is_whole_waiter(snapshot, claimant))
        return fail(error, ERROR_CONFLICT, "the room on GPU %d is kept for job %" G_GINT64_FORMAT,
                    index, claimant);
    return true;
}

bool resize_check(const Daemon *daemon, const Job *job, const Demand *demand, bool is_urgent,
                  GError **error)
{
    const char *obstacle = find_obstacle(job, demand);
    g_autoptr(Plan) plan = plan_new_without(daemon, PLAN_DEPTH, job);
    Request request = job->request;

    request.demand = *demand;

    bool fits = obstacle ? fail(error, ERROR_CONFLICT, "%s", obstacle)
                         : admission_check(daemon, job->uid, &request, error);
    for (unsigned i = 0; fits && i < job->n_grants; i++)
        fits = check_grant(plan, &job->grants[i], demand, is_urgent, error);
    if (!fits)
        g_prefix_error(error, "cannot change the cap of job %s: ", job_label(job).text);
    return fits;
}

void resize_apply(Daemon *daemon, Job *job)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    JobPage *page = (JobPage *)runner_page(job);
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];

    schedule_describe_gpus(daemon, gpus);
    ledger_settle(daemon->ledger, job);
    for (unsigned i = 0; i < job->n_grants; i++) {
        const PlacementGpu *gpu = &gpus[inventory_find(inventory, job->grants[i].uuid)];

        job->grants[i].cap_bytes =
            job_page_set_cap(page, i, demand_cap_bytes(&job->request.demand, gpu));
    }
    ledger_reprice(daemon->ledger, job);
    /* They were of the old cap. */
    job_page_shared(page)->n_refusals = 0;
    g_clear_pointer(&job->warnings[WARNING_CAP_REACHED], g_free);
    schedule_note_change(daemon);
}
