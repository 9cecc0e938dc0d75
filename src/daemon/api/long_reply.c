/* A reply of one piece is sent as any other. A longer one is streamed, and ends its connection. */
#include "daemon/api/long_reply.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "util/error.h"

static const struct timeval AT_ONCE = {0};

typedef struct {
    Call call;
    PieceFunc *make_piece;
    void *data;
    GDestroyNotify free_data;
    struct evhttp_connection *connection;
    struct event *next;
} LongReply;

static void long_reply_free(LongReply *reply)
{
    evhttp_connection_set_closecb(reply->connection, NULL, NULL);
    event_free(reply->next);
    reply->free_data(reply->data);
    g_free(reply);
}

static void on_hang_up(struct evhttp_connection *connection, void *data)
{
    LongReply *reply = data;

    /* libevent leaves an unfinished request to us once it has parted it from its connection. */
    if (!evhttp_request_get_connection(reply->call.request))
        evhttp_request_free(reply->call.request);
    long_reply_free(reply);
}

static void on_taken(struct evhttp_connection *connection, void *data)
{
    evtimer_add(((LongReply *)data)->next, &AT_ONCE);
}

static void send_piece(LongReply *reply, const GString *text, bool is_last)
{
    struct evhttp_request *request = reply->call.request;
    struct evbuffer *chunk = evbuffer_new();

    evbuffer_add(chunk, text->str, text->len);
    evhttp_send_reply_chunk_with_cb(request, chunk, is_last ? NULL : on_taken, reply);
    evbuffer_free(chunk);
    if (is_last) {
        long_reply_free(reply);
        evhttp_send_reply_end(request);
    }
}

static void on_piece_due(evutil_socket_t fd, short events, void *data)
{
    LongReply *reply = data;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    bool is_last = false;

    if (!reply->make_piece(&reply->call, reply->data, text, &is_last, &error))
        say("a reply was cut short: %s", error->message);
    send_piece(reply, text, is_last || error);
}

static void start_stream(LongReply *reply, const GString *text)
{
    const Call *call = &reply->call;
    struct timeval timeout = {.tv_sec = (time_t)call->daemon->config->client_timeout_s + 1};

    reply->connection = evhttp_request_get_connection(call->request);
    reply->next = evtimer_new(call->daemon->base, on_piece_due, reply);
    evhttp_connection_set_closecb(reply->connection, on_hang_up, reply);
    /* The client has no more to say, but must go on reading. */
    bufferevent_set_timeouts(evhttp_connection_get_bufferevent(reply->connection), NULL, &timeout);
    evhttp_add_header(evhttp_request_get_output_headers(call->request), "Connection", "close");
    evhttp_send_reply_start(call->request, HTTP_OK, NULL);
    send_piece(reply, text, false);
}

bool long_reply_send(const Call *call, PieceFunc *make_piece, void *data, GDestroyNotify free_data,
                     GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_last = false, is_made = make_piece(call, data, text, &is_last, error);

    if (is_made && !is_last) {
        LongReply *reply = g_new(LongReply, 1);

        *reply = (LongReply){
            .call = *call, .make_piece = make_piece, .data = data, .free_data = free_data};
        start_stream(reply, text);
        return true;
    }
    free_data(data);
    if (is_made)
        call_reply_with_text(call, text);
    return is_made;
}
