/*
 * Follows up dependencies. Conditions are indexed by what they wait for, so a change costs only as
 * much as there are conditions that it closes. A task has no dependency of its own, and goes by its
 * head's.
 */
#pragma once

#include "daemon/daemon.h"
#include "job/dependency.h"

/* The conditions of one user's jobs. One between the tasks of two arrays counts for each task. */
#define DEPENDENTS_MAX_PER_USER 250000

typedef struct Dependents Dependents;

Dependents *dependents_new(Queue *queue, Store *store);
void dependents_free(Dependents *dependents);

/* A job with a dependency is added once it is in the queue, and removed before either goes. */
void dependents_add(Dependents *dependents, Job *job);
void dependents_remove(Dependents *dependents, const Job *job);

/* Notes that @job has changed its state or name. */
void dependents_note(Dependents *dependents, const Job *job);

/* Frees or cancels the jobs that the noted changes concern, and so on down the chains. */
void dependents_settle(Dependents *dependents);

/* Whether the dependency of @job is met. If it can never be, the next settling cancels the job. */
bool dependents_are_met(Dependents *dependents, const Job *job);

/* Returns what @job waits for, in plain words. The caller frees it. */
char *dependents_explain(const Dependents *dependents, const Job *job);

/* Whether a job in the queue depends on the one with @id. */
bool dependents_need(const Dependents *dependents, int64_t id);

/* Checks that the jobs that @dependency names exist, and turns "123_4" into that task's id. */
bool dependents_resolve(const Dependents *dependents, Dependency *dependency, GError **error);

/* Fails if giving @dependency to @job, in place of any it has, takes its user over the limit. */
bool dependents_check_room(const Dependents *dependents, const Job *job, Dependency *dependency,
                           GError **error);

/* Fails if the dependency of @job can never be met. */
bool dependents_check_hope(const Dependents *dependents, const Job *job, GError **error);

/* Fails, naming the jobs, if by its present name and dependency @job waits for itself. */
bool dependents_check_cycle(const Dependents *dependents, const Job *job, GError **error);
