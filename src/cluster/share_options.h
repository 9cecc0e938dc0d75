/* The options that both controllers have. */
#pragma once

#include <argp.h>

#include "allocate/allocate.h"

typedef struct {
    AllocatePolicy policy;
    double round_s;
    const char *tenants_path;
} ShareOptions;

/* A child parser, whose input is a ShareOptions. */
extern const struct argp SHARE_OPTIONS;

/* Reads a time above 0 that has a unit, or exits as argp does. */
double share_options_time(const struct argp_state *state, const char *text);
