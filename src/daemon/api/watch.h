/* Clients that follow a job. */
#pragma once

#include "daemon/api/server.h"

typedef struct Watches Watches;

Watches *watches_new(Daemon *daemon);

/* Cuts the streams short, so that their clients try again. */
void watches_free(Watches *watches);

/* Starts to answer @call, whose job must exist. */
void watches_add(Watches *watches, const Call *call);

/* Starts to answer @call with each of the jobs @ids (int64_t), which must exist, as it ends. */
bool watches_add_ends(Watches *watches, const Call *call, GArray *ids, GError **error);

/* Tells every client whose job has changed. */
void watches_update(Watches *watches);
