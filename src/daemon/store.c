/*
 * The schema and its statements. The database is locked for one process, which spares WAL its
 * shared memory and so lets the state folder lie on NFS.
 */
#include "daemon/store.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "page/job_page.h"
#include "util/error.h"
#include "util/fd.h"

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
};

/* bind_job() and read_job() go through these in order. */
#define COLUMNS                                                                                    \
    "id, uid, name, request, state, reason, exit_code, submitted_at, started_at, ended_at, "       \
    "grants, boot_id, uuid, port, gpu_time_s, peak_bytes, warnings"

typedef enum {
    PUT_JOB,
    PUT_LAUNCH,
    GET_JOB,
    GET_LAUNCH,
    GET_LIVE_JOBS,
    GET_ALL_JOBS,
    N_STATEMENTS,
} Statement;

static const char *const STATEMENTS[N_STATEMENTS] = {
    [PUT_JOB] = ("REPLACE INTO jobs (" COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)"),
    [PUT_LAUNCH] = "REPLACE INTO launches VALUES (?,?)",
    [GET_JOB] = ("SELECT " COLUMNS " FROM jobs WHERE id = ?"),
    [GET_LAUNCH] = "SELECT launch FROM launches WHERE job_id = ?",
    [GET_LIVE_JOBS] = ("SELECT " COLUMNS " FROM jobs WHERE ended_at IS NULL ORDER BY id"),
    [GET_ALL_JOBS] = ("SELECT " COLUMNS " FROM jobs ORDER BY id"),
};

struct Store {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *statements[N_STATEMENTS];
    int64_t last_id;
};

/* One use of a prepared statement, which is reset when the use goes out of scope. */
typedef sqlite3_stmt Query;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, sqlite3_reset)

