/*
 * The number of the store's latest commit, kept in a small file beside it.
 *
 * SQLite takes a log that is damaged, cut short or missing for one that ends early, and opens the
 * database as it was before. Jobs would be lost, and others run again. The number is written only
 * after its commit is on disk, so a store that is behind it has lost something. It is never
 * flushed: a number that is too low, or unreadable, only checks less.
 */
#pragma once

#include <stdint.h>

#define STORE_COUNT_SUFFIX "-count"

typedef struct StoreCount StoreCount;

/* This makes no file. The caller frees the result. */
StoreCount *store_count_new(const char *store_path);
void store_count_free(StoreCount *count);

/* Returns 0 if there is none. */
int64_t store_count_read(const StoreCount *count);

void store_count_write(StoreCount *count, int64_t n_commits);
