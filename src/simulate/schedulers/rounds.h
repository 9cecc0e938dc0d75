/*
 * What the policies that work in rounds have in common. Each round they give every job a type or
 * none. A job that keeps its type keeps its GPUs; any other saves, and starts again if it has one.
 */
#pragma once

#include "simulate/scheduler.h"

/* A policy's own record of a job begins with this, and is the job's data. */
typedef struct {
    SimJob *job;
    int type; /* for this round, or WORLD_NO_TYPE */
    GList link;
} Entrant;

typedef struct {
    World *world;
    Stop stop;
    GQueue entrants;      /* by arrival */
    GPtrArray *to_start;  /* those that wait for their GPUs of this round, the largest first */
    unsigned n_scheduled; /* that have a type */
} Rounds;

void rounds_init(Rounds *rounds, World *world, Stop stop);

/* Frees the entrants that are left, as rounds_leave() does. */
void rounds_clear(Rounds *rounds);

/* Returns a zeroed record of @size bytes. */
void *rounds_enter(Rounds *rounds, SimJob *job, size_t size);
void rounds_leave(Rounds *rounds, Entrant *entrant);

/* Returns whether the job has GPUs that it cannot give up now. */
bool rounds_is_pinned(const Entrant *entrant);

/* Begins a round with the entrants' types, which overbook none and leave pinned jobs in place. */
void rounds_begin(Rounds *rounds);

/* Starts the jobs whose GPUs have come free. Call it on every turn. */
void rounds_proceed(Rounds *rounds);
