/*
 * Which waiting jobs start now, and on which GPUs. Pure: a snapshot in, decisions out.
 * placement.c explains the rules.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLACEMENT_MAX_GPUS 64
/* What a CUDA context takes. A cap includes the job's contexts, so none may be smaller. */
#define PLACEMENT_CONTEXT_BYTES (UINT64_C(300) << 20)

/* A set of GPUs: bit i stands for the snapshot's GPU i. */
typedef uint64_t GpuSet;

typedef struct {
    const char *type;  /* "a100", or "a100-80gb" where the machine has two sizes */
    const char *model; /* the type without a size */
    uint64_t total_bytes;
    uint64_t usable_bytes; /* without the driver's reserve */
    bool is_unavailable;   /* it takes no new job */
    bool is_unshareable;   /* its compute mode allows one process */

    /* Processes that belong to no job. */
    uint64_t foreign_bytes;
    bool has_foreign_compute;
    bool foreign_is_lasting; /* they are not just passing, so it is no use to wait for them */
} PlacementGpu;

/* What a job asks for. With neither mem_bytes nor mem_fraction it asks for whole GPUs. */
typedef struct {
    unsigned n_gpus;
    char *types; /* acceptable types or models, separated by commas; NULL for any */
    uint64_t min_total_bytes;
    uint64_t mem_bytes;
    double mem_fraction; /* of the usable memory */
} Demand;

/* A running job's presence on one GPU. */
typedef struct {
    int64_t order; /* its place in the queue's order; lower came first */
    unsigned gpu;
    uint64_t bytes; /* its cap, or what it holds if that is more */
    bool is_whole;
} Booking;

typedef struct {
    int64_t order;
    const Demand *demand;
} Waiter;

typedef struct {
    const PlacementGpu *gpus;
    unsigned n_gpus;
    const Booking *bookings;
    size_t n_bookings;
    const Waiter *waiters; /* by rising order */
    size_t n_waiters;
} Snapshot;

typedef enum {
    VERDICT_START,
    VERDICT_NO_ROOM,     /* running jobs are in the way */
    VERDICT_BEHIND,      /* there is room, but it is kept for an earlier job */
    VERDICT_FOREIGN,     /* processes that are not ours are in the way */
    VERDICT_UNAVAILABLE, /* too few of the GPUs that suit it are working */
} Verdict;

typedef struct {
    Verdict verdict;
    GpuSet gpus;   /* where it starts; or, for VERDICT_FOREIGN, where those processes are */
    int64_t ahead; /* for VERDICT_BEHIND, the order of the earlier job */
} Decision;

/* Why a demand could not be met even on an empty machine. */
typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_TYPE,          /* no GPU is of a listed type */
    OBSTACLE_CARD_SIZE,     /* none of those has min_total_bytes */
    OBSTACLE_UNSHAREABLE,   /* none of those can be shared */
    OBSTACLE_CAP_TOO_SMALL, /* the cap has no room for a context */
    OBSTACLE_CAP_TOO_LARGE,
    OBSTACLE_COUNT, /* no one type has enough such GPUs */
} Obstacle;

static inline bool demand_is_whole(const Demand *demand)
{
    return demand->mem_bytes == 0 && demand->mem_fraction == 0;
}

bool demand_equal(const Demand *a, const Demand *b);

/* Returns the job's cap on @gpu, or 0 if it asks for whole GPUs. */
uint64_t demand_cap_bytes(const Demand *demand, const PlacementGpu *gpu);

/* Returns why @gpu can never be one of the job's GPUs. */
Obstacle demand_obstacle_on(const Demand *demand, const PlacementGpu *gpu);

/* Returns why the job can never start on this machine. */
Obstacle demand_obstacle(const Demand *demand, const PlacementGpu *gpus, unsigned n_gpus);

/* Writes one decision for each of the snapshot's waiters. */
void placement_decide(const Snapshot *snapshot, Decision *decisions);
