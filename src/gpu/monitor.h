/* Polls the GPUs through the driver worker, and replaces a worker that hangs or dies. */
#pragma once

#include <event2/event.h>

#include "gpu/inventory.h"

typedef struct Monitor Monitor;

/* Called after every poll, and after every failure. */
typedef void MonitorFunc(void *data);

/*
 * The first call of @on_news comes from the loop, within three times @timeout_s. It takes
 * @recalled, which may be NULL, and goes by it for GPUs that are lost at the first reading.
 */
Monitor *monitor_new(struct event_base *base, double timeout_s, Inventory *recalled,
                     MonitorFunc *on_news, void *data);
void monitor_free(Monitor *monitor);

/* Returns the last good reading, which is empty if there was none. It lasts until the next. */
const Inventory *monitor_inventory(const Monitor *monitor);

/* Returns why the reading is out of date, or NULL if it is fresh. */
const char *monitor_problem(const Monitor *monitor);

/* Whether the driver has been read yet, or has failed to be. */
bool monitor_has_reported(const Monitor *monitor);

/* Sets the problem of a GPU in the present reading; with NULL, back to the driver's own. */
void monitor_set_problem(Monitor *monitor, unsigned index, const char *problem);

/* Changes the time that the worker has for an answer. */
void monitor_set_timeout(Monitor *monitor, double timeout_s);

/* Asks for a reading that is taken after this call, without waiting for the next regular one. */
void monitor_refresh(Monitor *monitor);
