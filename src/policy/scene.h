/* One run of moves_decide(): the machine as it stands after the starts and moves decided so far. */
#pragma once

#include "policy/company.h"
#include "policy/moves.h"
#include "policy/rules.h"

typedef struct {
    const size_t *bookings; /* the snapshot's that lie on it */
    unsigned n_bookings;

    /* These count a job that arrives at once, and one that leaves until it has left. */
    int64_t free_bytes;
    unsigned n_jobs;
    bool is_whole;
    Company company;

    double load;       /* of the jobs that stay or arrive; see profile_load() */
    bool is_unsettled; /* a job is on its way in or out, or room is promised */
    bool is_reserved;  /* for a waiting job, which a job that moves in would delay */
} SceneGpu;

typedef struct {
    const Booking *bookings; /* its own, which lie together in the snapshot or in a copy */
    unsigned n_bookings;
    bool is_moving; /* since before, or by a move of this run */
} SceneJob;

typedef struct {
    const Snapshot *snapshot;
    const Tuning *tuning;
    const Decision *decisions;
    Agenda *agenda;
    SceneGpu *gpus;
    GpuSet *of_kind;  /* the GPUs of each type */
    SceneJob *jobs;   /* for each holder */
    size_t n_blocked; /* waiters that lack only room on GPUs */
    GArray *moves;
    double again_s;
} Scene;

Scene *scene_new(const Snapshot *snapshot, const Decision *decisions, Agenda *agenda,
                 GArray *moves);
void scene_free(Scene *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, scene_free)

GpuSet scene_gpus_of(const Scene *scene, size_t holder);

/* Returns whether the rules keep @job off @gpu. */
static inline bool scene_bars(const Scene *scene, const Holder *job, unsigned gpu)
{
    if (!scene->snapshot->rules)
        return false;

    GpuSet barred = rules_barred(scene->snapshot, job);
    return gpu_set_has(&barred, gpu);
}

/* Returns whether @holder, which is not on @gpu, suits it and has room there now. */
bool scene_fits(const Scene *scene, size_t holder, unsigned gpu);

/* Returns whether @holder has had its place for @least_s. If not, it asks for a call by then. */
bool scene_has_stayed(Scene *scene, size_t holder, double least_s);

/* Asks for another call in @seconds at the latest. */
void scene_call_again(Scene *scene, double seconds);

/* Records @move, whose job it fills in, and books what it takes. Its holder is not moving yet. */
void scene_move(Scene *scene, Move move);

/* Returns the GPUs to which @moves take jobs of @user. */
GpuSet scene_targets_of(const Scene *scene, const GArray *moves, unsigned user);
