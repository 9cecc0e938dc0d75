/* Rows name their type, so they outlast a change of the machine's GPUs. */
#include "daemon/measure/speed_memory.h"

#include <string.h>

#include "daemon/queue/queue.h"
#include "policy/speeds.h"
#include "util/error.h"

#define POOLED "pooled "
#define MAX_ROWS (4 * SPEEDS_MAX_KEYS)

static const char *const MIGRATIONS[] = {
    "CREATE TABLE speeds (serial INTEGER PRIMARY KEY AUTOINCREMENT, likeness TEXT NOT NULL,"
    "  type TEXT NOT NULL, speed REAL NOT NULL, UNIQUE (likeness, type))",
};

struct SpeedMemory {
    Daemon *daemon;
    const GpuTypes *types;
    Speeds *speeds;
    GHashTable *pools;   /* by key, the latest rate on each type */
    GHashTable *unsaved; /* a set of keys */
};

char *speed_memory_key(const Job *job)
{
    return g_strdup_printf("%u %" G_GINT64_FORMAT, job->uid, job->request.likeness);
}

void speed_memory_note(SpeedMemory *memory, const char *key, const double *speeds)
{
    speeds_note(memory->speeds, key, speeds);
    g_hash_table_add(memory->unsaved, g_strdup(key));
    queue_save_tables(memory->daemon->queue);
}

void speed_memory_pool(SpeedMemory *memory, const char *key, unsigned kind, double rate)
{
    g_autofree char *pooled = g_strconcat(POOLED, key, NULL);
    double *rates = g_hash_table_lookup(memory->pools, key);

    if (!rates) {
        if (g_hash_table_size(memory->pools) == SPEEDS_MAX_KEYS)
            g_hash_table_remove_all(memory->pools);
        rates = g_new0(double, ALLOCATE_MAX_TYPES);
        g_hash_table_insert(memory->pools, g_strdup(key), rates);
    }
    rates[kind] = rate;
    speed_memory_note(memory, pooled, rates);
}

void speed_memory_complete(SpeedMemory *memory, const char *key, bool takes_pooled, double *known)
{
    g_autofree char *pooled = takes_pooled ? g_strconcat(POOLED, key, NULL) : NULL;

    speeds_complete(memory->speeds, key, known);
    if (pooled)
        speeds_complete(memory->speeds, pooled, known);
}

const double *speed_memory_typical(const SpeedMemory *memory)
{
    return speeds_typical(memory->speeds);
}

static bool save_key(SpeedMemory *memory, Store *store, const char *key, GError **error)
{
    double speeds[ALLOCATE_MAX_TYPES] = {0};

    if (!speeds_complete(memory->speeds, key, speeds))
        return true;

    /* Speeds on types that are gone would be in an older unit. */
    Query *query = store_query(store, "DELETE FROM speeds WHERE likeness = ?", error);
    if (!query)
        return false;
    sqlite3_bind_text(query, 1, key, -1, SQLITE_STATIC);
    if (!store_run(store, query, error))
        return false;
    query = store_query(store, "INSERT INTO speeds VALUES (NULL,?,?,?)", error);
    for (unsigned kind = 0; query && kind < memory->types->n; kind++) {
        sqlite3_bind_text(query, 1, key, -1, SQLITE_STATIC);
        sqlite3_bind_text(query, 2, memory->types->names[kind], -1, SQLITE_STATIC);
        sqlite3_bind_double(query, 3, speeds[kind]);
        if (speeds[kind] > 0 && !store_run(store, query, error))
            return false;
    }
    return query != NULL;
}

static bool on_save(Store *store, void *data, GError **error)
{
    SpeedMemory *memory = data;
    GHashTableIter iter;
    void *key;

    if (g_hash_table_size(memory->unsaved) == 0)
        return true;
    g_hash_table_iter_init(&iter, memory->unsaved);
    while (g_hash_table_iter_next(&iter, &key, NULL)) {
        if (!save_key(memory, store, key, error))
            return false;
    }

    Query *query = store_query(store,
                               "DELETE FROM speeds WHERE serial <= (SELECT serial FROM speeds"
                               "  ORDER BY serial DESC LIMIT 1 OFFSET ?)",
                               error);
    if (query)
        sqlite3_bind_int(query, 1, MAX_ROWS);
    return query && store_run(store, query, error);
}

static void on_saved(void *data)
{
    g_hash_table_remove_all(((SpeedMemory *)data)->unsaved);
}

/* A key's rows are written together, so they come in a run. */
static void read_rows(SpeedMemory *memory, Query *query)
{
    double speeds[ALLOCATE_MAX_TYPES] = {0};
    g_autofree char *key = g_strdup("");

    while (sqlite3_step(query) == SQLITE_ROW) {
        const char *next = (const char *)sqlite3_column_text(query, 0);
        int kind = gpu_types_find(memory->types, (const char *)sqlite3_column_text(query, 1));

        if (g_strcmp0(key, next) != 0) {
            speeds_note(memory->speeds, key, speeds);
            memset(speeds, 0, sizeof speeds);
            g_free(key);
            key = g_strdup(next);
        }
        if (kind >= 0)
            speeds[kind] = sqlite3_column_double(query, 2);
    }
    speeds_note(memory->speeds, key, speeds);
}

void speed_memory_load(SpeedMemory *memory)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Query) query = store_query(
        memory->daemon->store, "SELECT likeness, type, speed FROM speeds ORDER BY serial", &error);

    speeds_free(memory->speeds);
    memory->speeds = speeds_new(memory->types->n);
    g_hash_table_remove_all(memory->pools);
    g_hash_table_remove_all(memory->unsaved);
    if (query)
        read_rows(memory, query);
    else
        say("speeds will be measured afresh: %s", error->message);
}

SpeedMemory *speed_memory_new(Daemon *daemon, const GpuTypes *types, GError **error)
{
    if (!store_add_tables(daemon->store, "speeds", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error))
        return NULL;

    SpeedMemory *memory = g_new(SpeedMemory, 1);
    *memory = (SpeedMemory){
        .daemon = daemon,
        .types = types,
        .speeds = speeds_new(types->n),
        .pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .unsaved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_save = on_save, .on_saved = on_saved, .data = memory});
    return memory;
}

void speed_memory_free(SpeedMemory *memory)
{
    speeds_free(memory->speeds);
    g_hash_table_unref(memory->pools);
    g_hash_table_unref(memory->unsaved);
    g_free(memory);
}
