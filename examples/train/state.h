/* All that the trainer needs in order to go on in another process, and the file that holds it. */
#pragma once

#include <stdbool.h>

#include "model.h"

typedef struct {
    uint64_t seed;
    uint64_t n_steps_done;
    uint64_t random;
    Weights weights;
} State;

/* Returns false if there is no such file, and exits if it is not one from the same @state->seed. */
bool state_load(const char *path, State *state);

/* Replaces the file in one step, so that a kill leaves the old one whole. Exits if it cannot. */
void state_save(const char *path, const State *state);
