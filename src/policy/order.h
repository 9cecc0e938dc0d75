/* Whose turn it is: merges the users' waiting jobs into one queue. Pure. order.c has the rules. */
#pragma once

#include "policy/placement.h"

/* Why a job has its place. */
typedef enum {
    TURN_FAIR,    /* by its user's usage */
    TURN_OVERDUE, /* it has been its user's next job for a half-life */
    TURN_FIRM,    /* it holds a firm reservation */
} Turn;

/* Orders one user's jobs: by urgency, then priority, then age. For qsort(). */
int order_compare_own(const void *a, const void *b);

/*
 * Writes the snapshot's waiters to @ordered, in the order of their turns. In the snapshot they are
 * grouped by user, and each user's are in their own order. There is a standing for each user.
 * @turns, unless it is NULL, gets the reason for each place in @ordered.
 */
void order_waiters(const Snapshot *snapshot, const Standing *standings, const Agenda *agenda,
                   double half_life_s, Waiter *ordered, Turn *turns);
