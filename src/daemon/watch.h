/* Clients that follow a job. */
#pragma once

#include "daemon/server.h"

typedef struct Watches Watches;

Watches *watches_new(Daemon *daemon);

/* Cuts the streams short, so that their clients try again. */
void watches_free(Watches *watches);

/* Starts to answer @call, whose job must exist. */
void watches_add(Watches *watches, const Call *call);

/* Tells every client whose job has changed. */
void watches_update(Watches *watches);
