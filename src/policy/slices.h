/*
 * Who may launch kernels now: gCFS, the kernel's fair scheduler carried over to GPUs.
 *
 * A virtual runtime grows by the GPU time received, divided by a weight. Each job has one, and each
 * user has one on each GPU. While a GPU has time to spare nobody is gated, because leases would
 * waste the gaps. Under contention the user of least virtual runtime goes next, with their waiting
 * job of least virtual runtime. That job gets a lease on all its GPUs at once, for
 *
 *     slice = max(min_slice, period * the user's share of those GPUs * the job's share of that).
 *
 * A kernel cannot be stopped, so the slice stretches until the work in flight has drained, and the
 * job is charged for all of it. A drain that takes too long is not waited for: the jobs overlap,
 * and each of k busy jobs is charged 1/k, which is how the driver divides a GPU.
 *
 * The driver's round robin also locks light jobs of one rhythm into a convoy, in which every burst
 * of one overlaps a burst of the other. A moment of leases, first come first served, parts them.
 *
 * Pure: the caller observes the jobs and passes the time in.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "policy/gate.h"

/* Sets of GPUs are bit masks. */
#define SLICES_MAX_GPUS 64

/* What a job is doing at one moment. */
typedef struct {
    uint64_t busy_gpus; /* where it has work in flight */
    bool active;        /* it is busy, or launched a moment ago */
    bool waiting;       /* a launch is held at its gate */
} SliceObservation;

typedef enum {
    SLICE_OUT,      /* holds no GPU */
    SLICE_HOLDING,  /* may launch */
    SLICE_DRAINING, /* may not launch, and keeps its GPUs until its work ends */
} SlicePhase;

/* One user. It starts as all zeros but for the weight. */
typedef struct {
    double weight;
    double vruntime_ns[SLICES_MAX_GPUS]; /* counted from the least among those who want the GPU */
    uint64_t counted_gpus;               /* scratch, so that a user with many jobs counts once */
} SliceUser;

/* A job's place in the order. The user's part decides, and then the job's. */
typedef struct {
    double user_ns; /* its user's greatest virtual runtime on its GPUs */
    double job_ns;  /* its own, counted from the least among its user's jobs that want those */
} SliceRank;

/* One job. Make it with slice_job(), and set `seen` before each step. */
typedef struct {
    SliceUser *user;
    double weight;
    uint64_t gpus;
    SliceObservation seen;

    /* The decision. */
    Gate gate;

    /* The policy's memory. */
    SliceObservation last; /* what held from the previous step to this one */
    SlicePhase phase;
    SliceRank rank;
    double demand;     /* the share of a GPU that it uses when it is not held back */
    double crowding;   /* the share of its recent busy time in which another job was busy too */
    double short_gaps; /* the share of its recent gaps that were worth waiting through */
    int64_t until_ns;  /* when its slice, or the wait for its drain, ends */
    int64_t wanted_ns; /* when it last was active or waiting */
    bool woke;         /* it has been idle of its own accord since its last lease began */
    bool overdue;      /* it missed a drain deadline, and has been busy ever since */
} SliceJob;

/* The policy's memory of the machine. It starts as all zeros. */
typedef struct {
    int64_t stepped_ns;
    uint64_t contended_gpus;
    uint64_t leased_gpus; /* those, and the GPUs with a convoy */
} Slices;

SliceJob slice_job(SliceUser *user, double weight, uint64_t gpus);

/*
 * Charges the time since the last step and sets every job's gate. It may reorder @jobs. Returns
 * when to step again, unless a job starts to wait or falls idle before that.
 */
int64_t slices_step(Slices *slices, SliceJob **jobs, size_t n_jobs, int64_t now_ns);
