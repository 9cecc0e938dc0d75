/*
 * slurmd 22.05 always loads a plugin of this type, even where nothing is configured to use cgroups.
 * This one leaves the machine's alone.
 */
#include <slurm/slurm_version.h>
#include <stdint.h>

const char plugin_name[] = "no cgroups";
const char plugin_type[] = "cgroup/none";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

#define DO_NOTHING(name)                                                                           \
    long cgroup_p_##name(void);                                                                    \
    long cgroup_p_##name(void)                                                                     \
    {                                                                                              \
        return 0;                                                                                  \
    }

DO_NOTHING(initialize)
DO_NOTHING(has_feature)
DO_NOTHING(has_pid)
DO_NOTHING(get_acct_units)
DO_NOTHING(constrain_get)
DO_NOTHING(constrain_set)
DO_NOTHING(constrain_apply)
DO_NOTHING(system_create)
DO_NOTHING(system_addto)
DO_NOTHING(system_destroy)
DO_NOTHING(step_create)
DO_NOTHING(step_addto)
DO_NOTHING(step_get_pids)
DO_NOTHING(step_suspend)
DO_NOTHING(step_resume)
DO_NOTHING(step_destroy)
DO_NOTHING(step_start_oom_mgr)
DO_NOTHING(step_stop_oom_mgr)
DO_NOTHING(task_addto)
DO_NOTHING(task_get_acct_data)
