/* Processes that use a managed GPU without the queue: their owners are charged, and told. */
#pragma once

#include "daemon/daemon.h"

Bypasses *bypasses_new(Daemon *daemon);
void bypasses_free(Bypasses *bypasses);

/* Call it after each census_take(). */
void bypasses_review(Bypasses *bypasses);
