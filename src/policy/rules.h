/*
 * An administrator's rules on which jobs may be on which GPUs. They go by time limits, never by
 * predictions, since they are promises to people.
 *
 * Windows. GPUs are booked for one user, or the machine for maintenance. Another job may be there
 * beforehand only if its limit ends it in time, or if it can be taken off again.
 *
 * Shares. A job is lasting if it is not short and cannot be taken off. A user's lasting jobs lie on
 * no more GPUs than the user's share.
 *
 * Kept GPUs take only short and interactive jobs, and of each user one of either at a time.
 *
 * Within a user's own window the last two do not apply.
 */
#pragma once

#include "policy/placement.h"

/* The owner of a window who has no job in the snapshot, or of maintenance. */
#define WINDOW_NO_USER UINT32_MAX

typedef struct {
    unsigned id;
    unsigned user;
    GpuSet gpus;
    bool is_maintenance; /* it bars jobs without GPUs too, and a suspended job would not outlast it
                          */
    double starts_s;     /* on the snapshot's clock */
    double ends_s;
} Window;

struct Rules {
    const Window *windows; /* the earliest first */
    unsigned n_windows;
    const unsigned *shares; /* for each user, or QUOTA_NONE */
    GpuSet kept;
    double restart_grace_s;
};

/* What one user's jobs have of that which the rules ration. */
typedef struct {
    GpuSet tied;      /* by lasting jobs */
    bool has_kept[2]; /* with a short job, and with an interactive one */
} Rations;

typedef struct {
    GpuSet by[N_BARS];
    GpuSet all;
    GpuSet own;     /* in a window of the job's user's that is open now */
    bool is_closed; /* maintenance bars the whole machine */
} Bars;

/* Counts @job, which is on @gpu, in its user's @rations. */
void rations_add(Rations *rations, const Rules *rules, const Holder *job, unsigned gpu);

/* Returns where @job may not go. The snapshot has rules. */
Bars rules_bars(const Snapshot *snapshot, const Holder *job, const Rations *rations);

/* The same by the rations of its user's other jobs in the snapshot, which may have no rules. */
GpuSet rules_barred(const Snapshot *snapshot, const Holder *job);

/*
 * Notes in @decision the first rule that keeps @job off one of @gpus, or off the machine. Of the
 * windows, that is the one that takes most of them.
 */
void rules_blame(const Snapshot *snapshot, const Holder *job, const Bars *bars, GpuSet gpus,
                 Decision *decision);

/* Returns the way in which the running @job must now leave @gpus for a window, or N_WAYS. */
Way rules_way_out(const Snapshot *snapshot, const Holder *job, GpuSet gpus);

/* Returns the seconds until a window next opens or closes, or INFINITY. */
double rules_next_change_s(const Snapshot *snapshot);
