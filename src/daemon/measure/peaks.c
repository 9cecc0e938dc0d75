/* The table of peaks. A row outlives its job, until no job like it has run for a year. */
#include "daemon/measure/peaks.h"

#include "daemon/queue/queue.h"

#define KEEP_S (365 * 86400.0)

static const char *const MIGRATIONS[] = {
    "CREATE TABLE peaks ("
    "  uid INTEGER NOT NULL, likeness INTEGER NOT NULL, peak_bytes INTEGER NOT NULL,"
    "  seen_at REAL NOT NULL, PRIMARY KEY (uid, likeness)) WITHOUT ROWID",
};

typedef struct {
    uid_t uid;
    int64_t likeness;
    uint64_t peak_bytes;
} Row;

struct Peaks {
    Daemon *daemon;
    GArray *unsaved; /* Row, the latest last */
    bool is_pruned;
};

uint64_t peaks_find(const Peaks *peaks, uid_t uid, const Request *request)
{
    for (unsigned i = peaks->unsaved->len; i-- > 0;) {
        const Row *row = &g_array_index(peaks->unsaved, Row, i);

        if (row->uid == uid && row->likeness == request->likeness)
            return row->peak_bytes;
    }

    g_autoptr(Query) query = store_query(
        peaks->daemon->store, "SELECT peak_bytes FROM peaks WHERE uid = ? AND likeness = ?", NULL);
    if (!query)
        return 0;
    sqlite3_bind_int64(query, 1, uid);
    sqlite3_bind_int64(query, 2, request->likeness);
    return sqlite3_step(query) == SQLITE_ROW ? (uint64_t)sqlite3_column_int64(query, 0) : 0;
}

void peaks_put(Peaks *peaks, const Job *job)
{
    Row row = {job->uid, job->request.likeness, job->peak_bytes};

    g_array_append_val(peaks->unsaved, row);
    queue_save_tables(peaks->daemon->queue);
}

static bool prune(Store *store, GError **error)
{
    Query *query = store_query(store, "DELETE FROM peaks WHERE seen_at < ?", error);

    if (!query)
        return false;
    sqlite3_bind_double(query, 1, job_clock() - KEEP_S);
    return store_run(store, query, error);
}

static bool on_save(Store *store, void *data, GError **error)
{
    const Peaks *peaks = data;

    for (unsigned i = 0; i < peaks->unsaved->len; i++) {
        const Row *row = &g_array_index(peaks->unsaved, Row, i);
        Query *query = store_query(store, "REPLACE INTO peaks VALUES (?,?,?,?)", error);

        if (!query)
            return false;
        sqlite3_bind_int64(query, 1, row->uid);
        sqlite3_bind_int64(query, 2, row->likeness);
        sqlite3_bind_int64(query, 3, (int64_t)row->peak_bytes);
        sqlite3_bind_double(query, 4, job_clock());
        if (!store_run(store, query, error))
            return false;
    }
    return peaks->is_pruned || prune(store, error);
}

static void on_saved(void *data)
{
    Peaks *peaks = data;

    g_array_set_size(peaks->unsaved, 0);
    peaks->is_pruned = true;
}

Peaks *peaks_new(Daemon *daemon, GError **error)
{
    if (!store_add_tables(daemon->store, "peaks", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error))
        return NULL;

    Peaks *peaks = g_new(Peaks, 1);
    *peaks = (Peaks){daemon, g_array_new(FALSE, FALSE, sizeof(Row)), false};
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_save = on_save, .on_saved = on_saved, .data = peaks});
    return peaks;
}

void peaks_free(Peaks *peaks)
{
    g_array_unref(peaks->unsaved);
    g_free(peaks);
}
