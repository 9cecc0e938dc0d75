/*
 * Opens room for a waiting job by migrating the jobs in its way to other GPUs in use. The GPUs with
 * the least on them are cleared first. Nobody stops for longer than a migration, so any job may ask
 * this of any other, but only where the wait that it saves is worth that.
 */
#include <math.h>
#include <string.h>

#include "policy/contest.h"
#include "policy/merit.h"

/* GPUs that could not be cleared, after which the rest of their type are not tried. */
#define MAX_FAILURES 4

typedef struct {
    Contest *contest;
    const Claimant *claimant;
    SceneGpu *after; /* the GPUs as they would be */
    GArray *moves;
    GpuSet cleared;
    GpuSet filled;
} Packing;

static bool can_go(Packing *packing, size_t index)
{
    Scene *scene = packing->contest->scene;
    const Holder *holder = &scene->snapshot->holders[index];
    const Reservation *reservation = agenda_find(scene->agenda, packing->claimant->job.job);
    double cost_s = scene->tuning->cost_factor * holder->profile.cost_s[WAY_MIGRATE];

    if (!profile_can(&holder->profile, WAY_MIGRATE) || scene->jobs[index].n_bookings != 1 ||
        scene->jobs[index].is_moving || demand_is_whole(holder->demand) ||
        holder->urgency > packing->claimant->job.urgency)
        return false;
    if (reservation && reservation->shadow_s < cost_s && holder->remaining_s < cost_s)
        return false;
    return scene_has_stayed(scene, index, MAX(cost_s, scene->tuning->sample_s));
}

static bool has_room(const Packing *packing, unsigned gpu)
{
    const SceneGpu *books = &packing->after[gpu];

    return claimant_fits(packing->claimant, packing->contest->scene->snapshot, gpu,
                         (Room){books->free_bytes, books->n_jobs, books->load, books->company});
}

/* Returns @gpus and those to which the packing takes jobs of the same user as @job. */
static GpuSet with_own_targets(const Packing *packing, const Holder *job, GpuSet gpus)
{
    return gpu_set_or(gpus, scene_targets_of(packing->contest->scene, packing->moves, job->user));
}

/* Returns the least loaded GPU with room for @booking's job, or -1. */
static int find_target(Packing *packing, const Booking *booking)
{
    const Scene *scene = packing->contest->scene;
    const Snapshot *snapshot = scene->snapshot;
    const Profile *claimant = &packing->claimant->job.profile;
    const Holder *holder = &snapshot->holders[booking->holder];
    double load = profile_load(&holder->profile);
    /* For a job that has given way, crowding others would undo the reason why it did. */
    double most_load = claimant->served_s > 0 ? scene->tuning->full_load : INFINITY;
    GpuSet open = scene->of_kind[snapshot->gpus[booking->gpu].kind];
    int best = -1;

    FOR_EACH_GPU (gpu, gpu_set_without(open, packing->cleared)) {
        const SceneGpu *books = &packing->after[gpu];

        packing->contest->n_looks++;
        if (!books->is_unsettled && !books->is_reserved && books->n_jobs > 0 &&
            (int64_t)booking->bytes <= books->free_bytes && books->load + load <= most_load &&
            (best < 0 || books->load < packing->after[best].load) &&
            scene_fits(scene, booking->holder, gpu) &&
            contest_is_within_quota(packing->contest, holder,
                                    with_own_targets(packing, holder, gpu_set_of(gpu))))
            best = (int)gpu;
    }
    return best;
}

/* Books the job of @booking on @target instead, or with a @sign of -1 takes that back. */
static void shift(Packing *packing, const Booking *booking, unsigned target, int sign)
{
    const Snapshot *snapshot = packing->contest->scene->snapshot;
    double load = sign * profile_load(&snapshot->holders[booking->holder].profile);
    SceneGpu *from = &packing->after[booking->gpu], *to = &packing->after[target];

    from->free_bytes += sign * (int64_t)booking->bytes;
    to->free_bytes -= sign * (int64_t)booking->bytes;
    from->n_jobs -= (unsigned)sign;
    to->n_jobs += (unsigned)sign;
    from->load -= load;
    to->load += load;
}

