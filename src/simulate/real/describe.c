/* Builds the policy's snapshot, as the daemon's plan.c does. */
#include <math.h>

#include "policy/order.h"
#include "simulate/real/real.h"

void describe_gpus(Real *real)
{
    const Cluster *cluster = real->cluster;

    real->gpus = g_new(PlacementGpu, cluster->n_gpus);
    for (unsigned gpu = 0; gpu < cluster->n_gpus; gpu++) {
        const ClusterType *type = &cluster->types[cluster->gpus[gpu].type];

        real->gpus[gpu] = (PlacementGpu){
            .type = type->name,
            .model = type->name,
            .kind = cluster->gpus[gpu].type,
            .total_bytes = type->total_bytes,
            .usable_bytes = type->usable_bytes,
            .node = cluster->gpus[gpu].node,
        };
    }
}

static double best_pace(const Real *real, const Resident *resident)
{
    double speed = resident->speeds ? 0 : 1;

    for (unsigned type = 0; resident->speeds && type < real->cluster->n_types; type++)
        speed = MAX(speed, resident->speeds[type]);
    return speed * resident->pace_per_speed;
}

Profile describe_profile(const Real *real, const Resident *resident, const Readings *readings)
{
    Profile profile = resident->profile;

    profile.served_s = readings->held_s;
    profile.waited_s =
        MAX(world_now_s(real->world) - resident->job->submit_s - readings->held_s, 0);
    if (resident->pace_per_speed > 0)
        profile.work_s = MAX(1 - readings->fraction, DBL_EPSILON) / best_pace(real, resident);
    return profile;
}

static double predict_remaining_s(const Real *real, const Resident *resident,
                                  const Readings *readings)
{
    const SimJob *job = resident->job;
    Trend trend = {.last = {readings->held_s, MIN(readings->fraction, 1)}};

    if (resident->pace_per_speed > 0)
        trend.rate = readings->pace > 0 ? readings->pace : best_pace(real, resident);

    const RecentRuns *runs =
        job->type == WORLD_NO_TYPE ? &member_of(real, resident)->runs : &resident->runs;
    Estimate estimate = estimate_run_time(&trend, runs, job->estimate_s, readings->held_s);
    return estimate.basis ? estimate.run_time_s - readings->held_s : INFINITY;
}

static void book(Real *real, const Resident *resident, const unsigned *gpus, uint64_t bytes)
{
    const SimJob *job = resident->job;
    size_t first = real->n_bookings;

    if (real->bookings->len < first + job->n_gpus)
        g_array_set_size(real->bookings, 2 * (unsigned)(first + job->n_gpus));
    for (unsigned rank = 0; rank < job->n_gpus; rank++) {
        bool is_booked = false;

        for (unsigned i = 0; gpus != job->gpus && i < job->n_gpus; i++)
            is_booked |= job->gpus[i] == gpus[rank];
        if (!is_booked)
            g_array_index(real->bookings, Booking, real->n_bookings++) =
                (Booking){resident->slot, gpus[rank], bytes, demand_is_whole(&resident->demand)};
    }
}

static Transit transit_of(const SimJob *job)
{
    if (job->phase == PHASE_RUNNING)
        return TRANSIT_NONE;
    return job->phase == PHASE_LEAVING ? TRANSIT_OUT : TRANSIT_IN;
}

static uint64_t bytes_of(const Real *real, const Resident *resident)
{
    return demand_need_bytes(&resident->demand, &real->gpus[resident->job->gpus[0]]);
}

void describe_holder(Real *real, Resident *resident)
{
    const SimJob *job = resident->job;
    Readings readings = world_read(real->world, job);
    Holder *holder = &g_array_index(real->holders, Holder, resident->slot);

    resident_charge(real, resident, &readings);
    holder->user = member_of(real, resident)->number;
    holder->remaining_s = predict_remaining_s(real, resident, &readings);
    holder->profile = describe_profile(real, resident, &readings);
    holder->transit = transit_of(job);
    holder->placed_s = world_now_s(real->world) - resident->since_s;
}

static void book_job(Real *real, const Resident *resident)
{
    book(real, resident, resident->job->gpus, bytes_of(real, resident));
    if (resident->job->target)
        book(real, resident, resident->job->target, bytes_of(real, resident));
}

