/* How busy each GPU was, over a fixed stretch of the past. Times are seconds since the epoch. */
#pragma once

#include "gpu/inventory.h"

typedef struct BusyLog BusyLog;

BusyLog *busy_log_new(unsigned keep_s);
void busy_log_free(BusyLog *log);

void busy_log_add(BusyLog *log, const Inventory *inventory, double now);

/* Appends step_s, busy_from and busy_percent, for the last @span_s, to an open JSON object. */
void busy_log_write(const BusyLog *log, GString *out, unsigned n_gpus, double now, unsigned span_s);
