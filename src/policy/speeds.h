/*
 * Remembers how fast similar jobs ran on each type of GPU, so that they need not all be measured.
 * Pure. The caller says by a key which jobs are similar, as by user, name and number of GPUs.
 *
 * Only the ratios between types are kept, since similar jobs may count their progress differently.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Beyond this, the key that was used least lately is forgotten. */
#define SPEEDS_MAX_KEYS 4096

typedef struct Speeds Speeds;

Speeds *speeds_new(unsigned n_kinds);
void speeds_free(Speeds *speeds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Speeds, speeds_free)

/* Takes note of one job's @measured speeds by type, 0 where unknown. It needs two to learn from. */
void speeds_note(Speeds *speeds, const char *key, const double *measured);

/*
 * Fills the zeros in a job's @known speeds from similar jobs, in the job's own unit if it has any
 * speed yet. Returns whether it filled any.
 */
bool speeds_complete(Speeds *speeds, const char *key, double *known);

/* Returns the mean over all keys by type, 0 where unknown, for a snapshot's typical_speeds. */
const double *speeds_typical(const Speeds *speeds);
