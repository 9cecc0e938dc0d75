/* On a Slurm cluster, "fairslice submit" becomes the matching call of sbatch. */
#pragma once

#include "cli/job_options.h"

/* Executes sbatch, and returns only if that fails. @options have their script's directives. */
bool sbatch_execute(const JobOptions *options, bool is_script, GError **error);
