#include "daemon/lab/slips.h"

#include <string.h>

#include "daemon/lab/calendar.h"
#include "daemon/lab/house.h"
#include "daemon/schedule/admission.h"

static bool is_refused(const Daemon *daemon, const GpuMemSetting *cap)
{
    Demand demand = {.n_gpus = 1, .mem_bytes = cap->bytes, .mem_fraction = cap->fraction};

    return admission_refuses_cap(daemon, &demand);
}

/* "last" is meant to keep none where there is only one. */
static bool keeps_no_gpu_by_mistake(const Daemon *daemon)
{
    const char *list = daemon->config->kept_gpus;

    return list && strcmp(list, "none") != 0 && strcmp(list, "last") != 0 &&
           gpu_set_is_empty(house_kept_gpus(daemon));
}

char **slips_find(const Daemon *daemon)
{
    g_autoptr(GStrvBuilder) slips = g_strv_builder_new();
    const GPtrArray *entries = calendar_entries(daemon->calendar);
    GpuSet managed = house_managed_gpus(daemon);

    if (daemon->config->managed_gpus && gpu_set_is_empty(managed))
        g_strv_builder_add(slips,
                           "managed_gpus names no GPU of this machine, so no GPU job can start");
    if (keeps_no_gpu_by_mistake(daemon))
        g_strv_builder_add(slips, "kept_gpus names no managed GPU, so none is kept");
    if (is_refused(daemon, &daemon->config->default_gpu_mem))
        g_strv_builder_add(slips, "default_gpu_mem suits no GPU, so jobs need --gpu-mem");
    if (is_refused(daemon, &daemon->config->interactive_gpu_mem))
        g_strv_builder_add(slips,
                           "interactive_gpu_mem suits no GPU, so interactive jobs need --gpu-mem");
    for (unsigned i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];

        if (!entry->is_maintenance &&
            !gpu_set_is_within(calendar_gpus_of(daemon->calendar, entry), managed)) {
            g_autofree char *slip = g_strdup_printf(
                "reservation %u has a GPU that is not among managed_gpus", entry->id);

            g_strv_builder_add(slips, slip);
        }
    }
    return g_strv_builder_end(slips);
}
