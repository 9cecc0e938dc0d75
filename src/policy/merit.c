#include "policy/merit.h"

#include <glib.h>
#include <math.h>

#define LEAST_LENGTH_S 1.0

double merit_length_s(const Tuning *tuning, const Profile *profile, double predicted_s)
{
    if (profile->work_s > 0)
        return profile->work_s;
    /* Without progress to go by, a job that has run for long is likely to run for as long again. */
    if (isfinite(predicted_s))
        return MAX(predicted_s, profile->served_s);
    return profile->served_s + tuning->guess_s;
}

double merit_size(const Tuning *tuning, const Demand *demand, const Profile *profile,
                  double predicted_s)
{
    double length_s = merit_length_s(tuning, profile, predicted_s);

    return MAX(demand->n_gpus, 1) * MAX(length_s, LEAST_LENGTH_S) /
           (1 + profile->waited_s / tuning->ageing_s);
}

double merit_of(const Tuning *tuning, const Demand *demand, double size)
{
    return demand->n_gpus * pow(size, -tuning->haste);
}

static unsigned fastest_of(const double *speeds, unsigned n_kinds)
{
    unsigned best = 0;

    for (unsigned kind = 1; kind < n_kinds; kind++)
        best = speeds[kind] > speeds[best] ? kind : best;
    return best;
}

/* @best is the job's fastest measured type, if it has any. */
static double speed_on(const Snapshot *snapshot, const double *own, unsigned best, unsigned kind)
{
    const double *typical = snapshot->typical_speeds;

    if (!merit_chooses_types(snapshot))
        return 1;
    if (own && own[kind] > 0)
        return own[kind] / own[best];
    if (!typical || typical[kind] <= 0)
        return 1;
    if (!own || own[best] <= 0 || typical[best] <= 0)
        best = fastest_of(typical, snapshot->n_kinds);
    return typical[kind] / typical[best];
}

double merit_speed(const Snapshot *snapshot, const Profile *profile, unsigned kind)
{
    const double *own = profile->speeds;

    return speed_on(snapshot, own, own ? fastest_of(own, snapshot->n_kinds) : 0, kind);
}

void merit_speeds(const Snapshot *snapshot, const Profile *profile, double *speeds)
{
    unsigned best = profile->speeds ? fastest_of(profile->speeds, snapshot->n_kinds) : 0;

    for (unsigned kind = 0; kind < snapshot->n_kinds; kind++)
        speeds[kind] = speed_on(snapshot, profile->speeds, best, kind);
}

double merit_gpus(const Demand *demand, const Profile *profile, const PlacementGpu *gpu)
{
    double memory = (double)demand_need_bytes(demand, gpu) / (double)MAX(gpu->usable_bytes, 1);
    double part = MAX(memory, profile_load(profile));

    /* No second job like it fits beside it. */
    return demand->n_gpus * (part > 0.5 ? 1 : part);
}

Way merit_way_out(const Snapshot *snapshot, const Profile *profile)
{
    if (!profile_can(profile, WAY_SUSPEND))
        return WAY_RESTART;
    if (!profile_can(profile, WAY_RESTART))
        return WAY_SUSPEND;
    /* A suspended job is tied to its type, and may wait while the others idle. */
    if (snapshot->n_kinds > 1 || profile->cost_s[WAY_RESTART] < profile->cost_s[WAY_SUSPEND])
        return WAY_RESTART;
    return WAY_SUSPEND;
}

double merit_turn_s(const Tuning *tuning, const Profile *profile, Way way)
{
    return MAX(tuning->turn_s, tuning->cost_factor * profile->cost_s[way]);
}

bool merit_minds_load(const Snapshot *snapshot, const Waiter *waiter)
{
    const Profile *profile = &waiter->profile;

    if (!tuning_uses(snapshot->tuning, METHOD_PREEMPT) && !merit_follows_shares(snapshot))
        return false;
    return profile->served_s > 0 && profile->knows_load && profile_can_yield(profile) &&
           !demand_is_whole(waiter->demand) && !waiter->is_called && waiter->urgency == 0 &&
           !merit_is_overdue(snapshot->tuning, waiter);
}
