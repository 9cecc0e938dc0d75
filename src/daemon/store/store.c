/*
 * The schema, statements and transactions. The database is locked for one process, which spares WAL
 * its shared memory and so lets the state folder lie on NFS.
 *
 * A store that is refused is left as it was found: it is checked before anything is written, and
 * its log is folded into it on closing only if this process has committed something.
 */
#include "daemon/store/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/store/store_count.h"
#include "util/error.h"
#include "util/fd.h"

#define DAMAGE_ADVICE "see \"A damaged database\" in the manual's admin.md"

/* Entry N takes the schema from version N to N + 1. Add entries; never change one. */
static const char *const MIGRATIONS[] = {
    "CREATE TABLE jobs ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, uid INTEGER NOT NULL, name TEXT NOT NULL,"
    "  request TEXT NOT NULL, state TEXT NOT NULL, reason TEXT, exit_code INTEGER,"
    "  submitted_at REAL NOT NULL, started_at REAL, ended_at REAL,"
    "  grants TEXT NOT NULL, boot_id TEXT, uuid TEXT, port INTEGER NOT NULL,"
    "  gpu_time_s REAL NOT NULL, peak_bytes INTEGER NOT NULL, warnings TEXT NOT NULL);"
    "CREATE INDEX live_jobs ON jobs (id) WHERE ended_at IS NULL;"
    /* A job that something else starts, and no keeper owns, has no row here. */
    "CREATE TABLE launches (job_id INTEGER PRIMARY KEY REFERENCES jobs, launch TEXT NOT NULL);",

    "ALTER TABLE jobs ADD dependency TEXT;"
    "ALTER TABLE jobs ADD tasks TEXT;" /* in an array's head */
    "ALTER TABLE jobs ADD array_id INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD array_index INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD n_restarts INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD n_retries INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD earlier_gpu_time_s REAL NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD is_held_by_admin INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD has_end_command INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD name_in_paths TEXT;"
    "CREATE TABLE modules (name TEXT PRIMARY KEY, version INTEGER NOT NULL);",

    "ALTER TABLE jobs ADD moves TEXT",

    "ALTER TABLE jobs ADD energy_j REAL NOT NULL DEFAULT 0",

    "ALTER TABLE jobs ADD guest TEXT",

    "ALTER TABLE jobs ADD needed_bytes INTEGER NOT NULL DEFAULT 0",

    "CREATE TABLE commits (count INTEGER NOT NULL); INSERT INTO commits VALUES (0)",
};

struct Store {
    char *path;
    sqlite3 *db;
    GHashTable *queries; /* by the address of their text */
    int64_t last_id;
    int64_t n_commits;
    StoreCount *count;
};

static bool fail_as_damaged(const Store *store, const char *symptom, GError **error)
{
    return fail(error, ERROR_FAILED, "%s is damaged: %s; " DAMAGE_ADVICE, store->path, symptom);
}

bool store_fail(const Store *store, const char *action, GError **error)
{
    int code = sqlite3_extended_errcode(store->db);
    /* SQLite takes an exceeded quota for an error in writing. */
    bool lacks_room = code == SQLITE_FULL || code == SQLITE_IOERR_WRITE;
    int kind = code & 0xff;

    if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB)
        return fail_as_damaged(store, sqlite3_errmsg(store->db), error);
    if (kind == SQLITE_BUSY)
        return fail(error, ERROR_CONFLICT,
                    "another program has %s open, such as sqlite3 or a backup; end it, and start "
                    "the daemon again",
                    store->path);
    return fail(error, ERROR_UNAVAILABLE, "cannot %s %s: %s%s", action, store->path,
                sqlite3_errmsg(store->db),
                lacks_room ? "; make room on that disk, as with 'fairslice clean --logs' (an "
                             "administrator can add --all-users)"
                           : "");
}

