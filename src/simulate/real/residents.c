/* Follows each job from event to event: its place in its user's line, its usage and its samples. */
#include <math.h>

#include "simulate/real/real.h"

static char *list_types(Real *real, uint32_t types)
{
    char *list = g_hash_table_lookup(real->type_lists, GUINT_TO_POINTER(types));

    if (list || types == (1u << real->cluster->n_types) - 1)
        return list;

    GString *text = g_string_new(NULL);
    for (unsigned type = 0; type < real->cluster->n_types; type++) {
        if (types >> type & 1)
            g_string_append_printf(text, "%s%s", text->len ? "," : "",
                                   real->cluster->types[type].name);
    }
    list = g_string_free(text, FALSE);
    g_hash_table_insert(real->type_lists, GUINT_TO_POINTER(types), list);
    return list;
}

/* What its user would ask for: a cap that every one of its types accepts, or whole GPUs. */
static Demand demand_of(Real *real, const SimJob *job)
{
    Demand demand = {.n_gpus = job->n_gpus, .types = list_types(real, job->types)};
    uint64_t least_bytes = UINT64_MAX, most_bytes = PLACEMENT_CONTEXT_BYTES, room = UINT64_MAX;

    for (unsigned type = 0; type < real->cluster->n_types; type++) {
        uint64_t bytes = world_shared_bytes(real->world, job, type);

        if (sim_job_allows(job, type)) {
            least_bytes = MIN(least_bytes, bytes);
            most_bytes = MAX(most_bytes, bytes);
            room = MIN(room, real->cluster->types[type].usable_bytes);
        }
    }
    if (least_bytes == 0 || real->without & FEATURE_CHUNG)
        return demand;
    if (job->mem_fraction * (double)room >= PLACEMENT_CONTEXT_BYTES)
        demand.mem_fraction = job->mem_fraction;
    else if (most_bytes <= room)
        demand.mem_bytes = most_bytes;
    return demand;
}

bool type_has_one_node(const Cluster *cluster, unsigned type)
{
    const ClusterType *of = &cluster->types[type];

    return cluster->gpus[of->first_gpu].node == cluster->gpus[of->first_gpu + of->n_gpus - 1].node;
}

static void set_ways(const Real *real, Resident *resident, unsigned type)
{
    const SimJob *job = resident->job;
    Profile *profile = &resident->profile;
    double suspend_s = world_leave_s(real->world, job, type, STOP_SUSPEND);
    double restart_s = world_leave_s(real->world, job, type, STOP_RESTART);

    profile->ways = job->is_restartable ? WAY_BIT(WAY_RESTART) : 0;
    if (job->is_movable)
        profile->ways |= WAY_BIT(WAY_SUSPEND);
    if (job->is_movable && type_has_one_node(real->cluster, type))
        profile->ways |= WAY_BIT(WAY_MIGRATE);
    profile->cost_s[WAY_SUSPEND] = profile->cost_s[WAY_MIGRATE] = 2 * suspend_s;
    profile->cost_s[WAY_RESTART] = 2 * restart_s;
    profile->leave_s = job->is_movable ? suspend_s : restart_s;
}

static void offer(Real *real, Resident *resident)
{
    const SimJob *job = resident->job;
    Readings readings = world_read(real->world, job);
    Waiter waiter = {
        .job = job->id,
        .demand = &resident->demand,
        .run_s = job->estimate_s > 0 ? MAX(job->estimate_s - readings.held_s, 1) : INFINITY,
        .only_on = resident->only_on,
        .profile = describe_profile(real, resident, &readings),
    };

    resident->since_s = world_now_s(real->world);
    line_add(member_of(real, resident)->line, &waiter, PLAN_DEPTH);
}

static void arrive(Real *real, SimJob *job)
{
    Resident *resident = g_new(Resident, 1);
    Member *member = &real->members[job->user];

    *resident = (Resident){
        .demand = demand_of(real, job),
        .job = job,
        .profile.weight = job->weight,
        .speeds = real->cluster->n_types > 1 ? samples_acquire(real->samples, job) : NULL,
        .link.data = resident,
    };
    resident->profile.speeds = resident->speeds;
    job->data = resident;
    g_queue_push_tail_link(&real->residents, &resident->link);
    if (!member->line)
        member->line = line_new();
    if (member->n_jobs++ == 0) {
        member->number = real->active->len;
        member->posted_at_s = world_now_s(real->world);
        g_ptr_array_add(real->active, member);
    }
    set_ways(real, resident, (unsigned)__builtin_ctz(job->types));
    offer(real, resident);
}

