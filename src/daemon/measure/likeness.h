/* Which jobs are alike, so that what one has shown of its memory and speed serves for the next. */
#pragma once

#include "daemon/store/launch.h"

/*
 * Returns a number above 0 that is the same for jobs with one name, folder, number of GPUs and
 * command or script, whatever the plain numbers in those. Nothing can be read back from it.
 * Returns 0 for a job without a GPU.
 */
int64_t likeness_of(const char *name, unsigned n_gpus, const Launch *launch);
