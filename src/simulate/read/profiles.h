/* The GPU memory and utilisation of each model. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t mem_bytes;
    double mem_fraction;
    double utilisation;
} ModelProfile;

/*
 * Returns a table from a model's name, in any case, to its ModelProfile. With a column batch_size,
 * a row is for "MODEL (batch size B)", and the smallest batch also for the bare name.
 */
GHashTable *profiles_read(const char *path, GError **error);
