/* POST /v1/drain, /v1/undrain and /v1/reload, which are for administrators. */
#include "daemon/api/api_common.h"

#include <string.h>

#include "daemon/lab/drains.h"
#include "daemon/lab/slips.h"
#include "daemon/settings.h"
#include "util/error.h"

#define MAX_REASON_BYTES 200

static const Gpu *find_gpu(const Call *call, const char *name, GError **error)
{
    int index = api_find_gpu(call, name, error);

    if (index < 0)
        return NULL;

    const Gpu *gpu = &monitor_inventory(call->daemon->monitor)->gpus[index];
    if (gpu_is_known(gpu))
        return gpu;
    error_set(error, ERROR_CONFLICT,
              "the driver does not tell which card GPU %d is, and it takes no jobs; ask again once "
              "it is back",
              index);
    return NULL;
}

bool api_drain_gpu(const Call *call, GError **error)
{
    const char *user = user_name(call->peer.credentials.uid), *name = NULL, *reason = NULL;

    if (!api_check_is_admin(call, "drain a GPU", error))
        return false;

    g_autoptr(json_t) body = api_read_body(call, NULL);
    if (json_unpack(body, "{s:s s?s !}", "gpu", &name, "reason", &reason) < 0)
        return fail(error, ERROR_USAGE,
                    "the body must have the string \"gpu\", and may have "
                    "\"reason\"");
    if (reason && strlen(reason) > MAX_REASON_BYTES)
        return fail(error, ERROR_USAGE, "the reason must have at most %d bytes", MAX_REASON_BYTES);

    const Gpu *gpu = find_gpu(call, name, error);
    if (!gpu)
        return false;

    bool has_reason = reason && *reason;
    g_autofree char *text = has_reason ? g_strdup(reason) : g_strconcat("by ", user, NULL);
    if (has_reason || !drains_find(call->daemon->drains, gpu->uuid)) {
        say("%s drained %s: %s", user, gpu->uuid, text);
        if (!drains_add(call->daemon->drains, gpu->uuid, text, user, error))
            return false;
    }
    return api_list_gpus(call, error);
}

bool api_undrain_gpu(const Call *call, GError **error)
{
    const char *name = NULL;

    if (!api_check_is_admin(call, "undrain a GPU", error))
        return false;

    g_autoptr(json_t) body = api_read_body(call, NULL);
    if (json_unpack(body, "{s:s !}", "gpu", &name) < 0)
        return fail(error, ERROR_USAGE, "the body must have the string \"gpu\" alone");

    const Gpu *gpu = find_gpu(call, name, error);
    if (!gpu)
        return false;
    if (gpu->fault && gpu->driver_problem)
        return fail(error, ERROR_CONFLICT, "GPU %s stays drained: %s; reset it, or reboot", name,
                    gpu->fault);
    say("%s undrained %s", user_name(call->peer.credentials.uid), gpu->uuid);
    return drains_remove(call->daemon->drains, gpu->uuid, error) && api_list_gpus(call, error);
}

bool api_reload(const Call *call, GError **error)
{
    Settings *settings = call->daemon->settings;

    if (!api_check_is_admin(call, "reload the config", error))
        return false;

    g_auto(GStrv) notes = settings_reload(settings, error);
    if (!notes)
        return false;

    g_auto(GStrv) slips = slips_find(call->daemon);
    json_t *list = json_from_strv(notes);
    for (char **slip = slips; *slip; slip++)
        json_array_append_new(list, json_string(*slip));
    call_reply(call, json_pack("{s:o s:o}", "path", json_from_bytes(settings_path(settings)),
                               "notes", list));
    return true;
}
