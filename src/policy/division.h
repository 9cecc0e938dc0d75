/* Divides GPU time by weight: between users first, and then between each user's jobs. */
#pragma once

#include <stddef.h>

/* One job's claim. Weights are positive. */
typedef struct {
    unsigned user;
    double user_weight;
    double weight;
    double want; /* the most that it can use */
    double *share;
} Stake;

/*
 * Writes each stake's share of @capacity. What one cannot use goes to the others, so the shares add
 * up to the capacity or to all that is wanted. It reorders @stakes.
 */
void division_share_out(Stake *stakes, size_t n_stakes, double capacity);
