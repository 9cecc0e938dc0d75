/* HTTP on the Unix socket: listening, routing and replying. docs/api.md describes the API. */
#pragma once

#include <event2/http.h>

#include "daemon/api/peer.h"
#include "daemon/daemon.h"

/* One request, for as long as its handler runs. */
typedef struct {
    Daemon *daemon;
    struct evhttp_request *request;
    Peer peer;
    int64_t job_id; /* from the path, where that has one */
} Call;

/* Either answers the call, now or later, or fails and leaves the answer to the server. */
typedef bool Handler(const Call *call, GError **error);

/* Takes the socket's path, unless a live daemon has it. Clients queue up until server_open(). */
Server *server_new(Daemon *daemon, GError **error);
void server_free(Server *server);

/* Starts to accept connections. Only the first call does so, and it returns true. */
bool server_open(Server *server);

/* Stops accepting them for good. Requests that have arrived are still answered. */
void server_close(Server *server);

/* Takes @value. */
void call_reply(const Call *call, json_t *value);

/* @text is the whole body, and stays the caller's. */
void call_reply_with_text(const Call *call, const GString *text);

/* @open_object is the text of one that lacks only its closing brace. */
void call_reply_with_object(const Call *call, GString *open_object);

/* Answers with the job, or with the store's error, once the changes made so far are committed. */
void call_reply_after_commit(const Call *call, int64_t job_id);

/* Answers with a line for the call's job now and at each change, until the job has ended. */
void call_watch(const Call *call);

/* Answers with a line for each of the jobs @ids (int64_t) as it ends. */
bool call_watch_ends(const Call *call, GArray *ids, GError **error);
