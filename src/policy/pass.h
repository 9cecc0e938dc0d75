/* One run of placement: the state that placement.c, choice.c and reservation.c share. */
#pragma once

#include <glib.h>

#include "policy/placement.h"

/* What jobs hold is numbered: each GPU's memory, then these. */
#define RESOURCE_CPUS PLACEMENT_MAX_GPUS
#define RESOURCE_HOST_MEM (PLACEMENT_MAX_GPUS + 1)
#define N_RESOURCES (PLACEMENT_MAX_GPUS + 2)

/* So much of one resource, in the hands of one job. */
typedef struct {
    unsigned resource;
    int64_t amount;
    double remaining_s;
    uint64_t serial;
} Hold;

/* One GPU's books, as they stand after the decisions made so far. */
typedef struct {
    GpuSet same_type;
    int64_t free_bytes;
    int64_t spare_bytes; /* what its reservation, if it has one, can do without */
    size_t wanted_until; /* waiters before this one have one behind them that needs it whole */
    unsigned n_jobs;
    bool is_whole;
} Books;

/* A reservation, with the terms on which later jobs may use its room. */
typedef struct {
    Reservation reservation;
    size_t position;  /* of its job among the waiters */
    double horizon_s; /* a job that ends by then may use all of it */
    int64_t spare_cpus;
    int64_t spare_host_bytes;
} Claim;

/* What a user has, likewise after the decisions so far. */
typedef struct {
    GpuSet gpus;
    unsigned n_running;
    size_t open_until; /* later waiters leave the quota of GPUs to the one before this */
} Holdings;

typedef struct {
    const Snapshot *snapshot;
    const Agenda *previous;
    uint64_t n_starts;
    Books books[PLACEMENT_MAX_GPUS];
    int64_t free_cpus;
    int64_t free_host_bytes;
    Holdings *users;
    GArray *holds;
    bool holds_are_sorted; /* by falling time that remains */
    Claim claims[PLACEMENT_MAX_GPUS + 1];
    unsigned n_claims;
    GpuSet claimed;
} Pass;

/* How much a job likes a GPU. Ranks are compared in turn, and lower is better. */
typedef enum {
    RANK_FIRST,
    RANK_SECOND,
    RANK_LINKS, /* filled in by choice_best() */
    RANK_LAST,
    N_RANKS,
} Rank;

typedef struct {
    int64_t ranks[N_RANKS];
} Score;

/* A job takes @count GPUs of one type, of which at most @n_new lie outside @own. */
typedef struct {
    unsigned count;
    GpuSet own;
    unsigned n_new;
} Gang;

static inline GpuSet only(unsigned gpu)
{
    return (GpuSet)1 << gpu;
}

static inline unsigned first_of(GpuSet set)
{
    return (unsigned)__builtin_ctzll(set);
}

static inline unsigned size_of(GpuSet set)
{
    return (unsigned)__builtin_popcountll(set);
}

static inline Gang any_gang(unsigned count)
{
    return (Gang){.count = count, .n_new = count};
}

/* Returns those of @set that belong to a type of which @set has enough for @gang. */
GpuSet choice_in_numbers(const Pass *pass, GpuSet set, Gang gang);

/* Returns the best GPUs for @gang among @set, or none. */
GpuSet choice_best(const Pass *pass, GpuSet set, Gang gang, const Score *scores);

/* Keeps room among @attainable for the waiter at @position, if earlier ones have left it any. */
void reservation_make(Pass *pass, size_t position, GpuSet attainable);
