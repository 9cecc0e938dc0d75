/*
 * Runs one trace under one policy. It is deterministic: the same input gives the same outcome.
 * docs/simulator-model.md states the model.
 */
#pragma once

#include "simulate/outcome.h"
#include "simulate/policies.h"

/*
 * Runs the outcome's trace on its cluster to the last job's end, and fills in @outcome, which is
 * new. Fails if the cluster is too large for the policy, or if the policy leaves a job waiting for
 * ever. Runs share no state.
 */
bool engine_run(Policy policy, const EngineOptions *options, Outcome *outcome, GError **error);
