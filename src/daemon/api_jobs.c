/* GET /v1/jobs/ID and /v1/jobs/ID/watch. */
#include "daemon/api.h"

#include <string.h>

#include "daemon/job_array.h"
#include "daemon/job_view.h"
#include "util/error.h"

#define TASK_QUERY "task="

/* Returns the id of the task that the query names in the array @head, or 0. */
static int64_t find_task(const Job *head, const char *query, GError **error)
{
    int64_t index = 0, id = 0;

    if (!g_str_has_prefix(query, TASK_QUERY) ||
        !g_ascii_string_to_signed(query + strlen(TASK_QUERY), 10, 0, ARRAY_MAX_INDEX, &index, NULL))
        error_set(error, ERROR_USAGE, "the only query is task=INDEX");
    else if (!head->array)
        error_set(error, ERROR_NOT_FOUND, "job %" G_GINT64_FORMAT " is not an array", head->id);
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

    if (job)
        call_reply(call, job_view_in_full(call->daemon, job, &call->peer));
    return job != NULL;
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
