/* Every move of every job, with its reason and cost. A job's entries go when it does. */
#pragma once

#include "daemon/daemon.h"

typedef struct MoveHistory MoveHistory;

/* Free it after the queue. */
MoveHistory *move_history_new(Daemon *daemon, GError **error);
void move_history_free(MoveHistory *history);

/* Enters the job's trip, which ends now. @from and @to go by its grants, and may be NULL. */
void move_history_add(MoveHistory *history, const Job *job, const Grant *from, const Grant *to);

/*
 * Returns the job's entries, the oldest first, as docs/api.md describes them. The list is text,
 * since jansson's values would take far more memory. The caller frees it.
 */
char *move_history_list(const MoveHistory *history, const Job *job);
