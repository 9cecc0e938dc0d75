/* The scheduler's state, and the picture of one moment that it hands to the policy. */
#pragma once

#include "daemon/schedule/schedule.h"
#include "policy/line.h"
#include "policy/order.h"
#include "policy/rules.h"

/* A user who has pending jobs. */
typedef struct {
    Line *line;
    int64_t next_job;
    int64_t next_since_ns;
} Applicant;

struct Scheduler {
    Daemon *daemon;
    GHashTable *applicants; /* from a uid */
    Agenda agenda;
    GArray *bystanders; /* int64_t: new jobs that the next turn may start without a plan */

    /* The latest turn that planned. */
    bool is_stale;
    int64_t planned_at_ns;
    int64_t metered_at_ns;
    PlacementGpu gpus[PLACEMENT_MAX_GPUS]; /* their names are not kept valid */
    GHashTable *seen;                      /* the set of ids of the waiters that it looked at */

    /* The latest forecast. */
    GHashTable *starts_at; /* from an id to a double */
    int64_t forecast_at_ns;
    int64_t forecast_took_ns;
};

/* It points into the jobs and the inventory, so it must not outlive the present event. */
typedef struct {
    const Daemon *daemon;
    Snapshot snapshot; /* with the waiters in the order of their turns */
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    GArray *uids; /* these three go by the snapshot's user */
    GArray *quotas;
    GArray *standings;
    GArray *holders;
    GArray *bookings;
    GArray *by_user; /* the waiters, before they are ordered */
    Waiter *ordered;
    Turn *turns;
    double *owed;
    double made_at; /* one time for all waiters, or jobs that came together would change places */
    Rules *rules;
} Plan;

/* The caller frees the result. */
Plan *plan_new(const Daemon *daemon, unsigned depth);

/* The same as if the running job @left_out, which may be NULL, had ended. */
Plan *plan_new_without(const Daemon *daemon, unsigned depth, const Job *left_out);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Returns a pending job as the policy sees it, but with its time limit as its run time. */
Waiter plan_waiter_of(const Daemon *daemon, const Job *job);

/* Returns the same with its user and its predicted run time. */
Waiter plan_describe(Plan *plan, const Job *job);

/* Puts @waiter in the plan, in place of any of the same job, and returns its position. */
size_t plan_put(Plan *plan, const Waiter *waiter);

/* Returns the line that the job is in, or NULL if it is not in queue_pending(). */
const Line *plan_line_of(const Daemon *daemon, const Job *job);

/* Returns why placement does not start a job that it is offered, or NULL if it has not said. */
const Decision *plan_decision_of(const Daemon *daemon, const Job *job);

/* Jobs' ids as keys of a hash table. */
#define ID_KEY(id) GSIZE_TO_POINTER(id)
