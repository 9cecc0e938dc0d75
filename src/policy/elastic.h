/* Caps that follow what a job uses: --gpu-mem auto. elastic.c has the rules. */
#pragma once

#include "policy/scene.h"

/* The cap of a WAY_RESIZE move that leaves the cap as it is, and fails the waiting allocations. */
#define ELASTIC_DENIAL 0

/* Returns the cap that suits a job which needs @bytes: a little more, in a round figure. */
uint64_t elastic_fit_bytes(uint64_t bytes);

/* Adds the moves of CAUSE_MEMORY to @scene, whose tuning may be NULL. */
void elastic_decide(Scene *scene);
