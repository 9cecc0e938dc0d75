/*
 * Sets the GPUs of each type that users are owed, round by round, while two or more compete for
 * mixed GPUs. The policy then follows that. docs/mixed-gpus.md describes the outcome.
 */
#pragma once

#include "daemon/shares/share_books.h"

/* Fails if the share_policy of @config is unknown. */
bool rounds_check(const Config *config, GError **error);

/* Make it after the speedometer, and free it after the queue. */
Rounds *rounds_new(Daemon *daemon, GError **error);
void rounds_free(Rounds *rounds);

/* Call it after each speedometer_read(), with its result. */
void rounds_tick(Rounds *rounds, bool has_new_speeds);

/* Returns a snapshot's owed GPUs for the users @uids, or NULL. The caller frees them. */
double *rounds_owed(const Rounds *rounds, const GArray *uids, unsigned n_types);

/* Returns the GPUs of all types that the user is owed in this round; 0 outside of rounds. */
double rounds_owed_to(const Rounds *rounds, uid_t uid);

/*
 * Returns a new reference to what "usage" shows of the shares over a period, as for
 * share_books_report(). It is null on a machine with one type of GPU.
 */
json_t *rounds_view(const Rounds *rounds, int64_t since, int64_t until, GError **error);
