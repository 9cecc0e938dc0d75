/* Every request is authenticated and routed here, and every error reply is written here. */
#include "daemon/api/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/api/api.h"
#include "daemon/api/clients.h"
#include "daemon/api/watch.h"
#include "daemon/queue/queue.h"
#include "daemon/settings.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/text.h"
#include "util/unix_socket.h"

#define MAX_HEADER_BYTES 8192

static const struct timeval ACCEPT_PAUSE = {.tv_usec = 200000};

static const struct {
    enum evhttp_cmd_type method;
    const char *path; /* '#' stands for a job's id */
    Handler *handler;
} ROUTES[] = {
    {EVHTTP_REQ_POST, "/v1/jobs", api_submit},
    {EVHTTP_REQ_GET, "/v1/jobs", api_list_jobs},
    {EVHTTP_REQ_GET, "/v1/jobs/#", api_show_job},
    {EVHTTP_REQ_GET, "/v1/jobs/#/watch", api_watch_job},
    {EVHTTP_REQ_POST, "/v1/wait", api_wait_for_jobs},
    {EVHTTP_REQ_POST, "/v1/jobs/#/cancel", api_cancel_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/interrupt", api_interrupt_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/hold", api_hold_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/release", api_release_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/suspend", api_suspend_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/resume", api_resume_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/migrate", api_migrate_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/update", api_update_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/rerun", api_rerun_job},
    {EVHTTP_REQ_POST, "/v1/jobs/#/enter", api_enter_job},
    {EVHTTP_REQ_GET, "/v1/reservations", api_list_reservations},
    {EVHTTP_REQ_POST, "/v1/reservations", api_reserve},
    {EVHTTP_REQ_POST, "/v1/reservations/cancel", api_cancel_reservation},
    {EVHTTP_REQ_POST, "/v1/jobs/#/end", api_end_guest},
    {EVHTTP_REQ_GET, "/v1/guests", api_list_guests},
    {EVHTTP_REQ_POST, "/v1/guests", api_admit_guest},
    {EVHTTP_REQ_POST, "/v1/slurm", api_join_slurm_job},
    {EVHTTP_REQ_POST, "/v1/clean", api_clean},
    {EVHTTP_REQ_GET, "/v1/jobs/#/why", api_explain_job},
    {EVHTTP_REQ_GET, "/v1/usage", api_report_usage},
    {EVHTTP_REQ_GET, "/v1/overview", api_show_overview},
    {EVHTTP_REQ_GET, "/v1/timeline", api_show_timeline},
    {EVHTTP_REQ_GET, "/v1/gpus", api_list_gpus},
    {EVHTTP_REQ_GET, "/v1/daemon", api_show_daemon},
    {EVHTTP_REQ_GET, "/v1/doctor", api_examine},
    {EVHTTP_REQ_POST, "/v1/doctor/reset", api_reset_proof},
    {EVHTTP_REQ_POST, "/v1/drain", api_drain_gpu},
    {EVHTTP_REQ_POST, "/v1/undrain", api_undrain_gpu},
    {EVHTTP_REQ_POST, "/v1/reload", api_reload},
};

struct Server {
    Daemon *daemon;
    struct evhttp *http;
    struct evconnlistener *listener; /* owned by http */
    bool was_opened;
    GArray *deferred; /* Call, waiting for the commit */
    Watches *watches;
    Clients *clients;
};

static void send_json(struct evhttp_request *request, int status, json_t *value)
{
    g_autofree char *text = json_to_text(value, false);

    json_decref(value);
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void send_error(struct evhttp_request *request, const GError *error)
{
    g_autofree char *message = text_safe(error->message);

    send_json(request, error_http_status(error), json_pack("{s:s}", "error", message));
}

void call_reply(const Call *call, json_t *value)
{
    send_json(call->request, HTTP_OK, value);
}

void call_reply_with_text(const Call *call, const GString *text)
{
    evbuffer_add(evhttp_request_get_output_buffer(call->request), text->str, text->len);
    evhttp_send_reply(call->request, HTTP_OK, NULL, NULL);
}

void call_reply_with_object(const Call *call, GString *open_object)
{
    call_reply_with_text(call, g_string_append(open_object, "}\n"));
}

void call_reply_after_commit(const Call *call, int64_t job_id)
{
    Call deferred = *call;

    deferred.job_id = job_id;
    g_array_append_val(call->daemon->server->deferred, deferred);
    queue_ask_for_turn(call->daemon->queue);
}

void call_watch(const Call *call)
{
    watches_add(call->daemon->server->watches, call);
}

/* A failed commit drops new jobs. Changes to the others stay in force, and are tried again. */
static void send_unsaved(const Call *call, const GError *failure)
{
    g_autoptr(GError) error = NULL;

    if (queue_find(call->daemon->queue, call->job_id))
        error_set(&error, ERROR_UNSAVED,
                  "the change to job %" G_GINT64_FORMAT
                  " holds, but a restart would undo it until it can be saved: %s",
                  call->job_id, failure->message);
    send_error(call->request, error ? error : failure);
}

bool call_watch_ends(const Call *call, GArray *ids, GError **error)
{
    return watches_add_ends(call->daemon->server->watches, call, ids, error);
}

static void answer_deferred(Server *server, const GError *failure)
{
    for (unsigned i = 0; i < server->deferred->len; i++) {
        const Call *call = &g_array_index(server->deferred, Call, i);
        g_autoptr(GError) error = NULL;

        if (failure)
            send_unsaved(call, failure);
        else if (!api_show_job(call, &error))
            send_error(call->request, error);
    }
    g_array_set_size(server->deferred, 0);
}

static void on_turn(const GError *error, void *data)
{
    Server *server = data;

    answer_deferred(server, error);
    watches_update(server->watches);
}

static bool matches(const char *pattern, const char *path, int64_t *job_id)
{
    for (; *pattern; pattern++) {
        if (*pattern == '#' && g_ascii_isdigit(*path))
            *job_id = g_ascii_strtoll(path, (char **)&path, 10);
        else if (*pattern != *path++)
            return false;
    }
    return *path == '\0';
}

static bool dispatch(Call *call, GError **error)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(call->request));

    for (size_t i = 0; path && i < G_N_ELEMENTS(ROUTES); i++) {
        if (ROUTES[i].method == evhttp_request_get_command(call->request) &&
            matches(ROUTES[i].path, path, &call->job_id))
            return ROUTES[i].handler(call, error);
    }
    return fail(error, ERROR_NOT_FOUND,
                "fairslice " FAIRSLICE_VERSION "'s daemon has no such request; if fairslice was "
                "upgraded, restart the daemon");
}

