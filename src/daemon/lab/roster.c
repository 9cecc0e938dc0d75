/* The file has the form of the driver worker's report. Without it, a lost GPU stays nameless. */
#include "daemon/lab/roster.h"

#include "util/json.h"

#define FILE_NAME "gpus.json"

struct Roster {
    char *path;
    char *seen;  /* the latest reading, as the file would have it; or NULL */
    char *saved; /* or NULL */
};

Roster *roster_new(const Config *config)
{
    Roster *roster = g_new0(Roster, 1);

    roster->path = g_build_filename(config->state_dir, FILE_NAME, NULL);
    g_file_get_contents(roster->path, &roster->saved, NULL, NULL);
    return roster;
}

void roster_free(Roster *roster)
{
    g_free(roster->path);
    g_free(roster->seen);
    g_free(roster->saved);
    g_free(roster);
}

Inventory *roster_recall(const Roster *roster)
{
    return roster->saved ? inventory_parse(roster->saved, NULL) : NULL;
}

static char *describe(const Inventory *inventory)
{
    json_t *gpus = json_array();
    g_autoptr(json_t) report = json_pack("{s:o}", "gpus", gpus);

    for (const Gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->n_gpus; gpu++)
        json_array_append_new(gpus, json_pack("{s:s s:s}", "uuid", gpu->uuid, "name", gpu->name));
    return json_to_text(report, true);
}

bool roster_update(Roster *roster, const Inventory *inventory)
{
    g_autofree char *before = roster->seen;

    roster->seen = describe(inventory);
    /* A driver that does not answer shows no GPUs, and says nothing of which there are. */
    if (inventory->n_gpus > 0 && g_strcmp0(roster->seen, roster->saved) != 0 &&
        g_file_set_contents_full(roster->path, roster->seen, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                 0600, NULL)) {
        g_free(roster->saved);
        roster->saved = g_strdup(roster->seen);
    }
    return g_strcmp0(roster->seen, before) != 0;
}
