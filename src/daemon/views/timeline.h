/* Which jobs were on which GPUs lately, and how busy those were. Its memory is bounded. */
#pragma once

#include "daemon/daemon.h"

#define TIMELINE_MAX_SPAN_S 86400

/* Make it before running jobs are adopted, and free it after the queue. */
Timeline *timeline_new(Daemon *daemon);
void timeline_free(Timeline *timeline);

/* Adds the last stay of a job that ended before this daemon started. */
void timeline_recall(Timeline *timeline, const Job *job);

/* Call it after each reading of the meters. */
void timeline_update(Timeline *timeline);

/* Appends the members that docs/api.md describes, for the last @span_s, to an open JSON object. */
void timeline_write(const Timeline *timeline, GString *out, unsigned span_s);
