/*
 * What the controller has done to jobs, and the tenants' books, in one JSON file. An order is
 * written down before it is given, so no crash can leave a job held that the ledger does not know.
 */
#pragma once

#include "util/json.h"

/* The controller's mark on one job. */
typedef struct {
    char *features;      /* that its user asked for */
    bool is_held;        /* it may be, by the controller */
    double signalled_at; /* it is to be requeued; or 0 */
    double running_at;   /* since when it has been seen to run, or 0 */
} Mark;

typedef struct {
    char *path;
    int lock;
    GHashTable *marks; /* by job id */
    json_t *books;
} Ledger;

/* Locks the folder, unless it @only_reads. Call ledger_clear() either way. */
bool ledger_open(Ledger *ledger, const char *folder, bool only_reads, GError **error);
bool ledger_save(const Ledger *ledger, const json_t *books, GError **error);
void ledger_clear(Ledger *ledger);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ledger, ledger_clear)

Mark *ledger_add(Ledger *ledger, const char *id, const char *features);
