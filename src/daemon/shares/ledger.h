/*
 * What each user's jobs have cost: the decayed usage that orders the queue, and totals for every
 * quarter of an hour, which outlive the jobs' own records.
 */
#pragma once

#include "daemon/daemon.h"

#define LEDGER_PERIOD_S 900

/* Times are in seconds, summed over GPUs. policy/usage.h says what a job costs. */
typedef struct {
    uid_t uid;
    double cost_s;
    double busy_s;
    double reserved_s;
    int64_t n_started; /* jobs that started for the first time */
    double wait_s;     /* from their submission until then */
    double longest_wait_s;
    double energy_j;
} LedgerTotals;

/* Make it before running jobs are adopted, and free it after the queue. */
Ledger *ledger_new(Daemon *daemon, GError **error);
void ledger_free(Ledger *ledger);

/* Charges the running jobs up to now. */
void ledger_meter(Ledger *ledger);

/* Adds energy that the user's jobs have just used. */
void ledger_add_energy(Ledger *ledger, uid_t uid, double energy_j);

/* Returns the user's decayed usage in GPU-seconds, with running jobs as last metered. */
double ledger_usage_s(const Ledger *ledger, uid_t uid);

/*
 * Returns LedgerTotals by rising uid, over the periods that start in [@since, @until).
 * The caller frees the array.
 */
GArray *ledger_report(Ledger *ledger, int64_t since, int64_t until, GError **error);

/*
 * Selects the rows that make up a span of time: its whole days from the table BOOKS_days, and its
 * two ends from BOOKS_periods. ledger_bind_span() gives the statement its parameters.
 */
#define LEDGER_SELECT_SPAN(COLUMNS, BOOKS)                                                         \
    "SELECT " COLUMNS " FROM " BOOKS "_periods WHERE period >= ?1 AND period < ?2 UNION ALL "      \
    "SELECT " COLUMNS " FROM " BOOKS "_days WHERE day >= ?2 / 86400 AND day < ?3 / 86400 "         \
    "UNION ALL SELECT " COLUMNS " FROM " BOOKS "_periods WHERE period >= ?3 AND period < ?4"

void ledger_bind_span(Query *query, int64_t since, int64_t until);

/* Returns how many GPUs' worth of memory the job has reserved. */
double ledger_reserved_gpus(const Daemon *daemon, const Job *job);

/* Charges @uid for a process outside the queue, which had these parts of a GPU for @elapsed_s. */
void ledger_charge_bypass(Ledger *ledger, uid_t uid, double busy, double reserved,
                          double elapsed_s);

/* Call these before and after a running job's grants or caps change. */
void ledger_settle(Ledger *ledger, const Job *job);
void ledger_reprice(Ledger *ledger, const Job *job);
