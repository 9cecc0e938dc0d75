/* A running job's keeper and page, from its start or adoption to its end. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/keeper/protocol.h"

/* Starts a job that is committed as running. If it cannot, the job fails or is queued again. */
void runner_start(Daemon *daemon, Job *job);

/* Takes up the jobs that an earlier daemon left running, and clears away what others left. */
bool runner_adopt_all(Daemon *daemon, GError **error);

/* Lets go of all running jobs, which run on. */
void runner_release_all(Daemon *daemon);

/* Ends a guest that has a run. Its processes are not touched. */
void runner_end_guest(Job *job);

/* Cancels or interrupts a job that has a run. After a cancel, no daemon starts it again. */
void runner_stop(Job *job, KeeperVerb verb);

/* Puts a running job's weight and time limit, and its user's weight, into force as they now are. */
void runner_apply_request(const Job *job);

/* Sends the command if the job has a keeper. */
void runner_tell(const Job *job, KeeperCommand command);

/*
 * Makes the driver calls of a job that has a run wait, or with PAGE_RUN lets them go on. While they
 * wait it gets no GPU time, its time limit stands still, and its image is no part of its --mem.
 */
void runner_hold(const Job *job, PageHold hold);

/* Writes the grants of a job that is held into its page. */
void runner_retarget(const Job *job);

/* Lets a job that was on standby use its grants. */
void runner_occupy(const Job *job);

/* Takes the GPUs out of the job's page, unless a CUDA process has come. The caller drops the
 * grants. */
bool runner_vacate(Job *job);

/* Brings the job's usage and warnings up to date from its page, if it has one. */
void runner_read_usage(Job *job);

/* These return NULL and 0 where the job has none. */
const JobPage *runner_page(const Job *job);
pid_t runner_keeper_pid(const Job *job);
