/* Puts the policy's obstacles into words, with the figures that the user needs to get past them. */
#include "daemon/schedule/admission.h"

#include <string.h>

#include "daemon/lab/house.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/schedule.h"
#include "util/error.h"
#include "util/units.h"

typedef struct {
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    unsigned n_gpus;
} Machine;

static unsigned count_type(const Machine *machine, unsigned end, const char *type)
{
    unsigned count = 0;

    for (unsigned i = 0; i < end; i++)
        count += strcmp(machine->gpus[i].type, type) == 0;
    return count;
}

/* Returns "2 v100 (16 GiB), 1 k80 (12 GiB)". */
static char *describe(const Machine *machine)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < machine->n_gpus; i++) {
        const PlacementGpu *gpu = &machine->gpus[i];

        if (count_type(machine, i, gpu->type) == 0)
            g_string_append_printf(text, "%s%u %s (%s)", text->len ? ", " : "",
                                   count_type(machine, machine->n_gpus, gpu->type), gpu->type,
                                   size_format(gpu->total_bytes).text);
    }
    return g_string_free(text, FALSE);
}

static uint64_t largest_cap(const Machine *machine, const Demand *demand)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < machine->n_gpus; i++) {
        if (demand_obstacle_on(demand, &machine->gpus[i]) == OBSTACLE_CAP_TOO_LARGE)
            bytes = MAX(bytes, machine->gpus[i].usable_bytes);
    }
    return bytes;
}

static bool check_obstacle(const Machine *machine, const Demand *demand, GError **error)
{
    Obstacle obstacle = demand_obstacle(demand, machine->gpus, machine->n_gpus);
    g_autofree char *gpus = obstacle == OBSTACLE_NONE ? NULL : describe(machine);

    switch (obstacle) {
    case OBSTACLE_NONE:
        return true;
    case OBSTACLE_TYPE:
        return fail(error, ERROR_USAGE, "no GPU is of type %s; choose among this machine's: %s",
                    demand->types, gpus);
    case OBSTACLE_CARD_SIZE:
        return fail(error, ERROR_USAGE,
                    "no suitable GPU has %s of memory; lower --min-gpu-mem. This machine has %s",
                    size_format(demand->min_total_bytes).text, gpus);
    case OBSTACLE_UNSHAREABLE:
        return fail(error, ERROR_USAGE,
                    "the GPUs' compute mode forbids sharing; give --gpu-mem whole, or have the "
                    "administrator set the mode to Default");
    case OBSTACLE_CAP_TOO_SMALL:
        return fail(error, ERROR_USAGE,
                    "--gpu-mem is too small: it includes the job's CUDA context, which takes "
                    "about %s; ask for more than that, such as 1G",
                    size_format(PLACEMENT_CONTEXT_BYTES).text);
    case OBSTACLE_CAP_TOO_LARGE:
        return fail(error, ERROR_USAGE,
                    "no suitable GPU can give %s of memory; the most is %s, after the driver's "
                    "reserve. Give a lower --gpu-mem, or --gpu-mem whole",
                    size_format(demand->mem_bytes).text,
                    size_format(largest_cap(machine, demand)).text);
    case OBSTACLE_COUNT:
        return fail(error, ERROR_USAGE,
                    "there are not %u suitable GPUs of one type; lower -G. This machine has %s",
                    demand->n_gpus, gpus);
    }
    g_assert_not_reached();
}

static void keep_managed(const Daemon *daemon, Machine *machine)
{
    machine->n_gpus = 0;
    FOR_EACH_GPU (i, house_managed_gpus(daemon))
        machine->gpus[machine->n_gpus++] = machine->gpus[i];
}

static bool check_gpus(const Daemon *daemon, const Demand *demand, GError **error)
{
    Machine machine;

    if (demand->n_gpus == 0)
        return true;
    machine.n_gpus = schedule_describe_gpus(daemon, machine.gpus);
    if (machine.n_gpus == 0)
        return fail(error, ERROR_UNAVAILABLE,
                    "cannot run a GPU job: %s. Check that nvidia-smi works, or use -G 0 for a job "
                    "without a GPU. To try fairslice on emulated GPUs, run 'fairslice demo'",
                    monitor_problem(daemon->monitor));
    keep_managed(daemon, &machine);
    if (machine.n_gpus == 0)
        return fail(error, ERROR_UNAVAILABLE,
                    "cannot run a GPU job: managed_gpus names none of this machine's GPUs");
    if (!daemon->interposer)
        return fail(error, ERROR_UNAVAILABLE,
                    "cannot run a GPU job: LD_PRELOAD cannot name a path with a space or a colon, "
                    "and both fairslice's and page_dir's have one; move either");
    return check_obstacle(&machine, demand, error);
}

bool admission_refuses_cap(const Daemon *daemon, const Demand *demand)
{
    Machine machine;

    if (demand->n_gpus == 0 || demand_is_whole(demand))
        return false;
    machine.n_gpus = schedule_describe_gpus(daemon, machine.gpus);
    keep_managed(daemon, &machine);

    Obstacle obstacle = demand_obstacle(demand, machine.gpus, machine.n_gpus);
    return obstacle == OBSTACLE_CAP_TOO_SMALL || obstacle == OBSTACLE_CAP_TOO_LARGE;
}

bool admission_check_signal(const Request *request, GError **error)
{
    if (request->warning_signal && request->time_limit_s <= request->warning_lead_s &&
        !(request->restartable && request->time_limit_s == 0))
        return fail(error, ERROR_USAGE,
                    "--signal comes %g s before the time limit, so give a longer one with -t",
                    request->warning_lead_s);
    return true;
}

bool admission_check(const Daemon *daemon, uid_t uid, const Request *request, GError **error)
{
    if (daemon->config->cluster)
        return fail(error, ERROR_USAGE, "%s starts this node's jobs; submit them there",
                    daemon->config->cluster == CLUSTER_SLURM ? "Slurm" : "Kubernetes");
    return admission_check_signal(request, error) &&
           schedule_check_request(daemon, uid, request, error) &&
           check_gpus(daemon, &request->demand, error) &&
           house_check_size(daemon, uid, request, error);
}

bool admission_check_count(const Daemon *daemon, uid_t uid, unsigned n_jobs, GError **error)
{
    const GPtrArray *running = queue_running(daemon->queue);
    unsigned limit = accounts_of(daemon->accounts, uid)->max_queued;
    unsigned n_waiting = queue_count(daemon->queue, uid);

    for (unsigned i = 0; i < running->len; i++)
        n_waiting -= ((const Job *)running->pdata[i])->uid == uid;
    if (n_waiting + n_jobs <= limit)
        return true;
    return fail(error, ERROR_DENIED,
                "you may have %u jobs waiting (max_queued) and have %u, so there is no room for %u "
                "more; wait, or cancel some",
                limit, n_waiting, n_jobs);
}

void admission_recall_groups(const Daemon *daemon)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (const GList *link = queue_all(daemon->queue)->tail; link; link = link->prev) {
        const Job *job = link->data;

        if (!g_hash_table_add(seen, GUINT_TO_POINTER(job->uid)) ||
            accounts_of(daemon->accounts, job->uid)->is_listed)
            continue;

        g_autoptr(Launch) launch = store_load_launch(daemon->store, job_launch_id(job), NULL);
        if (launch)
            accounts_note_groups(daemon->accounts, job->uid, launch->gid, launch->groups);
    }
}
