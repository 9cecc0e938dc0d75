/* Reading requests about jobs, and who may make them. */
#include "daemon/api/api_common.h"

#include <event2/buffer.h>
#include <string.h>

#include "daemon/api/job_view.h"
#include "daemon/queue/queue.h"
#include "util/error.h"
#include "util/text.h"

#define MAX_NAME_BYTES 255

json_t *api_read_body(const Call *call, GError **error)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);

    return json_from_request((const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input),
                             error);
}

GHashTable *api_read_query(const Call *call, const char *const *keys, GError **error)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    g_autoptr(GHashTable) given =
        g_uri_parse_params(query ? query : "", -1, "&", G_URI_PARAMS_NONE, NULL);
    g_autoptr(GList) names = given ? g_hash_table_get_keys(given) : NULL;
    bool is_known = given != NULL;

    for (const GList *link = names; link; link = link->next)
        is_known = is_known && g_strv_contains(keys, link->data);
    if (is_known)
        return g_steal_pointer(&given);

    g_autofree char *list = g_strjoinv("=, ", (char **)keys);
    error_set(error, ERROR_USAGE, "a query may have %s=, in UTF-8", list);
    return NULL;
}

char *api_read_name(const char *name, GError **error)
{
    if (name && *name && strlen(name) <= MAX_NAME_BYTES)
        return text_safe(name);
    error_set(error, ERROR_USAGE, "a job's name must have from 1 to %d bytes", MAX_NAME_BYTES);
    return NULL;
}

Dependency *api_read_dependency(const Call *call, const Job *job, const char *text, GError **error)
{
    g_autoptr(Dependency) dependency = dependency_parse(text, error);
    const Dependents *dependents = queue_dependents(call->daemon->queue);

    if (!dependency || !dependents_resolve(dependents, dependency, error) ||
        !dependents_check_room(dependents, job, dependency, error))
        return NULL;
    return g_steal_pointer(&dependency);
}

bool api_check_priority(const Call *call, int priority, GError **error)
{
    return priority <= PRIORITY_USER_MAX || call->peer.is_admin ||
           fail(error, ERROR_DENIED,
                "a priority over %d passes other users' jobs, so only an administrator can give it",
                PRIORITY_USER_MAX);
}

bool api_check_is_admin(const Call *call, const char *action, GError **error)
{
    const char *group = call->daemon->config->admin_group;

    if (call->peer.is_admin)
        return true;
    if (group)
        return fail(error, ERROR_DENIED, "only root and the group %s can %s", group, action);
    return fail(error, ERROR_DENIED, "only root can %s, as no admin_group is set", action);
}

int api_find_gpu(const Call *call, const char *name, GError **error)
{
    const Inventory *inventory = monitor_inventory(call->daemon->monitor);
    int found = inventory_find(inventory, name);
    guint64 index = 0;

    if (found >= 0)
        return found;
    if (g_ascii_string_to_unsigned(name, 10, 0, INVENTORY_MAX_GPUS, &index, NULL) &&
        index < inventory->n_gpus)
        return (int)index;
    error_set(error, ERROR_USAGE,
              "there is no GPU '%.100s'; give an index or a UUID from 'fairslice gpus'", name);
    return -1;
}

Job *api_find_to_steer(const Call *call, const char *verb, Job **stored, GError **error)
{
    Job *job = job_view_find(call->daemon, call->job_id, stored, error);

    if (job && job->guest) {
        error_set(error, ERROR_CONFLICT, "Slurm or Kubernetes runs job %s, so %s it there",
                  job_label(job).text, verb);
        return NULL;
    }
    if (!job || peer_may_manage(&call->peer, job))
        return job;
    error_set(error, ERROR_DENIED, "job %s belongs to %s; only they or an administrator can %s it",
              job_label(job).text, user_name(job->uid), verb);
    return NULL;
}

GPtrArray *api_live_members(Job *job)
{
    GPtrArray *members = g_ptr_array_new();

    if (!job->array && !job_has_ended(job))
        g_ptr_array_add(members, job);
    for (const GList *link = job->link.next; link && ((Job *)link->data)->head == job;
         link = link->next) {
        if (!job_has_ended(link->data))
            g_ptr_array_add(members, link->data);
    }
    return members;
}
