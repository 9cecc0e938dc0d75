/* The jobs on disk, in SQLite. What store_transact() has accepted survives a loss of power. */
#pragma once

#include <sqlite3.h>

#include "daemon/store/launch.h"
#include "job/job.h"

typedef struct Store Store;

/* One use of a prepared statement. With g_autoptr it is reset when the use goes out of scope. */
typedef sqlite3_stmt Query;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, sqlite3_reset)

typedef bool StoreWriteFunc(Store *store, void *data, GError **error);

/* Takes @job. */
typedef void StoreJobFunc(Job *job, void *data);

/*
 * Opens or makes the store, and brings an old one up to date. It reads all of it, and refuses one
 * that is damaged, has lost commits or is newer, without changing it.
 */
Store *store_open(const char *path, GError **error);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* Returns the highest id that had been used when the store was opened. */
int64_t store_last_id(const Store *store);

const char *store_path(const Store *store);

/*
 * Gives a @module tables of its own. Entry N of @migrations takes them from version N to N + 1; a
 * store with a later version is refused. Write to them from a QueueObserver's on_save.
 */
bool store_add_tables(Store *store, const char *module, const char *const *migrations,
                      size_t n_migrations, GError **error);

/* Returns the statement for the string constant @sql, or NULL. The store prepares it once. */
Query *store_query(Store *store, const char *sql, GError **error);

/* Runs a statement that returns no rows, and resets it. */
bool store_run(Store *store, Query *query, GError **error);

/* Returns how many rows the latest statement changed. */
int store_n_changes(const Store *store);

/* Sets SQLite's latest error, as "cannot @action PATH", and returns false. */
bool store_fail(const Store *store, const char *action, GError **error);

/* Commits all that @write writes, or none of it. */
bool store_transact(Store *store, StoreWriteFunc *write, void *data, GError **error);

/* Writes the job, with its launch if that is unsaved. */
bool store_put_job(Store *store, const Job *job, GError **error);

/* These fail with ERROR_NOT_FOUND for an unknown id. The caller frees the result. */
Job *store_load_job(Store *store, int64_t id, GError **error);
Launch *store_load_launch(Store *store, int64_t id, GError **error);

/* As store_load_job(), but quickly, with only the job's id, state and place in an array. */
Job *store_load_outline(Store *store, int64_t id, GError **error);

/* Calls @func by rising id for all that has not ended, the heads of arrays included. */
bool store_each_job(Store *store, StoreJobFunc *func, void *data, GError **error);

/* Calls @func for the first jobs and tasks after @after_id and up to @last_id, without heads. */
bool store_some_jobs(Store *store, int64_t after_id, int64_t last_id, unsigned most,
                     StoreJobFunc *func, void *data, GError **error);
