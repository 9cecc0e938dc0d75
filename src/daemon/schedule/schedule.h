/* Between the daemon's jobs and GPUs and the policy. docs/scheduling.md describes the outcome. */
#pragma once

#include "daemon/daemon.h"

/* Follows the queue's pending jobs. Free it after the queue. */
Scheduler *schedule_new(Daemon *daemon);
void schedule_free(Scheduler *scheduler);

/* Takes up those from the store. Call it once every part exists, and before any job changes. */
void schedule_take_up(Daemon *daemon);

/* Describes the GPUs of the monitor's inventory to the policy, and returns their number. */
unsigned schedule_describe_gpus(const Daemon *daemon, PlacementGpu gpus[PLACEMENT_MAX_GPUS]);

/* Fails if the user's quota, or the host's CPUs or RAM, would never let such a job start. */
bool schedule_check_request(const Daemon *daemon, uid_t uid, const Request *request,
                            GError **error);

/* Gives GPUs to the pending jobs that can start, and notes why the others wait. */
void schedule_pending(Daemon *daemon);

/* Has the next turn plan anew, because what a running job books has changed. */
void schedule_note_change(Daemon *daemon);

/* Drops the room that is kept for waiting jobs, since the GPUs have other indices now. */
void schedule_forget_agenda(Daemon *daemon);

/* Returns grants of the @chosen GPUs, for a fresh start of the job. The caller frees them. */
Grant *schedule_make_grants(const Daemon *daemon, const Job *job, GpuSet chosen);

/* Starts a pending job on @grants, which it takes. The caller answers for the room. */
void schedule_start_on(Daemon *daemon, Job *job, Grant *grants);

/* Returns the weights by which the job shares GPU time. */
ArbiterShare schedule_share_of(const Daemon *daemon, const Job *job);

/* Returns in plain words why a job of queue_pending() waits. The caller frees it. */
char *schedule_explain(const Daemon *daemon, const Job *job);

/* The same for any decision about the job. */
char *schedule_explain_decision(const Daemon *daemon, const Job *job, const Decision *decision);

/* Returns the seconds until a pending job should start, or a negative number if that is unknown. */
double schedule_predicted_start_s(const Daemon *daemon, const Job *job);

/* Lists the pending jobs that have a predicted start, the soonest first. The caller frees it. */
GPtrArray *schedule_list_by_start(const Daemon *daemon);
