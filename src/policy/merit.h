/*
 * How jobs are compared. A job's size is its GPUs times its length, shrunk by its wait:
 *
 *     size = GPUs * length / (1 + waited / ageing)
 *     merit = GPUs / size ^ haste
 *
 * Merit is what a second of its progress at full speed is worth. On one type of GPU, serving the
 * most merit is shortest remaining first. On mixed types it also gives each to those who gain most.
 */
#pragma once

#include "policy/placement.h"

/* Returns the seconds of work that are taken to remain. @predicted_s may be INFINITY. */
double merit_length_s(const Tuning *tuning, const Profile *profile, double predicted_s);

double merit_size(const Tuning *tuning, const Demand *demand, const Profile *profile,
                  double predicted_s);
double merit_of(const Tuning *tuning, const Demand *demand, double size);

/* Returns the job's speed on @kind as a part of its best, by what is typical where unknown. */
double merit_speed(const Snapshot *snapshot, const Profile *profile, unsigned kind);

/* Writes that for every type. */
void merit_speeds(const Snapshot *snapshot, const Profile *profile, double *speeds);

/* Returns the GPUs that the job counts as against a share, with @gpu for an example of its type. */
double merit_gpus(const Demand *demand, const Profile *profile, const PlacementGpu *gpu);

/* Returns how a job that can yield does so. */
Way merit_way_out(const Snapshot *snapshot, const Profile *profile);

/* Returns the least time for which a job should have a place that it leaves by @way. */
double merit_turn_s(const Tuning *tuning, const Profile *profile, Way way);

/* Returns whether @waiter would rather wait on than overload a GPU. */
bool merit_minds_load(const Snapshot *snapshot, const Waiter *waiter);

static inline bool merit_knows_speed(const Profile *profile, unsigned kind)
{
    return profile->speeds && profile->speeds[kind] > 0;
}

static inline bool merit_needs_sample(const Tuning *tuning, const Profile *profile)
{
    return profile_can_yield(profile) && profile->work_s == 0 &&
           profile->served_s < tuning->sample_s / 2;
}

static inline bool merit_is_overdue(const Tuning *tuning, const Waiter *waiter)
{
    return waiter->waiting_s >= tuning->patience_s;
}

static inline bool merit_chooses_types(const Snapshot *snapshot)
{
    return snapshot->n_kinds > 1 && tuning_uses(snapshot->tuning, METHOD_TYPES);
}

static inline bool merit_follows_shares(const Snapshot *snapshot)
{
    return snapshot->owed && snapshot->n_users > 1 && tuning_uses(snapshot->tuning, METHOD_SHARES);
}
