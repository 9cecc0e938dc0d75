/* The options on one #FAIRSLICE or #SBATCH line. */
#pragma once

#include "cli/job_options.h"

/* Applies @text, which follows the keyword. Warnings about it are said with @place before them. */
bool directive_apply(JobOptions *options, const char *text, bool is_sbatch, const char *place,
                     GError **error);
