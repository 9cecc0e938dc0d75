/* GET /v1/jobs, /v1/jobs/ID and /v1/jobs/ID/watch. */
#include "daemon/api.h"

#include <event2/buffer.h>
#include <string.h>

#include "daemon/job_view.h"
#include "daemon/queue.h"
#include "util/error.h"

/* A list is written job by job; as one JSON value it would take many times the memory. */
typedef struct {
    const Call *call;
    struct evbuffer *text;
} Listing;

static void list_job(Listing *listing, Job *job)
{
    g_autoptr(json_t) view = job_view(listing->call->daemon, job, &listing->call->peer);
    g_autofree char *text = json_to_text(view, false);

    if (evbuffer_get_length(listing->text) > 0)
        evbuffer_add(listing->text, ",\n", 2);
    evbuffer_add(listing->text, text, strlen(text));
}

static void list_stored_job(Job *stored, void *data)
{
    Listing *listing = data;
    Job *live = queue_find(listing->call->daemon->queue, stored->id);

    list_job(listing, live ? live : stored);
    job_free(stored);
}

static void list_live_jobs(Listing *listing)
{
    const GPtrArray *running = queue_running(listing->call->daemon->queue);
    const GPtrArray *pending = queue_pending(listing->call->daemon->queue);

    for (unsigned r = 0, p = 0; r < running->len || p < pending->len;) {
        bool takes_running =
            p == pending->len ||
            (r < running->len && ((Job *)running->pdata[r])->id < ((Job *)pending->pdata[p])->id);

        list_job(listing, takes_running ? running->pdata[r++] : pending->pdata[p++]);
    }
}

bool api_list_jobs(const Call *call, GError **error)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    Listing listing = {call, evhttp_request_get_output_buffer(call->request)};

    if (!query) {
        list_live_jobs(&listing);
    } else if (strcmp(query, "all=1") != 0) {
        return fail(error, ERROR_USAGE, "the only query is all=1");
    } else if (!store_each_job(call->daemon->store, true, list_stored_job, &listing, error)) {
        evbuffer_drain(listing.text, evbuffer_get_length(listing.text));
        return false;
    }
    evbuffer_prepend(listing.text, "[", 1);
    evbuffer_add(listing.text, "]\n", 2);
    evhttp_send_reply(call->request, HTTP_OK, NULL, NULL);
    return true;
}

bool api_show_job(const Call *call, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = job_view_find(call->daemon, call->job_id, &stored, error);

    if (job)
        call_reply(call, job_view_in_full(call->daemon, job, &call->peer));
    return job != NULL;
}

bool api_watch_job(const Call *call, GError **error)
{
    g_autoptr(Job) stored = NULL;

    if (!job_view_find(call->daemon, call->job_id, &stored, error))
        return false;
    call_watch(call);
    return true;
}
