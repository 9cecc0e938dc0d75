/*
 * The fairslice policy in a simulation. It decides nothing itself: like the daemon, it keeps the
 * users' lines and usage, describes the moment to src/policy, and carries out what comes back.
 * This folder is compiled, with the policy, once for each width of GpuSet.
 */
#pragma once

#include "allocate/shares.h"
#include "policy/line.h"
#include "policy/moves.h"
#include "policy/prediction.h"
#include "policy/usage.h"
#include "simulate/scheduler.h"
#include "simulate/schedulers/samples.h"

/* What the daemon would keep of a job. It is the job's data. */
typedef struct {
    Demand demand; /* first, so that a waiter's or holder's leads back here */
    SimJob *job;
    Profile profile; /* the parts that change only with an event */
    double *speeds;  /* shared with its like */
    double pace_per_speed;
    RecentRuns runs; /* its user's, when it started */
    GpuSet *only_on; /* while it is suspended */
    uint64_t serial;
    double since_s; /* it was placed, or began to wait */
    double reserved_gpus;
    double charged_s;
    unsigned slot; /* among the running */
    GList link;
} Resident;

typedef struct {
    Line *line;
    int64_t next_job;
    double next_since_s;
    Usage usage;
    double unposted_s; /* charged since the last turn */
    double posted_at_s;
    RecentRuns runs;
    unsigned n_jobs; /* that wait or run */
    unsigned number; /* among the active, and so in the snapshot */
    double owed[CLUSTER_MAX_TYPES];
} Member;

typedef struct {
    World *world;
    const Cluster *cluster;
    unsigned without;
    Tuning tuning;
    double half_life_s;

    PlacementGpu *gpus;
    GHashTable *type_lists; /* from a set of types to the text of a demand */
    Samples *samples;
    Member *members;    /* by user */
    GPtrArray *active;  /* the members who have jobs */
    GQueue residents;   /* by arrival */
    GPtrArray *running; /* those that have GPUs */
    unsigned n_movable; /* of them */
    Agenda agenda;
    Balance *balance;

    bool may_start;     /* since the last turn, a job has begun to wait or has left room */
    bool has_arrival;   /* likewise */
    bool has_news;      /* anything has happened since the last review of the running jobs */
    double reviewed_s;  /* when that was */
    double review_at_s; /* when the policy asked for the next */

    AllocateWarm *warm;
    bool has_shares;
    bool shares_are_stale;
    double next_round_s;

    /* The latest snapshot, and the room for it. */
    Snapshot snapshot;
    size_t n_bookings;
    bool is_outdated; /* in more than its holders' times */
    GArray *quotas, *standings, *owed, *holders, *bookings, *by_user, *ordered, *decisions, *moves;
} Real;

static inline Resident *resident_of(const Demand *demand)
{
    return (Resident *)demand;
}

static inline Member *member_of(const Real *real, const Resident *resident)
{
    return &real->members[resident->job->user];
}

/* residents.c */
void residents_on_event(Real *real, SimJob *job, JobEvent event);
void resident_start(Real *real, Resident *resident, const Decision *decision, double run_s);
void resident_free(Real *real, Resident *resident);
void resident_charge(Real *real, Resident *resident, const Readings *readings);

/* The driver moves a job within one machine, and the policy takes a type's GPUs to be in one. */
bool type_has_one_node(const Cluster *cluster, unsigned type);

/* Adds what has been charged since the last time to the usage. */
void member_post(const Real *real, Member *member);

/* describe.c */
void describe_gpus(Real *real);

/* With @is_hasty, the holders' times are left as they were. The snapshot must not be outdated. */
void describe_moment(Real *real, bool is_hasty);

/* These keep the snapshot from becoming outdated, as a job starts, is sampled and leaves. */
void describe_start(Real *real, Resident *resident);
void describe_holder(Real *real, Resident *resident);
void describe_leaving(Real *real, const Resident *resident);

Profile describe_profile(const Real *real, const Resident *resident, const Readings *readings);

/* owed.c: begins a round of shares if one is due. */
bool owed_update(Real *real, GError **error);

/* Returns when the next is, or INFINITY. */
double owed_due_s(const Real *real);
