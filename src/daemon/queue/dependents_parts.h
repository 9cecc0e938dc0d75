/* What dependents.c, which follows dependencies up, shares with the checks of new ones. */
#pragma once

#include "daemon/queue/dependents.h"

struct Dependents {
    Queue *queue;
    Store *store;
    GHashTable *targets; /* from a pointer to its id to the Target */
    GHashTable *charges; /* from a uid to the sum of its dependencies' charges */
    GArray *changes;
};

/* Returns the job from memory, or else its outline, which *@stored is set to and then owns. */
const Job *dependents_find(const Dependents *dependents, int64_t id, Job **stored, GError **error);

/* Returns the nearest job before @from that has the user and name of @job and has not ended. */
const Job *dependents_find_namesake(const Job *job, const Job *from);

/* Gives the conditions their indices, and returns what @dependency counts as for @job. */
unsigned dependents_weigh(const Dependents *dependents, const Job *job, Dependency *dependency);

unsigned dependents_charge_of(const Dependents *dependents, uid_t uid);
