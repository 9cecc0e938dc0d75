/*
 * The connections of each user, and their limits: how many there are, how much memory their
 * requests and replies hold, and how long a request may take to arrive.
 */
#pragma once

#include <event2/http.h>

#include "daemon/daemon.h"

#define HTTP_TOO_MANY_REQUESTS 429

typedef struct Clients Clients;

/* Looks after every connection that @http accepts. Free the result after @http. */
Clients *clients_new(Daemon *daemon, struct evhttp *http);
void clients_free(Clients *clients);

/* Notes that @request has arrived in full. Fails if it must not be served. */
bool clients_admit(Clients *clients, struct evhttp_request *request, GError **error);