static void on_request(struct evhttp_request *request, void *data)
{
    Server *server = data;
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
    Call call = {.daemon = server->daemon, .request = request};
    g_autoptr(GError) error = NULL;

    if (!clients_admit(server->clients, request, &error))
        send_json(request, HTTP_TOO_MANY_REQUESTS, json_pack("{s:s}", "error", error->message));
    else if (!peer_identify(&call.peer, fd, server->daemon->accounts, &error) ||
             !dispatch(&call, &error))
        send_error(request, error);
}

static void on_pause_over(evutil_socket_t fd, short events, void *listener)
{
    evconnlistener_enable(listener);
}

/* When descriptors run out, the socket stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_pause_over, listener,
                    &ACCEPT_PAUSE);
}

static bool clear_stale_socket(const char *path, GError **error)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, ERROR_FAILED, "%s exists and is not a socket; choose another --socket",
                    path);

    auto_fd int probe = unix_socket_connect(path, 1);
    if (probe >= 0 || errno == EAGAIN)
        return fail(
            error, ERROR_CONFLICT,
            "another daemon is already listening on %s; stop it, or choose another --socket", path);
    if (errno != ECONNREFUSED || unlink(path) < 0)
        return fail_errno(error, "cannot replace the socket %s", path);
    return true;
}

static int listen_at(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (!clear_stale_socket(path, error))
        return -1;
    g_mkdir_with_parents(folder, geteuid() == 0 ? 0755 : 0700);

    mode_t mask = umask(geteuid() == 0 ? 0111 : 0177);
    int fd = unix_socket_listen(path);
    umask(mask);
    if (fd < 0)
        error_set_errno(error, "cannot listen on %s", path);
    return fd;
}

static void apply_limits(void *data)
{
    const Server *server = data;
    const Config *config = server->daemon->config;
    int64_t timeout_us = (int64_t)(config->client_timeout_s * G_USEC_PER_SEC);
    struct timeval timeout = {timeout_us / G_USEC_PER_SEC, timeout_us % G_USEC_PER_SEC};

    evhttp_set_max_body_size(server->http, (ev_ssize_t)config->max_request_bytes);
    evhttp_set_timeout_tv(server->http, &timeout);
}

Server *server_new(Daemon *daemon, GError **error)
{
    const unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_DISABLED;
    int fd = listen_at(daemon->config->socket, error);

    if (fd < 0)
        return NULL;

    Server *server = g_new(Server, 1);
    *server = (Server){
        .daemon = daemon,
        .http = evhttp_new(daemon->base),
        .listener = evconnlistener_new(daemon->base, NULL, NULL, flags, 0, fd),
        .deferred = g_array_new(FALSE, FALSE, sizeof(Call)),
        .watches = watches_new(daemon),
    };
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    evhttp_bind_listener(server->http, server->listener);
    evhttp_set_gencb(server->http, on_request, server);
    evhttp_set_default_content_type(server->http, "application/json");
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    server->clients = clients_new(daemon, server->http);
    apply_limits(server);
    settings_observe(daemon->settings, apply_limits, server);
    queue_observe(daemon->queue, on_turn, server);
    return server;
}

bool server_open(Server *server)
{
    if (server->was_opened)
        return false;
    server->was_opened = true;
    evconnlistener_enable(server->listener);
    return true;
}

void server_close(Server *server)
{
    server->was_opened = true;
    evconnlistener_disable(server->listener);
}

void server_free(Server *server)
{
    g_autoptr(GError) error = NULL;

    error_set(&error, ERROR_UNAVAILABLE, "the daemon is stopping");
    for (unsigned i = 0; i < server->deferred->len; i++)
        send_error(g_array_index(server->deferred, Call, i).request, error);
    queue_observe(server->daemon->queue, NULL, NULL);
    watches_free(server->watches);
    unlink(server->daemon->config->socket);
    evhttp_free(server->http);
    clients_free(server->clients);
    g_array_unref(server->deferred);
    g_free(server);
}