void describe_start(Real *real, Resident *resident)
{
    Holder holder = {
        .job = resident->job->id,
        .serial = resident->serial,
        .demand = &resident->demand,
        .used_bytes = bytes_of(real, resident),
        .peak_bytes = bytes_of(real, resident),
    };

    g_array_append_val(real->holders, holder);
    describe_holder(real, resident);
    book_job(real, resident);
}

/* The last holder takes the place of the one that leaves. */
void describe_leaving(Real *real, const Resident *resident)
{
    Booking *bookings = (Booking *)real->bookings->data;
    size_t n_bookings = real->n_bookings, slot = resident->slot, last = real->holders->len - 1;

    for (size_t i = n_bookings; i-- > 0;) {
        if (bookings[i].holder == slot)
            bookings[i] = bookings[--n_bookings];
        else if (bookings[i].holder == last)
            bookings[i].holder = slot;
    }
    real->n_bookings = n_bookings;
    g_array_remove_index_fast(real->holders, resident->slot);
}

static void describe_running(Real *real)
{
    if (real->is_outdated)
        real->n_bookings = 0;
    for (unsigned i = 0; i < real->running->len; i++) {
        describe_holder(real, real->running->pdata[i]);
        if (real->is_outdated)
            book_job(real, real->running->pdata[i]);
    }
    real->is_outdated = false;
}

static void describe_line(Real *real, Member *member, Standing *standing)
{
    unsigned first = real->by_user->len;
    double now_s = real->snapshot.now_s;

    if (line_length(member->line) == 0) {
        member->next_job = 0;
        return;
    }
    if (member->next_job != line_first(member->line)->job) {
        member->next_job = line_first(member->line)->job;
        member->next_since_s = now_s;
    }
    standing->stalled_s = now_s - member->next_since_s;
    line_view(member->line, PLAN_DEPTH, real->by_user);
    for (unsigned i = first; i < real->by_user->len; i++) {
        Waiter *waiter = &g_array_index(real->by_user, Waiter, i);
        const Resident *resident = resident_of(waiter->demand);
        Readings readings = world_read(real->world, resident->job);

        waiter->user = member->number;
        waiter->run_s = predict_remaining_s(real, resident, &readings);
        waiter->profile = describe_profile(real, resident, &readings);
        waiter->waiting_s = now_s - resident->since_s;
    }
}

static void describe_users(Real *real)
{
    Snapshot *snapshot = &real->snapshot;
    unsigned n_users = real->active->len;

    g_array_set_size(real->quotas, n_users);
    g_array_set_size(real->standings, n_users);
    g_array_set_size(real->owed, 0);
    g_array_set_size(real->by_user, 0);
    for (unsigned user = 0; user < n_users; user++) {
        Member *member = real->active->pdata[user];
        Standing *standing = &g_array_index(real->standings, Standing, user);

        member_post(real, member);
        *standing = (Standing){
            .weight = 1,
            .usage_gpu_s = usage_at(&member->usage, snapshot->now_s, real->half_life_s),
        };
        g_array_index(real->quotas, Quota, user) = (Quota){QUOTA_NONE, QUOTA_NONE};
        if (real->has_shares)
            g_array_append_vals(real->owed, member->owed, snapshot->n_kinds);
        describe_line(real, member, standing);
    }
    snapshot->n_users = n_users;
    snapshot->quotas = (const Quota *)real->quotas->data;
    snapshot->standings = (const Standing *)real->standings->data;
    snapshot->owed = real->has_shares ? (const double *)real->owed->data : NULL;
    snapshot->waiters = (const Waiter *)real->by_user->data;
    snapshot->n_waiters = real->by_user->len;
}

void describe_moment(Real *real, bool is_hasty)
{
    Snapshot *snapshot = &real->snapshot;

    *snapshot = (Snapshot){
        .gpus = real->gpus,
        .n_gpus = real->cluster->n_gpus,
        .tuning = &real->tuning,
        .now_s = world_now_s(real->world),
        .n_kinds = real->cluster->n_types,
    };
    if (!is_hasty)
        describe_running(real);
    snapshot->holders = (const Holder *)real->holders->data;
    snapshot->n_holders = real->holders->len;
    snapshot->bookings = (const Booking *)real->bookings->data;
    snapshot->n_bookings = real->n_bookings;
    describe_users(real);
    g_array_set_size(real->ordered, real->by_user->len);
    order_waiters(snapshot, snapshot->standings, &real->agenda, real->half_life_s,
                  (Waiter *)real->ordered->data, NULL);
    snapshot->waiters = (const Waiter *)real->ordered->data;
}
