/* Where a pod goes: by its namespace's share of each type, and then by the daemon's placement. */
#pragma once

#include "cluster/kubernetes/fleet.h"

typedef struct {
    Fleet *fleet;
    FairRound *round;
    Supply supply;
    int64_t planned_at_ns;
    int64_t took_ns;
    int64_t woken_for_ns; /* the latest plan whose pods have all been woken */
    bool is_contended;    /* the latest plan left some pod without a type */
} Packer;

/* All of these take the fleet locked. */

/* Drops the bookings that were never bound, and plans afresh if that is due and affordable. */
void packer_review(Packer *packer);

/*
 * Returns the one of the nodes @names, or of all if that is NULL, on which @pod should start now,
 * and sets *@placed, which the caller frees; or else returns NULL with the reason.
 */
const Node *packer_choose(const Packer *packer, const Pod *pod, const json_t *names, char **placed,
                          GError **error);
