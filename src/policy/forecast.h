/* When the waiting jobs should start. Pure: it plays placement forward on the predicted times. */
#pragma once

#include "policy/placement.h"

/*
 * Writes for each waiter the seconds until it starts, if predictions hold and no job arrives. That
 * is INFINITY if it depends on a job of unknown length or one that the snapshot leaves out, or lies
 * too far ahead. It may stop as soon as it knows about the job @until, unless that is 0.
 */
void forecast_starts(const Snapshot *snapshot, const Agenda *agenda, int64_t until,
                     double *starts_s);
