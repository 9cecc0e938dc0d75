/* Shares, solved in this process. */
#include "allocate/job_types.h"

Shares *shares_solve(const SharesInput *input, AllocateWarm *warm, GError **error)
{
    g_autoptr(JobTypes) types = job_types_new(input);
    g_autoptr(Allocation) allocation = allocate_solve(&types->problem, input->policy, warm, error);

    return allocation ? job_types_spread(types, allocation->gpus) : NULL;
}