static bool execute(Store *store, const char *sql)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool read_number(Store *store, const char *sql, int64_t *number)
{
    sqlite3_stmt *query = NULL;
    bool found = sqlite3_prepare_v2(store->db, sql, -1, &query, NULL) == SQLITE_OK &&
                 sqlite3_step(query) == SQLITE_ROW;

    if (found)
        *number = sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    return found;
}

static bool check_version(const Store *store, int64_t version, size_t latest, GError **error)
{
    if (version >= 0 && version <= (int64_t)latest)
        return true;
    return fail(error, ERROR_FAILED,
                "%s is from a newer fairslice (schema %d, while this one knows %d); upgrade "
                "fairslice, or choose another --state-dir",
                store->path, (int)version, (int)latest);
}

/* @mark is the statement that records the new version. */
static bool apply_migration(Store *store, const char *migration, const char *mark, GError **error)
{
    g_autofree char *sql = g_strdup_printf("BEGIN; %s; %s; COMMIT", migration, mark);

    if (execute(store, sql))
        return true;
    store_fail(store, "update the schema of", error);
    execute(store, "ROLLBACK");
    return false;
}

static bool check_integrity(Store *store, GError **error)
{
    g_autoptr(Query) query = store_query(store, "PRAGMA quick_check(1)", error);

    if (!query)
        return false;
    if (sqlite3_step(query) != SQLITE_ROW)
        return store_fail(store, "read", error);

    /* A finding's last line follows a heading. */
    const char *verdict = (const char *)sqlite3_column_text(query, 0);
    const char *heading_end = strrchr(verdict, '\n');
    return strcmp(verdict, "ok") == 0 ||
           fail_as_damaged(store, heading_end ? heading_end + 1 : verdict, error);
}

static bool check_count(Store *store, GError **error)
{
    int64_t n_made = store_count_read(store->count);

    /* An older schema has none. */
    read_number(store, "SELECT count FROM commits", &store->n_commits);
    if (store->n_commits >= n_made)
        return true;

    g_autofree char *symptom = g_strdup_printf(
        "it has %" G_GINT64_FORMAT " of the %" G_GINT64_FORMAT " changes that were saved, so it "
        "is an older copy, or its -wal file is damaged or missing",
        store->n_commits, n_made);
    return fail_as_damaged(store, symptom, error);
}

static bool check(Store *store, int64_t *version, GError **error)
{
    if (!execute(store, "PRAGMA locking_mode = EXCLUSIVE") ||
        !read_number(store, "PRAGMA user_version", version))
        return store_fail(store, "read", error);
    return check_version(store, *version, G_N_ELEMENTS(MIGRATIONS), error) &&
           check_integrity(store, error) && check_count(store, error);
}

static bool migrate(Store *store, int64_t version, GError **error)
{
    const int64_t latest = G_N_ELEMENTS(MIGRATIONS);

    if (!execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"))
        return store_fail(store, "write to", error);
    for (; version < latest; version++) {
        g_autofree char *mark = g_strdup_printf("PRAGMA user_version = %d", (int)version + 1);

        if (!apply_migration(store, MIGRATIONS[version], mark, error))
            return false;
    }
    return true;
}

static off_t size_of(const char *path, const char *suffix)
{
    g_autofree char *whole = g_strconcat(path, suffix, NULL);
    struct stat status;

    return stat(whole, &status) == 0 ? status.st_size : 0;
}

static void keep_log_on_close(Store *store, bool keeps)
{
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)keeps, NULL);
}

