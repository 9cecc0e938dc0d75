/* The file has the form of the driver worker's report. Without it, a lost GPU stays nameless. */
#include "daemon/lab/roster.h"

#include "util/json.h"

#define FILE_NAME "gpus.json"

struct Roster {
    char *path;
    GPtrArray *uuids; /* of the latest reading, or NULL before the first */
    bool is_saved;
};

Roster *roster_new(const Config *config)
{
    Roster *roster = g_new0(Roster, 1);

    roster->path = g_build_filename(config->state_dir, FILE_NAME, NULL);
    return roster;
}

void roster_free(Roster *roster)
{
    g_free(roster->path);
    g_clear_pointer(&roster->uuids, g_ptr_array_unref);
    g_free(roster);
}

Inventory *roster_recall(const Roster *roster)
{
    g_autofree char *text = NULL;

    if (!g_file_get_contents(roster->path, &text, NULL, NULL))
        return NULL;
    return inventory_parse(text, NULL);
}

static bool save(const Roster *roster, const Inventory *inventory)
{
    json_t *gpus = json_array();
    g_autoptr(json_t) report = json_pack("{s:o}", "gpus", gpus);

    for (const Gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->n_gpus; gpu++)
        json_array_append_new(gpus, json_pack("{s:s s:s}", "uuid", gpu->uuid, "name", gpu->name));

    g_autofree char *text = json_to_text(report, true), *saved = NULL;
    g_file_get_contents(roster->path, &saved, NULL, NULL);
    return g_strcmp0(text, saved) == 0 ||
           g_file_set_contents_full(roster->path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                    NULL);
}

static bool is_same(const GPtrArray *uuids, const Inventory *inventory)
{
    if (!uuids || uuids->len != inventory->n_gpus)
        return false;
    for (unsigned i = 0; i < uuids->len; i++) {
        if (!g_str_equal(uuids->pdata[i], inventory->gpus[i].uuid))
            return false;
    }
    return true;
}

bool roster_update(Roster *roster, const Inventory *inventory)
{
    bool has_changed = !is_same(roster->uuids, inventory);

    if (has_changed) {
        g_clear_pointer(&roster->uuids, g_ptr_array_unref);
        roster->uuids = g_ptr_array_new_with_free_func(g_free);
        for (unsigned i = 0; i < inventory->n_gpus; i++)
            g_ptr_array_add(roster->uuids, g_strdup(inventory->gpus[i].uuid));
        roster->is_saved = false;
    }
    /* A driver that does not answer shows no GPUs, and says nothing of which there are. */
    if (!roster->is_saved && inventory->n_gpus > 0)
        roster->is_saved = save(roster, inventory);
    return has_changed;
}
