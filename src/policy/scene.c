#include "policy/scene.h"

#include <math.h>

/* A scene, with the storage that it points into. */
typedef struct {
    Scene scene;
    size_t *by_gpu;
    Booking *by_holder;
} Stage;

static void arrive(SceneGpu *gpu, uint64_t bytes, bool is_whole, double load)
{
    gpu->free_bytes -= (int64_t)bytes;
    gpu->n_jobs++;
    gpu->is_whole |= is_whole;
    gpu->load += load;
}

static void book_holders(Stage *stage)
{
    Scene *scene = &stage->scene;
    const Snapshot *snapshot = scene->snapshot;
    size_t *by_gpu = stage->by_gpu;
    Booking *by_holder = stage->by_holder;

    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        const Booking *booking = &snapshot->bookings[i];
        const Holder *holder = &snapshot->holders[booking->holder];
        SceneGpu *gpu = &scene->gpus[booking->gpu];

        arrive(gpu, booking->bytes, booking->is_whole,
               holder->transit == TRANSIT_OUT ? 0 : profile_load(&holder->profile));
        gpu->company = company_with(gpu->company, holder);
        gpu->is_unsettled |= holder->transit != TRANSIT_NONE || holder->wish_bytes > 0;
        scene->jobs[booking->holder].n_bookings++;
    }
    for (unsigned i = 0; i < snapshot->n_gpus; i++) {
        const PlacementGpu *gpu = &snapshot->gpus[i];

        scene->gpus[i].free_bytes += (int64_t)gpu->usable_bytes - (int64_t)gpu->foreign_bytes;
        gpu_set_add(&scene->of_kind[gpu->kind], i);
        scene->gpus[i].bookings = by_gpu;
        by_gpu += scene->gpus[i].n_jobs;
    }
    for (size_t i = 0; i < snapshot->n_holders; i++) {
        unsigned n_bookings = scene->jobs[i].n_bookings;

        scene->jobs[i] = (SceneJob){by_holder, 0, snapshot->holders[i].transit != TRANSIT_NONE};
        by_holder += n_bookings;
    }
    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        const Booking *booking = &snapshot->bookings[i];
        SceneGpu *gpu = &scene->gpus[booking->gpu];
        SceneJob *job = &scene->jobs[booking->holder];

        stage->by_gpu[gpu->bookings - stage->by_gpu + gpu->n_bookings++] = i;
        stage->by_holder[job->bookings - stage->by_holder + job->n_bookings++] = *booking;
    }
}

static void book_starts(Scene *scene)
{
    const Snapshot *snapshot = scene->snapshot;

    for (size_t i = 0; i < snapshot->n_waiters; i++) {
        const Waiter *waiter = &snapshot->waiters[i];
        Verdict verdict = scene->decisions[i].verdict;

        scene->n_blocked += verdict == VERDICT_NO_ROOM || verdict == VERDICT_BEHIND;
        if (verdict != VERDICT_START)
            continue;
        FOR_EACH_GPU (gpu, scene->decisions[i].gpus) {
            arrive(&scene->gpus[gpu], demand_need_bytes(waiter->demand, &snapshot->gpus[gpu]),
                   demand_is_whole(waiter->demand), profile_load(&waiter->profile));
            scene->gpus[gpu].is_unsettled = true;
        }
    }
}

static void mark_kept_room(Scene *scene)
{
    const Agenda *agenda = scene->agenda;

    for (unsigned i = 0; i < agenda->n_reservations; i++) {
        FOR_EACH_GPU (gpu, agenda->reservations[i].gpus)
            scene->gpus[gpu].is_reserved = true;
    }
    for (unsigned i = 0; i < agenda->n_promises; i++) {
        FOR_EACH_GPU (gpu, agenda->promises[i].gpus)
            scene->gpus[gpu].is_reserved = scene->gpus[gpu].is_unsettled = true;
    }
}

Scene *scene_new(const Snapshot *snapshot, const Decision *decisions, Agenda *agenda, GArray *moves)
{
    Stage *stage = g_new(Stage, 1);

    stage->scene = (Scene){
        .snapshot = snapshot,
        .tuning = snapshot->tuning,
        .decisions = decisions,
        .agenda = agenda,
        .gpus = g_new0(SceneGpu, snapshot->n_gpus + 1),
        .of_kind = g_new0(GpuSet, snapshot->n_kinds + 1),
        .jobs = g_new0(SceneJob, snapshot->n_holders + 1),
        .moves = moves,
        .again_s = INFINITY,
    };
    stage->by_gpu = g_new(size_t, snapshot->n_bookings + 1);
    stage->by_holder = g_new(Booking, snapshot->n_bookings + 1);
    book_holders(stage);
    book_starts(&stage->scene);
    mark_kept_room(&stage->scene);
    return &stage->scene;
}

