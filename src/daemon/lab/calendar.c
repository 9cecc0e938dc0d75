/* Like the drained GPUs, reservations have a small file of their own, and name GPUs by UUID. */
#include "daemon/lab/calendar.h"

#include "daemon/schedule/schedule.h"
#include "util/error.h"

#define FILE_NAME "reservations.json"

struct Calendar {
    Daemon *daemon;
    char *path;
    GPtrArray *entries;
    unsigned last_id;
};

void entry_free(Entry *entry)
{
    g_strfreev(entry->uuids);
    g_free(entry->reason);
    g_free(entry->by);
    g_free(entry);
}

static int by_start(const void *a, const void *b)
{
    const Entry *first = *(Entry *const *)a, *second = *(Entry *const *)b;

    return (first->starts_at > second->starts_at) - (first->starts_at < second->starts_at);
}

static Entry *read_entry(json_t *object)
{
    g_autoptr(Entry) entry = g_new0(Entry, 1);
    json_int_t id = 0, uid = 0;
    json_t *uuids = NULL;
    int is_maintenance = false;

    if (json_unpack(object, "{s:I s:b s:I s:o s:F s:F}", "id", &id, "maintenance", &is_maintenance,
                    "uid", &uid, "uuids", &uuids, "starts_at", &entry->starts_at, "ends_at",
                    &entry->ends_at) < 0)
        return NULL;
    entry->id = (unsigned)id;
    entry->is_maintenance = is_maintenance;
    entry->uid = (uid_t)uid;
    entry->uuids = json_to_strv(uuids);
    entry->reason = g_strdup(json_get_string(object, "reason"));
    entry->by = g_strdup(json_get_string(object, "by"));
    return entry->uuids ? g_steal_pointer(&entry) : NULL;
}

static bool load(Calendar *calendar, GError **error)
{
    if (!g_file_test(calendar->path, G_FILE_TEST_EXISTS))
        return true;

    g_autoptr(json_t) all = json_load_file(calendar->path, 0, NULL);
    json_t *list = json_object_get(all, "reservations");
    bool is_whole = json_is_array(list);

    for (size_t i = 0; is_whole && i < json_array_size(list); i++) {
        Entry *entry = read_entry(json_array_get(list, i));

        is_whole = entry != NULL;
        if (entry)
            g_ptr_array_add(calendar->entries, entry);
    }
    calendar->last_id = (unsigned)json_get_int(all, "last_id");
    return is_whole ||
           fail(error, ERROR_FAILED,
                "cannot read the reservations, %s; remove it, and make them again", calendar->path);
}

/* Saves all but @left_out, which may be NULL. */
static bool save(const Calendar *calendar, const Entry *left_out, GError **error)
{
    const GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    json_t *list = json_array();
    g_autoptr(GError) cause = NULL;

    for (unsigned i = 0; i < calendar->entries->len; i++) {
        const Entry *entry = calendar->entries->pdata[i];

        if (entry != left_out)
            json_array_append_new(list, json_pack("{s:i s:b s:I s:o s:f s:f s:s? s:s?}", "id",
                                                  entry->id, "maintenance", entry->is_maintenance,
                                                  "uid", (json_int_t)entry->uid, "uuids",
                                                  json_from_strv(entry->uuids), "starts_at",
                                                  entry->starts_at, "ends_at", entry->ends_at,
                                                  "reason", entry->reason, "by", entry->by));
    }

    g_autoptr(json_t) all =
        json_pack("{s:i s:o}", "last_id", calendar->last_id, "reservations", list);
    g_autofree char *text = json_to_text(all, true);
    if (!g_file_set_contents_full(calendar->path, text, -1, flags, 0600, &cause))
        return fail(error, ERROR_UNAVAILABLE, "nothing has changed: %s", cause->message);
    schedule_note_change(calendar->daemon);
    return true;
}

Calendar *calendar_new(Daemon *daemon, GError **error)
{
    Calendar *calendar = g_new(Calendar, 1);

    *calendar = (Calendar){
        .daemon = daemon,
        .path = g_build_filename(daemon->config->state_dir, FILE_NAME, NULL),
        .entries = g_ptr_array_new_with_free_func((GDestroyNotify)entry_free),
    };
    if (!load(calendar, error))
        g_clear_pointer(&calendar, calendar_free);
    return calendar;
}

void calendar_free(Calendar *calendar)
{
    g_ptr_array_unref(calendar->entries);
    g_free(calendar->path);
    g_free(calendar);
}

void calendar_update(Calendar *calendar)
{
    for (unsigned i = calendar->entries->len; i-- > 0;) {
        if (((const Entry *)calendar->entries->pdata[i])->ends_at <= job_clock())
            g_ptr_array_remove_index(calendar->entries, i);
    }
}

const GPtrArray *calendar_entries(const Calendar *calendar)
{
    return calendar->entries;
}

const Entry *calendar_find(const Calendar *calendar, unsigned id)
{
    for (unsigned i = 0; i < calendar->entries->len; i++) {
        if (((const Entry *)calendar->entries->pdata[i])->id == id)
            return calendar->entries->pdata[i];
    }
    return NULL;
}

GpuSet calendar_gpus_of(const Calendar *calendar, const Entry *entry)
{
    const Inventory *inventory = monitor_inventory(calendar->daemon->monitor);
    GpuSet gpus = GPU_SET_NONE;

    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        if (entry->is_maintenance ||
            g_strv_contains((const char *const *)entry->uuids, inventory->gpus[i].uuid))
            gpu_set_add(&gpus, i);
    }
    return gpus;
}

const Entry *calendar_add(Calendar *calendar, Entry *entry, GError **error)
{
    entry->id = ++calendar->last_id;
    g_ptr_array_add(calendar->entries, entry);
    g_ptr_array_sort(calendar->entries, by_start);
    if (save(calendar, NULL, error))
        return entry;
    g_ptr_array_remove(calendar->entries, entry);
    return NULL;
}

bool calendar_remove(Calendar *calendar, const Entry *entry, GError **error)
{
    return save(calendar, entry, error) && g_ptr_array_remove(calendar->entries, (void *)entry);
}
