/* What the halves of the ledger share: ledger.c does the sums, and ledger_store.c keeps them. */
#pragma once

#include "daemon/shares/ledger.h"
#include "policy/usage.h"

/* What one run of a job has been charged. It is saved with the charges, so none is made twice. */
typedef struct {
    int64_t job_id;
    double reserved_gpus;
    double until;
    double cost_s;
    double busy_s;
    double earlier_s; /* what other sizes reserved, less this one for their time; not stored */
    bool knows_earlier;
    bool owes_start; /* the job's start and wait are yet to be counted */
    bool is_unsaved;
    bool is_stored;
} Tab;

typedef struct {
    Usage usage;
    bool is_unsaved;
} Score;

/* What is to be added to one user's totals for one period. */
typedef struct {
    int64_t key;
    int64_t period; /* its start, in seconds since the epoch */
    LedgerTotals totals;
} Posting;

struct Ledger {
    Daemon *daemon;
    GHashTable *tabs;     /* from a pointer to the job's id */
    GHashTable *scores;   /* from a uid */
    GHashTable *postings; /* from a pointer to the key; those that are unsaved */
    GArray *closed;       /* int64_t: jobs whose stored tabs are to be deleted */
    struct event *tick;
};

bool ledger_load(Ledger *ledger, GError **error);
StoreWriteFunc ledger_save;
void ledger_mark_saved(void *ledger);
