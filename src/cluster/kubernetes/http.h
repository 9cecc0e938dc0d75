/* A server on a thread of its own, which answers POSTs of JSON, and GET /healthz. */
#pragma once

#include "util/json.h"

/* Returns the reply, which the server frees, or NULL for an unknown @path. */
typedef json_t *HttpFunc(const char *path, json_t *body, void *data);

typedef struct {
    HttpFunc *on_post;
    void *data;
    /* If any: it is answered on several other threads, so that it delays nothing. */
    const char *slow_path;
} HttpService;

typedef struct HttpServer HttpServer;

/* @address is HOST:PORT. It speaks TLS if it has a @cert_path. It stops after api_stop_all(). */
HttpServer *http_server_start(const char *address, const char *cert_path, const char *key_path,
                              HttpService service, GError **error);
void http_server_free(HttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)
