/* Jobs and launches as rows. */
#include "daemon/store/store.h"
#include "job/dependency.h"
#include "job/job_array.h"
#include "job/job_moves.h"
#include "util/error.h"

/* bind_job() and read_job() go through these in order. */
#define COLUMNS                                                                                    \
    "id, uid, name, request, state, reason, exit_code, submitted_at, started_at, ended_at, "       \
    "grants, boot_id, uuid, port, gpu_time_s, peak_bytes, warnings, dependency, tasks, array_id, " \
    "array_index, n_restarts, n_retries, earlier_gpu_time_s, is_held_by_admin, "                   \
    "name_in_paths, has_end_command, energy_j, needed_bytes, guest, moves"
#define PLACES "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?"
#define SELECT_JOBS "SELECT " COLUMNS " FROM jobs "

static void bind_text(Query *query, int position, const char *text)
{
    sqlite3_bind_text(query, position, text, -1, SQLITE_STATIC);
}

/* Takes @value, which may be NULL. */
static void bind_json(Query *query, int position, json_t *value)
{
    sqlite3_bind_text(query, position, value ? json_to_text(value, false) : NULL, -1, g_free);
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
    json_t *warnings = json_array();
    int position = 1, n_warnings = N_WARNING_KINDS;

    while (n_warnings > 0 && !job->warnings[n_warnings - 1])
        n_warnings--;
    for (int kind = 0; kind < n_warnings; kind++)
        json_array_append_new(warnings, json_from_bytes(job->warnings[kind]));

    sqlite3_bind_int64(query, position++, job->id);
    sqlite3_bind_int64(query, position++, job->uid);
    bind_text(query, position++, job->name);
    bind_json(query, position++, request_to_stored(&job->request));
    bind_text(query, position++, job_state_name(job->state));
    bind_text(query, position++, job->reason);
    bind_unless(query, position++, job->exit_code, JOB_NO_EXIT_CODE);
    sqlite3_bind_double(query, position++, job->submitted_at);
    bind_unless(query, position++, job->started_at, 0);
    bind_unless(query, position++, job->ended_at, 0);
    bind_json(query, position++, grants_to_json(job->grants, job->n_grants));
    bind_text(query, position++, job->boot_id);
    bind_text(query, position++, job->uuid);
    sqlite3_bind_int64(query, position++, job->port);
    sqlite3_bind_double(query, position++, job->gpu_time_s);
    sqlite3_bind_int64(query, position++, (int64_t)job->peak_bytes);
    bind_json(query, position++, warnings);
    sqlite3_bind_text(query, position++, dependency_to_text(job->dependency), -1, g_free);
    bind_json(query, position++, job->array ? job_array_to_json(job->array) : NULL);
    sqlite3_bind_int64(query, position++, job->array_id);
    sqlite3_bind_int64(query, position++, job->array_index);
    sqlite3_bind_int64(query, position++, job->n_restarts);
    sqlite3_bind_int64(query, position++, job->n_retries);
    sqlite3_bind_double(query, position++, job->earlier_gpu_time_s);
    sqlite3_bind_int(query, position++, job->is_held_by_admin);
    bind_text(query, position++, job->name_in_paths);
    sqlite3_bind_int(query, position++, job->has_end_command);
    sqlite3_bind_double(query, position++, job->energy_j);
    sqlite3_bind_int64(query, position++, (int64_t)job->needed_bytes);
    bind_json(query, position++, job->guest ? guest_to_json(job->guest) : NULL);
    bind_json(query, position, job_moves_to_json(job));
}

bool store_put_job(Store *store, const Job *job, GError **error)
{
    Query *query = store_query(store, "REPLACE INTO jobs (" COLUMNS ") VALUES (" PLACES ")", error);

    if (!query)
        return false;
    bind_job(query, job);
    if (!store_run(store, query, error))
        return false;
    if (!job->unsaved_launch)
        return true;

    query = store_query(store, "REPLACE INTO launches VALUES (?,?)", error);
    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, job->id);
    bind_text(query, 2, job->unsaved_launch);
    return store_run(store, query, error);
}

static const char *column_text(Query *query, int column)
{
    return (const char *)sqlite3_column_text(query, column);
}

static json_t *column_json(Query *query, int column)
{
    return json_loads(column_text(query, column), 0, NULL);
}

