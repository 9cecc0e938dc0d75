/*
 * Moves jobs for their load: off an overloaded GPU, together so that a GPU can idle, and in
 * rotation so that weights hold over all the GPUs of a type. docs/balancing.md gives the rules.
 *
 * Only jobs that share one GPU are moved, by live migration. Nothing moves onto a reserved GPU,
 * and a GPU takes part in one exchange at a time. A call costs O(n log n) in the jobs and GPUs.
 */
#pragma once

#include "policy/scene.h"

/* The caller frees it. One serves one machine, whose snapshots' clock never goes back. */
Balance *balance_new(void);
void balance_free(Balance *balance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Balance, balance_free)

/* Adds the moves of METHOD_BALANCE, METHOD_GATHER and METHOD_ROTATE to @scene. */
void balance_decide(Scene *scene, Balance *balance);