static bool clear(Packing *packing, unsigned gpu)
{
    const Scene *scene = packing->contest->scene;
    const SceneGpu *books = &scene->gpus[gpu];
    unsigned first = packing->moves->len;
    GpuSet filled = packing->filled;

    gpu_set_add(&packing->cleared, gpu);
    for (unsigned i = 0; i < books->n_bookings && !has_room(packing, gpu); i++) {
        const Booking *booking = &scene->snapshot->bookings[books->bookings[i]];
        int target = can_go(packing, booking->holder) ? find_target(packing, booking) : -1;

        if (target < 0)
            continue;

        Move move = {booking->holder, .way = WAY_MIGRATE, .cause = CAUSE_DEFRAGMENT,
                     .to = gpu_set_of((unsigned)target), .for_job = packing->claimant->job.job};
        g_array_append_val(packing->moves, move);
        gpu_set_add(&packing->filled, (unsigned)target);
        shift(packing, booking, (unsigned)target, 1);
    }
    if (has_room(packing, gpu))
        return true;
    for (unsigned i = first; i < packing->moves->len; i++) {
        const Move *move = &g_array_index(packing->moves, Move, i);

        shift(packing, scene->jobs[move->holder].bookings, gpu_set_first(move->to), -1);
    }
    g_array_set_size(packing->moves, first);
    gpu_set_remove(&packing->cleared, gpu);
    packing->filled = filled;
    return false;
}

/* Returns those of @open that suit the claimant, and that no earlier job has first claim to. */
static GpuSet usable(const Packing *packing, GpuSet open)
{
    const Scene *scene = packing->contest->scene;
    const Holder *job = &packing->claimant->job;

    open = gpu_set_without(open, rules_barred(scene->snapshot, job));
    if (packing->claimant->only_on)
        open = gpu_set_and(open, *packing->claimant->only_on);
    if (scene->agenda->n_reservations > 0 && scene->agenda->reservations[0].job != job->job)
        open = gpu_set_without(open, scene->agenda->reservations[0].gpus);
    FOR_EACH_GPU (i, open) {
        const PlacementGpu *gpu = &scene->snapshot->gpus[i];

        if (scene->gpus[i].is_unsettled || scene->gpus[i].is_whole || gpu->is_unavailable ||
            (demand_is_whole(job->demand) && gpu->has_foreign_compute) ||
            demand_obstacle_on(job->demand, gpu) != OBSTACLE_NONE)
            gpu_set_remove(&open, i);
    }
    return open;
}

static bool pack(Packing *packing, GpuSet open)
{
    unsigned count = packing->claimant->job.demand->n_gpus, n_failures = 0;

    while (count > 0 && gpu_set_size(open) >= count && n_failures < MAX_FAILURES) {
        unsigned emptiest = gpu_set_first(open);

        FOR_EACH_GPU (gpu, open) {
            if (packing->after[gpu].free_bytes > packing->after[emptiest].free_bytes)
                emptiest = gpu;
        }
        if (clear(packing, emptiest))
            count--;
        else
            n_failures++;
        gpu_set_remove(&open, emptiest);
        open = gpu_set_without(open, packing->filled);
    }
    return count == 0 && packing->moves->len > 0;
}

static bool defragment_kind(Contest *contest, const Claimant *claimant, unsigned kind)
{
    Scene *scene = contest->scene;
    Packing packing = {.contest = contest, .claimant = claimant};
    GpuSet open = usable(&packing, scene->of_kind[kind]);

    if (gpu_set_size(open) < claimant->job.demand->n_gpus)
        return false;

    g_autofree SceneGpu *after = g_memdup2(scene->gpus, scene->snapshot->n_gpus * sizeof *after);
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));
    packing.after = after;
    packing.moves = moves;
    if (!pack(&packing, open) ||
        !contest_is_allowed(contest, &claimant->job,
                            with_own_targets(&packing, &claimant->job, packing.cleared)))
        return false;
    for (unsigned i = 0; i < moves->len; i++)
        scene_move(scene, g_array_index(moves, Move, i));
    contest_promise(contest, &claimant->job, packing.cleared);
    return true;
}

bool defragment_for(Contest *contest, const Claimant *claimant)
{
    const Snapshot *snapshot = contest->scene->snapshot;

    for (unsigned kind = 0; contest->has_migrants && kind < snapshot->n_kinds; kind++) {
        if (defragment_kind(contest, claimant, kind))
            return true;
    }
    return false;
}
