/*
 * A watch is a stream of lines, each the job as JSON. The last shows a state of having ended; a
 * stream that stops before that was cut. Empty lines show that the daemon is alive.
 */
#include "daemon/api/watch.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "daemon/api/job_view.h"
#include "daemon/queue/queue.h"
#include "util/error.h"

/* A client that does not read gets nothing more, and the latest news once it does. */
#define MAX_BACKLOG_BYTES 16384
/* Each is looked up after every turn. */
#define MAX_AWAITED_PER_USER 200000

static const struct timeval HEARTBEAT_INTERVAL = {.tv_sec = 10};

struct Watches {
    Daemon *daemon;
    GQueue all; /* Watch */
    struct event *heartbeat;
};

typedef struct {
    Watches *watches;
    GList link;
    Call call;
    struct evhttp_connection *connection;
    unsigned revision; /* of the job, when it was last sent */
    GArray *awaited;   /* in a watch for the ends of several jobs, the ids not yet sent; or NULL */
} Watch;

static void watch_free(Watch *watch)
{
    evhttp_connection_set_closecb(watch->connection, NULL, NULL);
    g_queue_unlink(&watch->watches->all, &watch->link);
    g_clear_pointer(&watch->awaited, g_array_unref);
    g_free(watch);
}

static void on_hang_up(struct evhttp_connection *connection, void *data)
{
    Watch *watch = data;

    /* libevent leaves an unfinished request to us once it has parted it from its connection. */
    if (!evhttp_request_get_connection(watch->call.request))
        evhttp_request_free(watch->call.request);
    watch_free(watch);
}

static bool is_stalled(const Watch *watch)
{
    struct bufferevent *stream = evhttp_connection_get_bufferevent(watch->connection);

    return evbuffer_get_length(bufferevent_get_output(stream)) > MAX_BACKLOG_BYTES;
}

static void send_line(const Watch *watch, const char *line)
{
    struct evbuffer *chunk = evbuffer_new();

    evbuffer_add_printf(chunk, "%s\n", line);
    evhttp_send_reply_chunk(watch->call.request, chunk);
    evbuffer_free(chunk);
}

static void send_job(Watch *watch)
{
    Daemon *daemon = watch->call.daemon;
    struct evhttp_request *request = watch->call.request;
    g_autoptr(Job) stored = NULL;
    Job *job = job_view_find(daemon, watch->call.job_id, &stored, NULL);

    if (job) {
        g_autoptr(json_t) view = job_view(daemon, job, &watch->call.peer);
        g_autofree char *line = json_to_text(view, false);

        send_line(watch, line);
        watch->revision = job->revision;
        job->is_watched = true;
    }
    if (!job || job_has_ended(job)) {
        watch_free(watch);
        evhttp_send_reply_end(request);
    }
}

/* An end is sent even to a client that does not read, since the job may be cleaned away later. */
static void send_ends(Watch *watch)
{
    Daemon *daemon = watch->call.daemon;
    struct evhttp_request *request = watch->call.request;
    unsigned n_left = 0;
    bool is_cut = false;

    for (unsigned i = 0; i < watch->awaited->len && !is_cut; i++) {
        int64_t id = g_array_index(watch->awaited, int64_t, i);
        g_autoptr(Job) stored = NULL;
        Job *job = job_view_find(daemon, id, &stored, NULL);

        is_cut = !job;
        if (job && job_has_ended(job)) {
            g_autoptr(GString) line = g_string_new("{");

            job_view_write(line, daemon, job, &watch->call.peer);
            send_line(watch, g_string_append_c(line, '}')->str);
        } else if (job) {
            job->is_watched = true;
            g_array_index(watch->awaited, int64_t, n_left++) = id;
        }
    }
    g_array_set_size(watch->awaited, n_left);
    if (is_cut || n_left == 0) {
        watch_free(watch);
        evhttp_send_reply_end(request);
    }
}

static Watch *open_watch(Watches *watches, const Call *call)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(call->request);
    Watch *watch = g_new(Watch, 1);

    *watch = (Watch){
        .watches = watches,
        .link.data = watch,
        .call = *call,
        .connection = evhttp_request_get_connection(call->request),
    };
    g_queue_push_tail_link(&watches->all, &watch->link);
    evhttp_connection_set_closecb(watch->connection, on_hang_up, watch);
    /* The client has no more to say, and may be stopped for days. */
    bufferevent_set_timeouts(evhttp_connection_get_bufferevent(watch->connection), NULL, NULL);
    evhttp_add_header(headers, "Content-Type", "application/x-ndjson");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_send_reply_start(call->request, HTTP_OK, NULL);
    return watch;
}

void watches_add(Watches *watches, const Call *call)
{
    send_job(open_watch(watches, call));
}

bool watches_add_ends(Watches *watches, const Call *call, GArray *ids, GError **error)
{
    unsigned n_awaited = ids->len;

    for (const GList *link = watches->all.head; link; link = link->next) {
        const Watch *other = link->data;

        if (other->awaited && other->call.peer.credentials.uid == call->peer.credentials.uid)
            n_awaited += other->awaited->len;
    }
    if (n_awaited > MAX_AWAITED_PER_USER)
        return fail(error, ERROR_DENIED, "you may wait for at most %d jobs at once",
                    MAX_AWAITED_PER_USER);

    Watch *watch = open_watch(watches, call);
    watch->awaited = g_array_ref(ids);
    send_ends(watch);
    return true;
}

void watches_update(Watches *watches)
{
    for (GList *link = watches->all.head, *next; link; link = next) {
        Watch *watch = link->data;
        const Job *job = queue_find(watches->daemon->queue, watch->call.job_id);

        next = link->next;
        if (watch->awaited)
            send_ends(watch);
        else if (!job || (job->revision != watch->revision && !is_stalled(watch)))
            send_job(watch);
    }
}

static void on_heartbeat(evutil_socket_t fd, short events, void *data)
{
    Watches *watches = data;

    watches_update(watches);
    for (const GList *link = watches->all.head; link; link = link->next) {
        if (!is_stalled(link->data))
            send_line(link->data, "");
    }
}

Watches *watches_new(Daemon *daemon)
{
    Watches *watches = g_new0(Watches, 1);

    watches->daemon = daemon;
    watches->heartbeat = event_new(daemon->base, -1, EV_PERSIST, on_heartbeat, watches);
    event_add(watches->heartbeat, &HEARTBEAT_INTERVAL);
    return watches;
}

void watches_free(Watches *watches)
{
    while (watches->all.head)
        watch_free(watches->all.head->data);
    event_free(watches->heartbeat);
    g_free(watches);
}