void resident_start(Real *real, Resident *resident, const Decision *decision, double run_s)
{
    SimJob *job = resident->job;
    g_autofree unsigned *gpus = g_new(unsigned, job->n_gpus);
    const PlacementGpu *first = &real->gpus[gpu_set_first(decision->gpus)];
    unsigned n_gpus = 0;

    g_assert(gpu_set_size(decision->gpus) == job->n_gpus);
    FOR_EACH_GPU (gpu, decision->gpus)
        gpus[n_gpus++] = gpu;
    line_remove(member_of(real, resident)->line, job->id);
    g_clear_pointer(&resident->only_on, g_free);
    if (job->type == WORLD_NO_TYPE)
        resident->runs = member_of(real, resident)->runs;
    resident->serial = decision->serial;
    resident->since_s = world_now_s(real->world);
    resident->reserved_gpus = job->n_gpus * (double)demand_need_bytes(&resident->demand, first) /
                              (double)first->usable_bytes;
    resident->slot = real->running->len;
    g_ptr_array_add(real->running, resident);
    set_ways(real, resident, first->kind);
    real->n_movable += resident->profile.ways != 0;
    world_start(real->world, job, gpus, !demand_is_whole(&resident->demand),
                isfinite(run_s) ? run_s : 0);
    describe_start(real, resident);
}

void resident_charge(Real *real, Resident *resident, const Readings *readings)
{
    double cost_s = usage_cost(readings->busy_s * resident->job->n_gpus, resident->reserved_gpus,
                               readings->held_s);

    if (cost_s > resident->charged_s) {
        member_of(real, resident)->unposted_s += cost_s - resident->charged_s;
        resident->charged_s = cost_s;
    }
}

static void leave_gpus(Real *real, Resident *resident)
{
    Readings readings = world_read(real->world, resident->job);

    resident_charge(real, resident, &readings);
    real->n_movable -= resident->profile.ways != 0;
    describe_leaving(real, resident);
    g_ptr_array_remove_index_fast(real->running, resident->slot);
    if (resident->slot < real->running->len)
        ((Resident *)real->running->pdata[resident->slot])->slot = resident->slot;
}

/* Its memory is in the RAM of its nodes. Over several, each must get back just its own part. */
static GpuSet restorable_on(const Real *real, const SimJob *job)
{
    const ClusterType *type = &real->cluster->types[job->type];
    unsigned node = real->gpus[job->gpus[0]].node;
    GpuSet set = GPU_SET_NONE;

    for (unsigned rank = 0; rank < job->n_gpus; rank++)
        gpu_set_add(&set, job->gpus[rank]);
    if (node != real->gpus[job->gpus[job->n_gpus - 1]].node)
        return set;
    for (unsigned gpu = type->first_gpu; gpu < type->first_gpu + type->n_gpus; gpu++) {
        if (real->gpus[gpu].node == node)
            gpu_set_add(&set, gpu);
    }
    return set;
}

static void take_sample(Real *real, Resident *resident)
{
    Readings readings = world_read(real->world, resident->job);

    resident->profile.knows_load = true;
    resident->profile.load = readings.load;
    if (!(real->without & FEATURE_CHUNG))
        resident->pace_per_speed = readings.pace_alone / (resident->speeds ? readings.speed : 1);
    if (resident->speeds && resident->speeds[resident->job->type] != readings.speed) {
        resident->speeds[resident->job->type] = readings.speed;
        real->shares_are_stale = true;
    }
}

void resident_free(Real *real, Resident *resident)
{
    g_queue_unlink(&real->residents, &resident->link);
    g_clear_pointer(&resident->speeds, samples_release);
    g_free(resident->only_on);
    g_free(resident);
}

static void end(Real *real, Resident *resident)
{
    Member *member = member_of(real, resident);

    leave_gpus(real, resident);
    recent_runs_add(&member->runs, world_read(real->world, resident->job).held_s);
    resident_free(real, resident);
    if (--member->n_jobs > 0)
        return;
    member_post(real, member);
    real->is_outdated = true; /* users are numbered anew */
    memset(member->owed, 0, sizeof member->owed);
    g_ptr_array_remove_index_fast(real->active, member->number);
    if (member->number < real->active->len)
        ((Member *)real->active->pdata[member->number])->number = member->number;
}

void member_post(const Real *real, Member *member)
{
    double now_s = world_now_s(real->world);

    if (member->unposted_s > 0)
        usage_charge(&member->usage, member->unposted_s, member->posted_at_s, now_s,
                     real->half_life_s);
    member->unposted_s = 0;
    member->posted_at_s = now_s;
}

void residents_on_event(Real *real, SimJob *job, JobEvent event)
{
    Resident *resident = job->data;

    real->shares_are_stale |= event == EVENT_ARRIVED || event == EVENT_ENDED;
    real->has_arrival |= event == EVENT_ARRIVED;
    real->may_start |= event != EVENT_SAMPLED && event != EVENT_ENTERED;
    /* A job that was promised room may start once those that migrate for it have arrived. */
    real->may_start |= event == EVENT_ENTERED && real->agenda.n_promises > 0;
    real->has_news = true;
    switch (event) {
    case EVENT_ARRIVED:
        arrive(real, job);
        break;
    case EVENT_SAMPLED:
        take_sample(real, resident);
        describe_holder(real, resident);
        break;
    case EVENT_LEFT:
        leave_gpus(real, resident);
        if (job->is_suspended) {
            resident->only_on = g_new(GpuSet, 1);
            *resident->only_on = restorable_on(real, job);
        }
        offer(real, resident);
        break;
    case EVENT_CROSSED:
        real->is_outdated = true;
        break;
    case EVENT_ENTERED:
        resident->since_s = world_now_s(real->world);
        describe_holder(real, resident);
        break;
    case EVENT_ENDED:
        end(real, resident);
        break;
    }
}
