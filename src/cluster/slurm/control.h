/* The controller's loop. */
#pragma once

#include "cluster/share_options.h"

typedef struct {
    ShareOptions shares;
    const char *state_dir;
    double grace_s;
    double poll_s;
    bool is_dry_run;
    bool only_releases;
} ControlOptions;

/* Runs until SIGTERM or SIGINT, and then releases what it holds. */
bool control_run(const ControlOptions *options, GError **error);
