/* The slice policy's books: virtual runtimes, and each job's demand. */
#pragma once

#include "policy/slice_step.h"

/* Charges jobs and users for what they did in the @elapsed_ns since the last step. */
void slice_accounts_charge(const Step *step, int64_t elapsed_ns);

/* Bounds credit and debt, and sets each job's rank, once `last` holds the new observations. */
void slice_accounts_rank(const Step *step);

/* Returns the share of its GPUs' time that @job is owed while its rivals want them too. */
double slice_accounts_share(const Step *step, const SliceJob *job);