void scene_free(Scene *scene)
{
    Stage *stage = (Stage *)scene;

    g_free(scene->gpus);
    g_free(scene->of_kind);
    g_free(scene->jobs);
    g_free(stage->by_gpu);
    g_free(stage->by_holder);
    g_free(stage);
}

GpuSet scene_gpus_of(const Scene *scene, size_t holder)
{
    const SceneJob *job = &scene->jobs[holder];
    GpuSet gpus = GPU_SET_NONE;

    for (unsigned i = 0; i < job->n_bookings; i++)
        gpu_set_add(&gpus, job->bookings[i].gpu);
    return gpus;
}

/* A job that migrates takes along what it has booked, which may be more than it asked for. */
static uint64_t need_on(const Scene *scene, size_t holder, unsigned gpu)
{
    const Snapshot *snapshot = scene->snapshot;
    const SceneJob *job = &scene->jobs[holder];
    const PlacementGpu *target = &snapshot->gpus[gpu];
    uint64_t bytes = 0;

    if (job->n_bookings == 0 || snapshot->gpus[job->bookings[0].gpu].kind != target->kind)
        return demand_need_bytes(snapshot->holders[holder].demand, target);
    for (unsigned i = 0; i < job->n_bookings; i++)
        bytes = MAX(bytes, job->bookings[i].bytes);
    return bytes;
}

bool scene_fits(const Scene *scene, size_t holder, unsigned gpu)
{
    const Demand *demand = scene->snapshot->holders[holder].demand;
    const PlacementGpu *target = &scene->snapshot->gpus[gpu];
    const SceneGpu *books = &scene->gpus[gpu];

    if (target->is_unavailable || books->is_whole ||
        !company_admits(books->company, &scene->snapshot->holders[holder]))
        return false;
    if (demand_is_whole(demand) ? books->n_jobs > 0 || target->has_foreign_compute
                                : (int64_t)need_on(scene, holder, gpu) > books->free_bytes)
        return false;
    return demand_obstacle_on(demand, target) == OBSTACLE_NONE &&
           !scene_bars(scene, &scene->snapshot->holders[holder], gpu);
}

void scene_call_again(Scene *scene, double seconds)
{
    scene->again_s = MIN(scene->again_s, seconds);
}

bool scene_has_stayed(Scene *scene, size_t holder, double least_s)
{
    /* So that rounding in the caller's clock cannot bring it back a moment too soon, for ever. */
    static const double SLACK_S = 1e-3;
    double left_s = least_s - scene->snapshot->holders[holder].placed_s;

    if (left_s > SLACK_S)
        scene_call_again(scene, left_s);
    return left_s <= SLACK_S;
}

void scene_move(Scene *scene, Move move)
{
    const Holder *holder = &scene->snapshot->holders[move.holder];
    SceneJob *job = &scene->jobs[move.holder];
    GpuSet from = scene_gpus_of(scene, move.holder);
    double load = profile_load(&holder->profile);

    g_assert(!job->is_moving);
    job->is_moving = true;
    move.job = holder->job;
    g_array_append_val(scene->moves, move);
    for (unsigned i = 0; i < job->n_bookings; i++) {
        const Booking *booking = &job->bookings[i];
        SceneGpu *gpu = &scene->gpus[booking->gpu];

        gpu->is_unsettled = true;
        if (move.way == WAY_RESIZE && move.cap_bytes > booking->bytes)
            gpu->free_bytes -= (int64_t)(move.cap_bytes - booking->bytes);
        if (move.way != WAY_RESIZE && !gpu_set_has(&move.to, booking->gpu))
            gpu->load -= load;
    }
    FOR_EACH_GPU (gpu, gpu_set_without(move.to, from)) {
        arrive(&scene->gpus[gpu], need_on(scene, move.holder, gpu), demand_is_whole(holder->demand),
               load);
        scene->gpus[gpu].is_unsettled = true;
    }
}

GpuSet scene_targets_of(const Scene *scene, const GArray *moves, unsigned user)
{
    GpuSet targets = GPU_SET_NONE;

    for (unsigned i = 0; i < moves->len; i++) {
        const Move *move = &g_array_index(moves, Move, i);

        if (scene->snapshot->holders[move->holder].user == user)
            targets = gpu_set_or(targets, move->to);
    }
    return targets;
}
