#include "cluster/slurm/ledger.h"

#include <unistd.h>

#include "util/error.h"
#include "util/fd.h"
#include "util/places.h"

#define VERSION 1

static void mark_free(void *data)
{
    Mark *mark = data;

    g_free(mark->features);
    g_free(mark);
}

Mark *ledger_add(Ledger *ledger, const char *id, const char *features)
{
    Mark *mark = g_new0(Mark, 1);

    mark->features = g_strdup(features ? features : "");
    g_hash_table_insert(ledger->marks, g_strdup(id), mark);
    return mark;
}

bool ledger_open(Ledger *ledger, const char *folder, bool only_reads, GError **error)
{
    *ledger = (Ledger){
        .path = g_build_filename(folder, "ledger.json", NULL),
        .lock = only_reads ? -1 : places_lock_state(folder, error),
        .marks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, mark_free),
    };
    if (!only_reads && ledger->lock < 0)
        return false;
    if (access(ledger->path, F_OK) < 0 && errno == ENOENT)
        return true;

    json_error_t cause;
    g_autoptr(json_t) saved = json_load_file(ledger->path, 0, &cause);
    if (json_get_int(saved, "version") != VERSION)
        return fail(error, ERROR_FAILED, "cannot read %s: %s", ledger->path,
                    saved ? "it is from another version of fairslice" : cause.text);

    const char *id;
    json_t *entry;
    json_object_foreach (json_object_get(saved, "jobs"), id, entry) {
        Mark *mark = ledger_add(ledger, id, json_get_string(entry, "features"));

        mark->is_held = json_is_true(json_object_get(entry, "is_held"));
        mark->signalled_at = json_get_number(entry, "signalled_at");
        mark->running_at = json_get_number(entry, "running_at");
    }
    ledger->books = json_incref(json_object_get(saved, "tenants"));
    return true;
}

bool ledger_save(const Ledger *ledger, const json_t *books, GError **error)
{
    json_t *jobs = json_object();
    GHashTableIter each;
    void *id, *value;

    g_hash_table_iter_init(&each, ledger->marks);
    while (g_hash_table_iter_next(&each, &id, &value)) {
        const Mark *mark = value;

        json_object_set_new(jobs, id,
                            json_pack("{s:s s:b s:f s:f}", "features", mark->features, "is_held",
                                      mark->is_held, "signalled_at", mark->signalled_at,
                                      "running_at", mark->running_at));
    }

    g_autoptr(json_t) saved =
        json_pack("{s:i s:o s:O?}", "version", VERSION, "jobs", jobs, "tenants", books);
    g_autofree char *text = json_to_text(saved, false);
    return g_file_set_contents_full(ledger->path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0644, error);
}

void ledger_clear(Ledger *ledger)
{
    if (!ledger->path)
        return;
    g_free(ledger->path);
    fd_close(&ledger->lock);
    g_hash_table_unref(ledger->marks);
    json_decref(ledger->books);
}
