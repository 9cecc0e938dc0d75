/* What the policy knows of a job beyond its demand. Zeroed, it is unknown and cannot be moved. */
#pragma once

#include <stdbool.h>

typedef enum {
    WAY_SUSPEND, /* into host RAM; it comes back as a waiter, on GPUs of the same type */
    WAY_MIGRATE, /* live, to other GPUs of the same type */
    WAY_RESTART, /* it saves, exits, and comes back as a waiter, on any type */
    WAY_RESIZE,  /* it stays, and its elastic cap changes */
    N_WAYS,
} Way;

#define WAY_BIT(way) (1u << (way))

typedef struct {
    /*
     * The WAY_BIT()s by which the policy may move it, with hazards, trust, host RAM and --no-move
     * taken into account. For a waiter, those that it should have for all its next run.
     */
    unsigned ways;
    double cost_s[N_WAYS]; /* the time that the job loses by each, out and back in together */
    double leave_s;        /* the part of a suspension or restart until its room is free */

    bool knows_load;
    double load;   /* the share of each of its GPUs' time that it wants, waiting included */
    double weight; /* among its user's jobs; 0 stands for 1 */

    double served_s; /* for how long it has run, over all its turns */
    double waited_s; /* likewise, waited */
    /*
     * What remains by its own progress, if it ran alone on its fastest measured type; or 0. It must
     * not change just because the job stops, starts or moves.
     */
    double work_s;
    /* Its speed alone on each of the snapshot's types, in any one unit, 0 if unknown; or NULL. */
    const double *speeds;
} Profile;

static inline bool profile_can(const Profile *profile, Way way)
{
    return profile->ways & WAY_BIT(way);
}

/* Returns whether the job can leave its GPUs and lose no work. */
static inline bool profile_can_yield(const Profile *profile)
{
    return profile->ways & (WAY_BIT(WAY_SUSPEND) | WAY_BIT(WAY_RESTART));
}

/* A job whose load is not known is taken to want all the time. */
static inline double profile_load(const Profile *profile)
{
    return profile->knows_load ? profile->load : 1;
}
