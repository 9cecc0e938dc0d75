/* The jobs on disk, in SQLite. What store_save() has accepted survives a loss of power. */
#pragma once

#include "daemon/job.h"
#include "daemon/launch.h"

typedef struct Store Store;

/* Takes @job. */
typedef void StoreJobFunc(Job *job, void *data);

/* Opens or makes the store, brings an old one up to date, and refuses a newer one. */
Store *store_open(const char *path, GError **error);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* Returns the highest id that had been used when the store was opened. */
int64_t store_last_id(const Store *store);

/* Writes all of @jobs, with any unsaved launches, or none of them. */
bool store_save(Store *store, const GPtrArray *jobs, GError **error);

/* These fail with ERROR_NOT_FOUND for an unknown id. The caller frees the result. */
Job *store_load_job(Store *store, int64_t id, GError **error);
Launch *store_load_launch(Store *store, int64_t id, GError **error);

/* Calls @func for every job that has not ended, or for all, by rising id. */
bool store_each_job(Store *store, bool with_ended, StoreJobFunc *func, void *data, GError **error);
