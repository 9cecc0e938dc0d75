/* GET /v1/jobs/ID and /v1/jobs/ID/watch, and POST /v1/wait. */
#include "daemon/api/api.h"

#include <string.h>

#include "daemon/api/api_common.h"
#include "daemon/api/job_view.h"
#include "daemon/queue/queue.h"
#include "job/job_array.h"
#include "util/error.h"

#define TASK_QUERY "task="
#define MAX_IDS_PER_WAIT 10000

/* Returns the id of the task that the query names in the array @head, or 0. */
static int64_t find_task(const Job *head, const char *query, GError **error)
{
    int64_t index = 0, id = 0;

    if (!g_str_has_prefix(query, TASK_QUERY) ||
        !g_ascii_string_to_signed(query + strlen(TASK_QUERY), 10, 0, ARRAY_MAX_INDEX, &index, NULL))
        error_set(error, ERROR_USAGE, "the only query is task=INDEX");
    else if (!head->array)
        error_set(error, ERROR_NOT_FOUND, "job %s is not an array", job_label(head).text);
    else if (!(id = job_array_task_id(head->id, head->array->indices, (unsigned)index)))
        error_set(error, ERROR_NOT_FOUND,
                  "array %" G_GINT64_FORMAT " has no task %" G_GINT64_FORMAT "; it has %.60s",
                  head->id, index, head->array->spec);
    return id;
}

static bool reply_with(const Call *call, int64_t id, GError **error)
{
    g_autoptr(Job) stored = NULL;
    Job *job = job_view_find(call->daemon, id, &stored, error);

    if (!job)
        return false;

    g_autoptr(GString) out = g_string_new("{");
    job_view_write_in_full(out, call->daemon, job, &call->peer);
    call_reply_with_object(call, out);
    return true;
}

bool api_show_job(const Call *call, GError **error)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));

    if (!query || evhttp_request_get_command(call->request) != EVHTTP_REQ_GET)
        return reply_with(call, call->job_id, error);

    g_autoptr(Job) stored = NULL;
    const Job *head = job_view_find(call->daemon, call->job_id, &stored, error);
    int64_t id = head ? find_task(head, query, error) : 0;
    return id && reply_with(call, id, error);
}

bool api_watch_job(const Call *call, GError **error)
{
    g_autoptr(Job) stored = NULL;

    if (!job_view_find(call->daemon, call->job_id, &stored, error))
        return false;
    call_watch(call);
    return true;
}

static bool check_exists(const Daemon *daemon, int64_t id, GError **error)
{
    if (queue_find(daemon->queue, id))
        return true;

    g_autoptr(Job) stored = store_load_outline(daemon->store, id, error);
    return stored != NULL;
}

bool api_wait_for_jobs(const Call *call, GError **error)
{
    g_autoptr(json_t) body = api_read_body(call, error);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    const json_t *given = json_object_get(body, "ids");

    if (!body)
        return false;
    if (json_array_size(given) == 0 || json_array_size(given) > MAX_IDS_PER_WAIT)
        return fail(error, ERROR_USAGE, "\"ids\" must list from 1 to %d jobs", MAX_IDS_PER_WAIT);
    for (size_t i = 0; i < json_array_size(given); i++) {
        int64_t id = json_integer_value(json_array_get(given, i));

        if (id <= 0)
            return fail(error, ERROR_USAGE, "\"ids\" must hold whole numbers above 0");
        if (!check_exists(call->daemon, id, error))
            return false;
        if (g_hash_table_add(seen, g_memdup2(&id, sizeof id)))
            g_array_append_val(ids, id);
    }
    return call_watch_ends(call, ids, error);
}