static bool connect_to_file(Store *store, GError **error)
{
    bool has_log = size_of(store->path, "-wal") > 0;
    int64_t version = 0;

    /* SQLite would delete the log, and start afresh. A file of one byte it takes for empty. */
    if (size_of(store->path, "") <= 1 && (has_log || store_count_read(store->count) > 0))
        return fail_as_damaged(store, "it is missing or empty, though it has been in use", error);

    /* It holds users' environments. SQLite gives its other files the mode of this one. */
    int fd = open(store->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", store->path);
    fd_close(&fd);
    if (sqlite3_open_v2(store->path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return store_fail(store, "open", error);
    keep_log_on_close(store, has_log);
    if (!check(store, &version, error) || !migrate(store, version, error))
        return false;
    if (!read_number(store, "SELECT max(seq) FROM sqlite_sequence WHERE name = 'jobs'",
                     &store->last_id))
        return store_fail(store, "read", error);
    return true;
}

static void finalize(void *query)
{
    sqlite3_finalize(query);
}

Store *store_open(const char *path, GError **error)
{
    g_autoptr(Store) store = g_new0(Store, 1);

    store->path = g_strdup(path);
    store->count = store_count_new(path);
    store->queries = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    return connect_to_file(store, error) ? g_steal_pointer(&store) : NULL;
}

void store_free(Store *store)
{
    g_hash_table_unref(store->queries);
    sqlite3_close(store->db);
    store_count_free(store->count);
    g_free(store->path);
    g_free(store);
}

int64_t store_last_id(const Store *store)
{
    return store->last_id;
}

const char *store_path(const Store *store)
{
    return store->path;
}

Query *store_query(Store *store, const char *sql, GError **error)
{
    Query *query = g_hash_table_lookup(store->queries, sql);

    if (query)
        return query;
    if (sqlite3_prepare_v2(store->db, sql, -1, &query, NULL) != SQLITE_OK) {
        store_fail(store, "read", error);
        return NULL;
    }
    g_hash_table_insert(store->queries, (void *)sql, query);
    return query;
}

bool store_run(Store *store, Query *query, GError **error)
{
    bool ok = sqlite3_step(query) == SQLITE_DONE || store_fail(store, "write to", error);

    sqlite3_reset(query);
    return ok;
}

int store_n_changes(const Store *store)
{
    return sqlite3_changes(store->db);
}

static bool count_commit(Store *store, GError **error)
{
    Query *query = store_query(store, "UPDATE commits SET count = ?", error);

    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, ++store->n_commits);
    return store_run(store, query, error);
}

static bool commit(Store *store, GError **error)
{
    if (!count_commit(store, error))
        return false;
    if (execute(store, "COMMIT")) {
        store_count_write(store->count, store->n_commits);
        keep_log_on_close(store, false);
        return true;
    }

    bool is_in_log = sqlite3_extended_errcode(store->db) == SQLITE_IOERR_FSYNC;
    store_fail(store, "write to", error);
    execute(store, "ROLLBACK");
    /* After a crash the refused change would count as made, unless another has overwritten it. */
    if (is_in_log)
        count_commit(store, NULL);
    return false;
}

bool store_transact(Store *store, StoreWriteFunc *write, void *data, GError **error)
{
    int n_changes = sqlite3_total_changes(store->db);

    if (!execute(store, "BEGIN"))
        return store_fail(store, "write to", error);

    bool is_done = write(store, data, error) &&
                   (sqlite3_total_changes(store->db) == n_changes || commit(store, error));
    if (!sqlite3_get_autocommit(store->db))
        execute(store, "ROLLBACK");
    return is_done;
}

bool store_add_tables(Store *store, const char *module, const char *const *migrations,
                      size_t n_migrations, GError **error)
{
    g_autofree char *select =
        g_strdup_printf("SELECT max(version) FROM modules WHERE name = '%s'", module);
    int64_t version = 0;

    if (!read_number(store, select, &version))
        return store_fail(store, "read", error);
    if (!check_version(store, version, n_migrations, error))
        return false;
    for (; version < (int64_t)n_migrations; version++) {
        g_autofree char *mark =
            g_strdup_printf("REPLACE INTO modules VALUES ('%s', %d)", module, (int)version + 1);

        if (!apply_migration(store, migrations[version], mark, error))
            return false;
    }
    return true;
}
