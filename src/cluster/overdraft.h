/*
 * Jobs that can never leave their GPUs may hold more of a type than their tenant is owed. The
 * tenant then pays with its claims on other types, and those who go short get the claims in
 * exchange. Pure.
 */
#pragma once

#include "allocate/shares.h"

/*
 * Changes @deviation, and which types jobs are owed in @shares, for one call of shares_round().
 * @worth, at [user * n_types + type], is what a GPU is worth to the user: 0 or less if not known.
 */
void overdraft_settle(const SharesInput *input, const double *worth, Shares *shares,
                      double *deviation);