/* Reads the columns from "dependency" on. */
static bool read_relations(Job *job, Query *query, int column)
{
    const char *dependency = column_text(query, column++);

    if (dependency && !(job->dependency = dependency_parse(dependency, NULL)))
        return false;
    if (column_text(query, column)) {
        g_autoptr(json_t) tasks = column_json(query, column);

        job->array = job_array_from_json(tasks);
        if (!job->array)
            return false;
    }
    column++;
    job->array_id = sqlite3_column_int64(query, column++);
    job->array_index = (unsigned)sqlite3_column_int64(query, column++);
    job->n_restarts = (unsigned)sqlite3_column_int64(query, column++);
    job->n_retries = (unsigned)sqlite3_column_int64(query, column++);
    job->earlier_gpu_time_s = sqlite3_column_double(query, column++);
    job->is_held_by_admin = sqlite3_column_int(query, column++);
    job->name_in_paths = g_strdup(column_text(query, column++));
    job->has_end_command = sqlite3_column_int(query, column++);
    job->energy_j = sqlite3_column_double(query, column++);
    job->needed_bytes = (uint64_t)sqlite3_column_int64(query, column++);
    if (column_text(query, column)) {
        g_autoptr(json_t) guest = column_json(query, column);

        if (!(job->guest = guest_from_json(guest)))
            return false;
    }
    if (!column_text(query, ++column))
        return true;

    g_autoptr(json_t) moves = column_json(query, column);
    return job_moves_from_json(job, moves);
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
    g_autoptr(json_t) warnings = column_json(query, column++);
    for (size_t kind = 0; kind < N_WARNING_KINDS; kind++)
        job->warnings[kind] = json_to_bytes(json_array_get(warnings, kind));

    if (job->state == JOB_N_STATES || !request ||
        !grants_from_json(grants, &job->grants, &job->n_grants) ||
        !read_relations(job, query, column) || !request_from_stored(&job->request, request)) {
        error_set(error, ERROR_FAILED, "the row of job %" G_GINT64_FORMAT " in %s is damaged",
                  job->id, store_path(store));
        return NULL;
    }
    return g_steal_pointer(&job);
}

static bool find_row(Store *store, Query *query, int64_t id, GError **error)
{
    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, id);

    int result = sqlite3_step(query);
    if (result == SQLITE_DONE)
        return fail(error, ERROR_NOT_FOUND,
                    "there is no job %" G_GINT64_FORMAT "; 'fairslice ps --all' lists them", id);
    return result == SQLITE_ROW || store_fail(store, "read", error);
}

Job *store_load_job(Store *store, int64_t id, GError **error)
{
    g_autoptr(Query) query = store_query(store, SELECT_JOBS "WHERE id = ?", error);

    return find_row(store, query, id, error) ? read_job(store, query, error) : NULL;
}

Job *store_load_outline(Store *store, int64_t id, GError **error)
{
    g_autoptr(Query) query =
        store_query(store, "SELECT state, array_id, array_index FROM jobs WHERE id = ?", error);

    if (!find_row(store, query, id, error))
        return NULL;

    Job *job = job_new();
    job->id = id;
    job->state = job_state_from_name(column_text(query, 0));
    job->array_id = sqlite3_column_int64(query, 1);
    job->array_index = (unsigned)sqlite3_column_int64(query, 2);
    return job;
}

Launch *store_load_launch(Store *store, int64_t id, GError **error)
{
    g_autoptr(Query) query =
        store_query(store, "SELECT launch FROM launches WHERE job_id = ?", error);

    if (!find_row(store, query, id, error))
        return NULL;
    return launch_from_text(column_text(query, 0), error);
}

static bool each_row(Store *store, Query *rows, StoreJobFunc *func, void *data, GError **error)
{
    g_autoptr(Query) query = rows;
    int result;

    if (!query)
        return false;
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        Job *job = read_job(store, query, error);

        if (!job)
            return false;
        func(job, data);
    }
    return result == SQLITE_DONE || store_fail(store, "read", error);
}

bool store_each_job(Store *store, StoreJobFunc *func, void *data, GError **error)
{
    const char *sql = SELECT_JOBS "WHERE ended_at IS NULL ORDER BY id";

    return each_row(store, store_query(store, sql, error), func, data, error);
}

bool store_some_jobs(Store *store, int64_t after_id, int64_t last_id, unsigned most,
                     StoreJobFunc *func, void *data, GError **error)
{
    Query *query = store_query(
        store, SELECT_JOBS "WHERE id > ? AND id <= ? AND tasks IS NULL ORDER BY id LIMIT ?", error);

    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, after_id);
    sqlite3_bind_int64(query, 2, last_id);
    sqlite3_bind_int64(query, 3, most);
    return each_row(store, query, func, data, error);
}
