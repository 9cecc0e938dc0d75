/*
 * The simulated cluster as a scheduler sees it and acts on it. The trace, which holds the truth, is
 * out of reach from here: a scheduler gets what a user declares and what a daemon can measure. What
 * else it is told, it must name in its Scheduler, and every result then says so.
 */
#pragma once

#include "simulate/cluster.h"

/* A job's load, speed and progress are known once it has run for this long on a type. */
#define WORLD_SAMPLE_S 10.0
#define WORLD_NO_TYPE (-1)

typedef struct World World;

typedef enum {
    PHASE_WAITING,
    PHASE_ENTERING, /* it has its GPUs, and is being restored or is loading its checkpoint */
    PHASE_RUNNING,
    PHASE_LEAVING,   /* it is being saved, and then waits */
    PHASE_MIGRATING, /* it is being saved, and then enters its target */
} Phase;

typedef enum {
    STOP_SUSPEND, /* by the driver; it comes back on the same type */
    STOP_RESTART, /* by its own checkpoint; it comes back on any type */
    STOP_FREE,    /* likewise, at no cost */
} Stop;

/* It lasts from its arrival until its end has been told. A scheduler writes only to data. */
typedef struct {
    int64_t id;       /* from 1, in the order of submission */
    const char *name; /* or NULL; equal names are one pointer */
    unsigned user;
    unsigned n_gpus;
    uint32_t types; /* bit t: it may run on type t */
    double submit_s;
    double estimate_s; /* its user's, or 0 */
    double weight;
    uint64_t mem_bytes; /* on each GPU; with neither of these it needs GPUs to itself */
    double mem_fraction;
    bool is_restartable;
    bool is_movable;

    Phase phase;
    bool is_suspended; /* it waits in host RAM, or is on its way there */
    int type;          /* its present or last, or WORLD_NO_TYPE */
    unsigned *gpus;    /* likewise */
    unsigned *target;  /* with PHASE_MIGRATING */
    void *data;
} SimJob;

typedef enum {
    EVENT_ARRIVED,
    EVENT_SAMPLED, /* on its present type */
    EVENT_LEFT,    /* it waits again */
    EVENT_CROSSED, /* it has left the source of its migration, and enters the target */
    EVENT_ENTERED,
    EVENT_ENDED,
} JobEvent;

typedef struct {
    unsigned n_jobs;
    uint64_t free_bytes; /* 0 if a job has it to itself */
    double load;         /* as measured; a job that is not sampled yet counts as 1 */
} GpuView;

static inline bool sim_job_allows(const SimJob *job, unsigned type)
{
    return job->types >> type & 1;
}

double world_now_s(const World *world);
const Cluster *world_cluster(const World *world);
unsigned world_n_users(const World *world);
const GpuView *world_gpu(const World *world, unsigned gpu);

/* Returns how many GPUs of @type have no job. */
unsigned world_n_idle(const World *world, unsigned type);

/* Writes @count idle GPUs of @type, which has that many, on as few nodes as can be. */
void world_pick_idle(const World *world, unsigned type, unsigned count, unsigned *gpus);

/* Returns the memory that @job takes on a GPU of @type that it shares, or 0 if it cannot share. */
uint64_t world_shared_bytes(const World *world, const SimJob *job, unsigned type);

/* What a daemon can measure of a job. */
typedef struct {
    double held_s;     /* with GPUs, over all its turns */
    double busy_s;     /* on each of them */
    double load;       /* its utilisation alone; this and the rest are 0 until it is sampled */
    double speed;      /* alone on its present or last type, in a unit shared by its like */
    double fraction;   /* of its work that is done, if it reports that */
    double pace;       /* the fraction that it gains in a second now, likewise */
    double pace_alone; /* the same if it had those GPUs to itself */
} Readings;

Readings world_read(const World *world, const SimJob *job);

/* Returns the time that @job takes to leave GPUs of @type by @stop. Coming back takes as long. */
double world_leave_s(const World *world, const SimJob *job, unsigned type, Stop stop);

/* These abort unless the scheduler has declared that it is told speeds, or lengths. */
double world_told_speed(const World *world, const SimJob *job, unsigned type);
double world_told_length_s(const World *world, const SimJob *job);

/* Actions take effect at once. One that overbooks a GPU, or that the job does not allow, aborts. */

/* Starts a waiting job on @gpus, all of one type. @predicted_s is its run time, or 0. */
void world_start(World *world, SimJob *job, const unsigned *gpus, bool shares, double predicted_s);

/* These take running jobs. A migration's target needs room once the job has been saved. */
void world_stop(World *world, SimJob *job, Stop stop);
void world_migrate(World *world, SimJob *job, const unsigned *target);

/* Makes two migrations, begun just now, cross at one moment, so each can take the other's room. */
void world_pair_migrations(World *world, SimJob *a, SimJob *b);
