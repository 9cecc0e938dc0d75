/*
 * evhttp tells of a new connection only by asking for its bufferevent, before that has a socket. So
 * each is vetted a moment later: when the next is accepted, or at the end of the batch. We keep a
 * reference to the bufferevent, and know that evhttp has closed it by its cleared callbacks.
 *
 * Connections get half of the daemon's descriptors, and a user never holds more of those than are
 * left for the others.
 */
#include "daemon/api/clients.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/json.h"
#include "util/units.h"

static const struct timeval SWEEP_INTERVAL = {.tv_sec = 1};

typedef struct {
    unsigned n_connections;
    size_t request_bytes; /* of requests that are still arriving */
} Holdings;

typedef struct {
    Clients *clients;
    Holdings *holdings; /* its user's */
    struct bufferevent *stream;
    size_t request_bytes;
    int64_t request_since_ns;
    bool is_cut;
} Connection;

struct Clients {
    Daemon *daemon;
    GHashTable *connections; /* from a bufferevent to its Connection */
    GHashTable *holdings;    /* by uid */
    unsigned most_connections;
    struct bufferevent *newcomer;
    struct event *vetting;
    struct event *sweep;
};

static bool is_closed(struct bufferevent *stream)
{
    bufferevent_event_cb on_event = NULL;

    bufferevent_getcb(stream, NULL, NULL, &on_event, NULL);
    return !on_event;
}

static size_t unsent_bytes(struct bufferevent *stream)
{
    return evbuffer_get_length(bufferevent_get_output(stream));
}

