/* The list is a file of its own, so that a GPU can be drained while the store is in trouble. */
#include "daemon/lab/drains.h"

#include "daemon/lab/house.h"
#include "daemon/queue/queue.h"
#include "daemon/settings.h"
#include "util/error.h"
#include "util/json.h"
#include "util/text.h"

#define FILE_NAME "drained.json"

struct Drains {
    Daemon *daemon;
    char *path;
    GHashTable *by_uuid; /* Drain */
    bool is_unsaved;
};

static void drain_free(void *data)
{
    Drain *drain = data;

    g_free(drain->reason);
    g_free(drain->by);
    g_free(drain);
}

static void put(Drains *drains, const char *uuid, const char *reason, const char *by, double since)
{
    Drain *drain = g_new(Drain, 1);

    *drain = (Drain){.reason = text_safe(reason), .by = g_strdup(by), .since = since};
    g_hash_table_insert(drains->by_uuid, g_strdup(uuid), drain);
}

static bool load(Drains *drains, GError **error)
{
    if (!g_file_test(drains->path, G_FILE_TEST_EXISTS))
        return true;

    g_autoptr(json_t) all = json_load_file(drains->path, 0, NULL);
    const char *uuid = NULL;
    json_t *entry = NULL;
    bool is_whole = json_is_object(all);

    json_object_foreach (all, uuid, entry) {
        const char *reason = json_get_string(entry, "reason");

        is_whole &= reason != NULL;
        if (reason)
            put(drains, uuid, reason, json_get_string(entry, "by"),
                json_get_number(entry, "since"));
    }
    if (!is_whole)
        return fail(error, ERROR_FAILED,
                    "cannot read the list of drained GPUs, %s; remove it, and drain them again",
                    drains->path);
    return true;
}

static bool save(Drains *drains, GError **error)
{
    const GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    g_autoptr(json_t) all = json_object();
    g_autoptr(GError) cause = NULL;
    GHashTableIter each;
    const char *uuid = NULL;
    const Drain *drain = NULL;

    g_hash_table_iter_init(&each, drains->by_uuid);
    while (g_hash_table_iter_next(&each, (void **)&uuid, (void **)&drain))
        json_object_set_new(all, uuid,
                            json_pack("{s:s s:s? s:f}", "reason", drain->reason, "by", drain->by,
                                      "since", drain->since));

    g_autofree char *text = json_to_text(all, true);
    drains->is_unsaved = !g_file_set_contents_full(drains->path, text, -1, flags, 0600, &cause);
    if (drains->is_unsaved)
        return fail(error, ERROR_UNAVAILABLE,
                    "the change holds, but a restart would undo it until it can be saved: %s",
                    cause->message);
    return true;
}

static void mark_gpus(void *data)
{
    const Drains *drains = data;
    GpuSet managed = house_managed_gpus(drains->daemon);
    Monitor *monitor = drains->daemon->monitor;
    const Inventory *inventory = monitor_inventory(monitor);

    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        const Drain *drain = drains_find(drains, inventory->gpus[i].uuid);
        g_autofree char *problem = drain ? g_strdup_printf("drained (%s)", drain->reason) : NULL;

        monitor_set_problem(monitor, i,
                            gpu_set_has(&managed, i) ? problem : "not among managed_gpus");
    }
}

static bool publish(Drains *drains, GError **error)
{
    mark_gpus(drains);
    queue_ask_for_turn(drains->daemon->queue);
    return save(drains, error);
}

Drains *drains_new(Daemon *daemon, GError **error)
{
    Drains *drains = g_new(Drains, 1);

    *drains = (Drains){
        .daemon = daemon,
        .path = g_build_filename(daemon->config->state_dir, FILE_NAME, NULL),
        .by_uuid = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, drain_free),
    };
    if (!load(drains, error))
        g_clear_pointer(&drains, drains_free);
    else
        settings_observe(daemon->settings, mark_gpus, drains);
    return drains;
}

void drains_free(Drains *drains)
{
    g_hash_table_unref(drains->by_uuid);
    g_free(drains->path);
    g_free(drains);
}

void drains_update(Drains *drains)
{
    const Inventory *inventory = monitor_inventory(drains->daemon->monitor);
    /* While the driver is silent, the reading is one that has been acted on. */
    bool is_fresh = !monitor_problem(drains->daemon->monitor);

    for (unsigned i = 0; is_fresh && i < inventory->n_gpus; i++) {
        const Gpu *gpu = &inventory->gpus[i];
        const Drain *drain = drains_find(drains, gpu->uuid);

        /* The first fault is the cause of those that follow, and outranks a planned drain. */
        if (gpu->fault && gpu_is_known(gpu) && !drain_is_fault(drain)) {
            say("drained GPU %u (%s): %s", i, gpu->uuid, gpu->fault);
            put(drains, gpu->uuid, gpu->fault, NULL, job_clock());
            drains->is_unsaved = true;
        }
    }
    mark_gpus(drains);
    if (drains->is_unsaved)
        save(drains, NULL);
}

const Drain *drains_find(const Drains *drains, const char *uuid)
{
    return g_hash_table_lookup(drains->by_uuid, uuid);
}

bool drains_add(Drains *drains, const char *uuid, const char *reason, const char *by,
                GError **error)
{
    put(drains, uuid, reason, by, job_clock());
    return publish(drains, error);
}

bool drains_remove(Drains *drains, const char *uuid, GError **error)
{
    g_hash_table_remove(drains->by_uuid, uuid);
    return publish(drains, error);
}