static bool store_fail(const Store *store, const char *action, GError **error)
{
    return fail(error, ERROR_UNAVAILABLE, "cannot %s %s: %s", action, store->path,
                sqlite3_errmsg(store->db));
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

static bool migrate(Store *store, GError **error)
{
    const int64_t latest = G_N_ELEMENTS(MIGRATIONS);
    int64_t version = 0;

    if (!execute(store, "PRAGMA locking_mode = EXCLUSIVE") ||
        !read_number(store, "PRAGMA user_version", &version))
        return store_fail(store, "read", error);
    if (version > latest || version < 0)
        return fail(error, ERROR_FAILED,
                    "%s is from a newer fairslice (schema %d, while this one knows %d); upgrade "
                    "fairslice, or choose another --state-dir",
                    store->path, (int)version, (int)latest);
    if (!execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"))
        return store_fail(store, "write to", error);
    for (; version < latest; version++) {
        g_autofree char *sql = g_strdup_printf("BEGIN; %s PRAGMA user_version = %d; COMMIT",
                                               MIGRATIONS[version], (int)version + 1);

        if (!execute(store, sql))
            return store_fail(store, "update the schema of", error);
    }
    return true;
}

static bool connect_to_file(Store *store, GError **error)
{
    /* It holds users' environments. SQLite gives its other files the mode of this one. */
    int fd = open(store->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail_errno(error, "cannot open %s", store->path);
    fd_close(&fd);
    if (sqlite3_open_v2(store->path, &store->db, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
        return store_fail(store, "open", error);
    if (!migrate(store, error))
        return false;
    for (int i = 0; i < N_STATEMENTS; i++) {
        if (sqlite3_prepare_v2(store->db, STATEMENTS[i], -1, &store->statements[i], NULL) !=
            SQLITE_OK)
            return store_fail(store, "read", error);
    }
    if (!read_number(store, "SELECT max(seq) FROM sqlite_sequence WHERE name = 'jobs'",
                     &store->last_id))
        return store_fail(store, "read", error);
    return true;
}

Store *store_open(const char *path, GError **error)
{
    g_autoptr(Store) store = g_new0(Store, 1);

    store->path = g_strdup(path);
    return connect_to_file(store, error) ? g_steal_pointer(&store) : NULL;
}

void store_free(Store *store)
{
    for (int i = 0; i < N_STATEMENTS; i++)
        sqlite3_finalize(store->statements[i]);
    sqlite3_close(store->db);
    g_free(store->path);
    g_free(store);
}

int64_t store_last_id(const Store *store)
{
    return store->last_id;
}

static void bind_text(Query *query, int position, const char *text)
{
    sqlite3_bind_text(query, position, text, -1, SQLITE_STATIC);
}

/* Takes @value. */
static void bind_json(Query *query, int position, json_t *value)
{
    sqlite3_bind_text(query, position, json_to_text(value, false), -1, g_free);
    json_decref(value);
}

static void bind_unless(Query *query, int position, double number, double unset)
{
    if (number == unset)
        sqlite3_bind_null(query, position);
    else
        sqlite3_bind_double(query, position, number);
}

static void bind_job(Query *query, const Job *job)
{
    json_t *grants = json_array(), *warnings = json_array();
    int position = 1;

    for (unsigned i = 0; i < job->n_grants; i++)
        json_array_append_new(grants, json_pack("{s:s s:i s:o}", "uuid", job->grants[i].uuid,
                                                "index", job->grants[i].index, "cap_bytes",
                                                json_from_size(job->grants[i].cap_bytes)));
    for (int kind = 0; kind < N_WARNING_KINDS; kind++)
        json_array_append_new(warnings, json_from_bytes(job->warnings[kind]));

    sqlite3_bind_int64(query, position++, job->id);
    sqlite3_bind_int64(query, position++, job->uid);
    bind_text(query, position++, job->name);
    bind_json(query, position++, request_to_json(&job->request));
    bind_text(query, position++, job_state_name(job->state));
    bind_text(query, position++, job->reason);
    bind_unless(query, position++, job->exit_code, JOB_NO_EXIT_CODE);
    sqlite3_bind_double(query, position++, job->submitted_at);
    bind_unless(query, position++, job->started_at, 0);
    bind_unless(query, position++, job->ended_at, 0);
    bind_json(query, position++, grants);
    bind_text(query, position++, job->boot_id);
    bind_text(query, position++, job->uuid);
    sqlite3_bind_int64(query, position++, job->port);
    sqlite3_bind_double(query, position++, job->gpu_time_s);
    sqlite3_bind_int64(query, position++, (int64_t)job->peak_bytes);
    bind_json(query, position, warnings);
}

static bool put_job(Store *store, const Job *job)
{
    g_autoptr(Query) job_query = store->statements[PUT_JOB];
    g_autoptr(Query) launch_query = store->statements[PUT_LAUNCH];

    bind_job(job_query, job);
    if (sqlite3_step(job_query) != SQLITE_DONE)
        return false;
    if (!job->unsaved_launch)
        return true;
    sqlite3_bind_int64(launch_query, 1, job->id);
    bind_text(launch_query, 2, job->unsaved_launch);
    return sqlite3_step(launch_query) == SQLITE_DONE;
}

bool store_save(Store *store, const GPtrArray *jobs, GError **error)
{
    bool ok = execute(store, "BEGIN");

    for (unsigned i = 0; ok && i < jobs->len; i++)
        ok = put_job(store, jobs->pdata[i]);
    if (ok && execute(store, "COMMIT"))
        return true;
    store_fail(store, "write to", error);
    execute(store, "ROLLBACK");
    return false;
}

static const char *column_text(Query *query, int column)
{
    return (const char *)sqlite3_column_text(query, column);
}

static json_t *column_json(Query *query, int column)
{
    return json_loads(column_text(query, column), 0, NULL);
}

static bool read_grants(Job *job, const json_t *grants)
{
    if (!json_is_array(grants) || json_array_size(grants) > PAGE_MAX_DEVICES)
        return false;
    job->n_grants = (unsigned)json_array_size(grants);
    job->grants = g_new0(Grant, job->n_grants);
    for (unsigned i = 0; i < job->n_grants; i++) {
        const json_t *entry = json_array_get(grants, i);
        const char *uuid = json_get_string(entry, "uuid");

        if (!uuid)
            return false;
        g_strlcpy(job->grants[i].uuid, uuid, GPU_UUID_SIZE);
        job->grants[i].index = (unsigned)json_get_int(entry, "index");
        job->grants[i].cap_bytes = (uint64_t)json_get_int(entry, "cap_bytes");
    }
    return true;
}

static Job *read_job(const Store *store, Query *query, GError **error)
{
    g_autoptr(Job) job = job_new();
    int column = 0;

    job->id = sqlite3_column_int64(query, column++);
    job->uid = (uid_t)sqlite3_column_int64(query, column++);
    job->name = g_strdup(column_text(query, column++));
    g_autoptr(json_t) request = column_json(query, column++);
    job->state = job_state_from_name(column_text(query, column++));
    job->reason = g_strdup(column_text(query, column++));
    if (sqlite3_column_type(query, column) != SQLITE_NULL)
        job->exit_code = sqlite3_column_int(query, column);
    column++;
    job->submitted_at = sqlite3_column_double(query, column++);
    job->started_at = sqlite3_column_double(query, column++);
    job->ended_at = sqlite3_column_double(query, column++);
    g_autoptr(json_t) grants = column_json(query, column++);
    job->boot_id = g_strdup(column_text(query, column++));
    job->uuid = g_strdup(column_text(query, column++));
    job->port = (unsigned)sqlite3_column_int(query, column++);
    job->gpu_time_s = sqlite3_column_double(query, column++);
    job->peak_bytes = (uint64_t)sqlite3_column_int64(query, column++);
    g_autoptr(json_t) warnings = column_json(query, column);
    for (size_t kind = 0; kind < N_WARNING_KINDS; kind++)
        job->warnings[kind] = json_to_bytes(json_array_get(warnings, kind));

    if (job->state == JOB_N_STATES || !request || !read_grants(job, grants) ||
        !request_from_json(&job->request, request, NULL)) {
        error_set(error, ERROR_FAILED, "the row of job %" G_GINT64_FORMAT " in %s is damaged",
                  job->id, store->path);
        return NULL;
    }
    return g_steal_pointer(&job);
}

static bool find_row(Store *store, Query *query, int64_t id, GError **error)
{
    sqlite3_bind_int64(query, 1, id);

    int result = sqlite3_step(query);
    if (result == SQLITE_DONE)
        return fail(error, ERROR_NOT_FOUND,
                    "there is no job %" G_GINT64_FORMAT "; 'fairslice ps --all' lists them", id);
    return result == SQLITE_ROW || store_fail(store, "read", error);
}

Job *store_load_job(Store *store, int64_t id, GError **error)
{
    g_autoptr(Query) query = store->statements[GET_JOB];

    return find_row(store, query, id, error) ? read_job(store, query, error) : NULL;
}

Launch *store_load_launch(Store *store, int64_t id, GError **error)
{
    g_autoptr(Query) query = store->statements[GET_LAUNCH];

    if (!find_row(store, query, id, error))
        return NULL;
    return launch_from_text(column_text(query, 0), error);
}

bool store_each_job(Store *store, bool with_ended, StoreJobFunc *func, void *data, GError **error)
{
    g_autoptr(Query) query = store->statements[with_ended ? GET_ALL_JOBS : GET_LIVE_JOBS];
    int result;

    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        Job *job = read_job(store, query, error);

        if (!job)
            return false;
        func(job, data);
    }
    return result == SQLITE_DONE || store_fail(store, "read", error);
}