/* Says why, if the socket takes it at once, and leaves evhttp to find the connection ended. */
static void refuse(struct bufferevent *stream, const char *why)
{
    g_autoptr(json_t) body = json_pack("{s:s}", "error", why);
    g_autofree char *text = json_to_text(body, false);
    g_autofree char *reply =
        g_strdup_printf("HTTP/1.0 %d Too Many Requests\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n\r\n%s",
                        HTTP_TOO_MANY_REQUESTS, strlen(text), text);

    if (unsent_bytes(stream) == 0)
        send(bufferevent_getfd(stream), reply, strlen(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(bufferevent_getfd(stream), SHUT_RDWR);
}

static void set_request_bytes(Connection *connection, size_t bytes)
{
    if (connection->request_bytes == 0 || bytes < connection->request_bytes)
        connection->request_since_ns = clock_now_ns();
    connection->holdings->request_bytes += bytes - connection->request_bytes;
    connection->request_bytes = bytes;
}

static void cut(Connection *connection, const char *why)
{
    refuse(connection->stream, why);
    set_request_bytes(connection, 0);
    connection->is_cut = true;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *data)
{
    Connection *connection = data;
    const Config *config = connection->clients->daemon->config;
    uint64_t most_bytes = MAX(config->max_buffered_bytes, 2 * config->max_request_bytes);

    if (change->n_added == 0 || connection->is_cut)
        return;
    set_request_bytes(connection, connection->request_bytes + change->n_added);
    if (connection->holdings->request_bytes > most_bytes) {
        g_autofree char *why = g_strdup_printf(
            "your unfinished requests hold over %s (max_buffered); send fewer at once",
            size_format(most_bytes).text);

        cut(connection, why);
    }
}

static void connection_free(void *data)
{
    Connection *connection = data;

    set_request_bytes(connection, 0);
    connection->holdings->n_connections--;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    bufferevent_decref(connection->stream);
    g_free(connection);
}

static gboolean has_gone(void *stream, void *connection, void *data)
{
    return is_closed(stream);
}

static void forget_closed(Clients *clients)
{
    g_hash_table_foreach_remove(clients->connections, has_gone, NULL);
}

static void on_sweep(evutil_socket_t fd, short events, void *data)
{
    Clients *clients = data;
    int64_t timeout_ns = (int64_t)(clients->daemon->config->client_timeout_s * NS_PER_S);
    GHashTableIter each;
    Connection *connection = NULL;

    forget_closed(clients);
    g_hash_table_iter_init(&each, clients->connections);
    while (g_hash_table_iter_next(&each, NULL, (void **)&connection)) {
        if (connection->request_bytes && clock_now_ns() - connection->request_since_ns > timeout_ns)
            cut(connection, "the request took longer to arrive than client_timeout allows");
    }
}

static Holdings *holdings_of(Clients *clients, uid_t uid)
{
    Holdings *holdings = g_hash_table_lookup(clients->holdings, GUINT_TO_POINTER(uid));

    if (!holdings) {
        holdings = g_new0(Holdings, 1);
        g_hash_table_insert(clients->holdings, GUINT_TO_POINTER(uid), holdings);
    }
    return holdings;
}

static bool has_room(Clients *clients, uid_t uid)
{
    unsigned n_left = clients->most_connections - g_hash_table_size(clients->connections);
    unsigned most = accounts_of(clients->daemon->accounts, uid)->max_connections;

    return holdings_of(clients, uid)->n_connections < MIN(most, n_left);
}

static void vet_newcomer(evutil_socket_t fd, short events, void *data)
{
    Clients *clients = data;
    struct bufferevent *stream = g_steal_pointer(&clients->newcomer);
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t length = sizeof peer;

    if (!stream)
        return;
    forget_closed(clients);
    getsockopt(bufferevent_getfd(stream), SOL_SOCKET, SO_PEERCRED, &peer, &length);

    Holdings *holdings = holdings_of(clients, peer.uid);
    if (is_closed(stream)) {
        bufferevent_decref(stream);
    } else if (has_room(clients, peer.uid)) {
        Connection *connection = g_new(Connection, 1);

        *connection = (Connection){.clients = clients, .holdings = holdings, .stream = stream};
        holdings->n_connections++;
        g_hash_table_insert(clients->connections, stream, connection);
        evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection);
    } else {
        g_autofree char *why = g_strdup_printf(
            "you have %u connections to the daemon, which is the most (max_connections); each "
            "'run', 'wait' and 'logs -f' holds one, and 'submit' does not",
            holdings->n_connections);

        /* At once, or a batch of them could take every descriptor. */
        refuse(stream, why);
        bufferevent_trigger_event(stream, BEV_EVENT_READING | BEV_EVENT_EOF, 0);
        bufferevent_decref(stream);
    }
}

static struct bufferevent *on_accept(struct event_base *base, void *data)
{
    Clients *clients = data;

    vet_newcomer(-1, 0, clients);
    /*
     * Our reference keeps its events alive, so it must keep the descriptor too. If evhttp closed
     * that, libevent would take the next file with the same number to be watched already.
     */
    clients->newcomer = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_incref(clients->newcomer);
    event_active(clients->vetting, 0, 0);
    return clients->newcomer;
}

Clients *clients_new(Daemon *daemon, struct evhttp *http)
{
    Clients *clients = g_new(Clients, 1);
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &files);
    *clients = (Clients){
        .daemon = daemon,
        .connections = g_hash_table_new_full(NULL, NULL, NULL, connection_free),
        .holdings = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .most_connections = (unsigned)MIN(files.rlim_cur / 2, CONFIG_UNLIMITED),
        .vetting = event_new(daemon->base, -1, 0, vet_newcomer, clients),
        .sweep = event_new(daemon->base, -1, EV_PERSIST, on_sweep, clients),
    };
    event_add(clients->sweep, &SWEEP_INTERVAL);
    evhttp_set_bevcb(http, on_accept, clients);
    return clients;
}

void clients_free(Clients *clients)
{
    if (clients->newcomer)
        bufferevent_decref(clients->newcomer);
    g_hash_table_unref(clients->connections);
    g_hash_table_unref(clients->holdings);
    event_free(clients->vetting);
    event_free(clients->sweep);
    g_free(clients);
}

static size_t unread_reply_bytes(const Clients *clients, const Holdings *holdings)
{
    GHashTableIter each;
    const Connection *connection = NULL;
    size_t bytes = 0;

    g_hash_table_iter_init(&each, clients->connections);
    while (g_hash_table_iter_next(&each, NULL, (void **)&connection)) {
        if (connection->holdings == holdings && !is_closed(connection->stream))
            bytes += unsent_bytes(connection->stream);
    }
    return bytes;
}

bool clients_admit(Clients *clients, struct evhttp_request *request, GError **error)
{
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    Connection *connection = g_hash_table_lookup(clients->connections, stream);
    uint64_t most_bytes = clients->daemon->config->max_buffered_bytes;

    if (!connection || connection->is_cut)
        return fail(error, ERROR_UNAVAILABLE, "the connection was refused");
    set_request_bytes(connection, evbuffer_get_length(bufferevent_get_input(stream)));
    if (unread_reply_bytes(clients, connection->holdings) > most_bytes)
        return fail(error, ERROR_UNAVAILABLE,
                    "your other connections have over %s of unread replies (max_buffered); read "
                    "or close them",
                    size_format(most_bytes).text);
    return true;
}
