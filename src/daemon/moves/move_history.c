/* An entry is kept as the JSON that clients get. */
#include "daemon/moves/move_history.h"

#include <string.h>

#include "daemon/queue/queue.h"
#include "job/job_moves.h"

/* A job that rotates for weeks must not make "show" slow, so its oldest entries are dropped. */
#define MAX_ENTRIES_PER_JOB 1000

static const char *const MIGRATIONS[] = {
    "CREATE TABLE moves (job_id INTEGER NOT NULL, number INTEGER NOT NULL, entry TEXT NOT NULL,"
    "  PRIMARY KEY (job_id, number)) WITHOUT ROWID;"
    "CREATE TRIGGER forget_moves AFTER DELETE ON jobs"
    "  BEGIN DELETE FROM moves WHERE job_id = old.id; END",
};

typedef struct {
    int64_t job_id;
    unsigned number;
    json_t *entry;
} Row;

struct MoveHistory {
    Daemon *daemon;
    GArray *unsaved; /* Row */
};

static void clear_row(void *row)
{
    json_decref(((Row *)row)->entry);
}

static bool save_row(Store *store, const Row *row, GError **error)
{
    Query *add = store_query(store, "REPLACE INTO moves VALUES (?,?,?)", error);
    Query *trim =
        add ? store_query(store, "DELETE FROM moves WHERE job_id = ? AND number <= ?", error)
            : NULL;

    if (!trim)
        return false;
    sqlite3_bind_int64(add, 1, row->job_id);
    sqlite3_bind_int64(add, 2, row->number);
    sqlite3_bind_text(add, 3, json_to_text(row->entry, false), -1, g_free);
    sqlite3_bind_int64(trim, 1, row->job_id);
    sqlite3_bind_int64(trim, 2, (int64_t)row->number - MAX_ENTRIES_PER_JOB);
    return store_run(store, add, error) && store_run(store, trim, error);
}

static bool on_save(Store *store, void *data, GError **error)
{
    const MoveHistory *history = data;

    for (unsigned i = 0; i < history->unsaved->len; i++) {
        if (!save_row(store, &g_array_index(history->unsaved, Row, i), error))
            return false;
    }
    return true;
}

static void on_saved(void *data)
{
    g_array_set_size(((MoveHistory *)data)->unsaved, 0);
}

MoveHistory *move_history_new(Daemon *daemon, GError **error)
{
    if (!store_add_tables(daemon->store, "moves", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error))
        return NULL;

    MoveHistory *history = g_new(MoveHistory, 1);
    *history = (MoveHistory){daemon, g_array_new(FALSE, FALSE, sizeof(Row))};
    g_array_set_clear_func(history->unsaved, clear_row);
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_save = on_save, .on_saved = on_saved, .data = history});
    return history;
}

void move_history_free(MoveHistory *history)
{
    g_array_unref(history->unsaved);
    g_free(history);
}

static json_t *list_indices(const Job *job, const Grant *grants)
{
    json_t *indices = json_array();

    for (unsigned i = 0; grants && i < job->n_grants; i++)
        json_array_append_new(indices, json_integer(grants[i].index));
    return indices;
}

void move_history_add(MoveHistory *history, const Job *job, const Grant *from, const Grant *to)
{
    const Trip *trip = job->moves.trip;
    Row row = {job->id, job->moves.n_begun,
               json_pack("{s:i s:s s:s s:s s:f s:f s:o s:o s:o s:s?}", "number", job->moves.n_begun,
                         "way", trip_kind_name(trip->kind), "cause", trip->cause, "reason",
                         trip->reason, "began_at", trip->began_at, "cost_s",
                         MAX(job_clock() - trip->began_at, 0), "from", list_indices(job, from),
                         "to", list_indices(job, to), "bytes", json_from_size(job_image_bytes(job)),
                         "failure", trip->failure)};

    g_array_append_val(history->unsaved, row);
}

static void append_entry(GString *list, json_t *entry)
{
    g_autofree char *text = json_to_text(entry, false);

    if (list->len > strlen("["))
        g_string_append_c(list, ',');
    g_string_append(list, text);
}

char *move_history_list(const MoveHistory *history, const Job *job)
{
    if (job->moves.n_begun == 0)
        return g_strdup("[]");

    GString *list = g_string_new("[");
    g_autoptr(Query) query = store_query(
        history->daemon->store, "SELECT entry FROM moves WHERE job_id = ? ORDER BY number", NULL);
    if (query)
        sqlite3_bind_int64(query, 1, job->id);
    while (query && sqlite3_step(query) == SQLITE_ROW) {
        g_autoptr(json_t) entry = json_loads((const char *)sqlite3_column_text(query, 0), 0, NULL);

        if (entry)
            append_entry(list, entry);
    }
    for (unsigned i = 0; i < history->unsaved->len; i++) {
        const Row *row = &g_array_index(history->unsaved, Row, i);

        if (row->job_id == job->id)
            append_entry(list, row->entry);
    }
    return g_string_free(g_string_append_c(list, ']'), FALSE);
}
