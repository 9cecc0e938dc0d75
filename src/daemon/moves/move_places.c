/* Where jobs are and may be restored, by index. Their grants' UUIDs are what holds. */
#include <string.h>

#include "daemon/moves/mover_parts.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/schedule.h"

GpuSet mover_places_to_resume(const Daemon *daemon, const Job *job)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    g_autoptr(GArray) processes = runner_page(job) ? job_page_processes(runner_page(job)) : NULL;
    GpuSet places = GPU_SET_NONE;

    for (unsigned i = 0; i < job->n_grants; i++) {
        int gpu = inventory_find(inventory, job->grants[i].uuid);

        /* A restore names each GPU that the job has left. */
        if (gpu < 0)
            return GPU_SET_NONE;
        gpu_set_add(&places, (unsigned)gpu);
    }
    if (!processes || job->request.no_move || proof_evidence(daemon->proof)->harm ||
        proof_obstacle(daemon->proof, PROBE_MIGRATE) ||
        mobility_hazard(daemon, processes, TRIP_MIGRATE))
        return places;

    const char *type = inventory->gpus[gpu_set_first(places)].type;
    for (unsigned gpu = 0; gpu < inventory->n_gpus; gpu++) {
        if (strcmp(inventory->gpus[gpu].type, type) == 0)
            gpu_set_add(&places, gpu);
    }
    return places;
}

void mover_review_places(const Daemon *daemon, Job *job)
{
    if (job->state == JOB_SUSPENDED)
        job->moves.resumes_on = mover_places_to_resume(daemon, job);
}

static void renumber(const Inventory *inventory, Grant *grants, unsigned n_grants)
{
    for (unsigned i = 0; grants && i < n_grants; i++) {
        int index = inventory_find(inventory, grants[i].uuid);

        if (index >= 0)
            grants[i].index = (unsigned)index;
    }
}

void mover_renumber(Daemon *daemon)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    g_autoptr(GPtrArray) active = queue_list_active(daemon->queue);

    for (unsigned i = 0; i < active->len; i++) {
        Job *job = active->pdata[i];
        const Trip *trip = job->moves.trip;

        renumber(inventory, job->grants, job->n_grants);
        renumber(inventory, trip ? trip->target : NULL, job->n_grants);
        renumber(inventory, trip ? trip->origin : NULL, job->n_grants);
        mover_review_places(daemon, job);
    }
    schedule_forget_agenda(daemon);
}
