/*
 * The scheduler filters the next pod before the last is bound. So the filter itself chooses one
 * node and books the GPUs there, until the binding comes or the time for it has passed.
 */
#include "cluster/kubernetes/extender.h"

#include "cluster/kubernetes/names.h"
#include "util/clock.h"
#include "util/error.h"

#define KEPT_FOR_BINDING_NS (30 * NS_PER_S)
/* After a binding whose fate is unknown. The watch tells sooner if it was made. */
#define KEPT_IN_DOUBT_NS (600 * NS_PER_S)
#define MAX_WAKES 32
#define NOT_READY "fairslice has yet to read the cluster's state"

static json_t *refuse(const json_t *names, const char *why)
{
    json_t *reasons = json_object();

    for (size_t i = 0; i < json_array_size(names); i++)
        json_object_set_new(reasons, json_text(json_array_get(names, i)), json_string(why));
    return json_pack("{s:[] s:o}", "NodeNames", "FailedAndUnresolvableNodes", reasons);
}

static json_t *filter(Packer *packer, const json_t *body)
{
    Fleet *fleet = packer->fleet;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    json_t *names = json_object_get(body, "NodeNames");
    g_autoptr(GError) error = NULL;
    g_autofree char *placed = NULL;

    if (!fleet->has_nodes || !fleet->has_pods)
        return json_pack("{s:s}", "Error", NOT_READY);

    Pod *pod = json_is_array(names) ? fleet_meet(fleet, json_object_get(body, "Pod")) : NULL;
    if (!pod)
        return refuse(names, "fairslice: this scheduler is for pods that ask for a GPU");
    if (pod->is_bound)
        return json_pack("{s:[s]}", "NodeNames", pod->node);
    fleet_place(fleet, pod, NULL, NULL);
    packer_review(packer);

    const Node *node = packer_choose(packer, pod, names, &placed, &error);
    pod->is_refused = !node;
    if (!node)
        return refuse(names, error->message);
    fleet_place(fleet, pod, node->name, placed);
    pod->kept_until_ns = clock_now_ns() + KEPT_FOR_BINDING_NS;
    return json_pack("{s:[s]}", "NodeNames", node->name);
}

static char *pod_path(const Pod *pod, const char *rest)
{
    g_autofree char *namespace = g_uri_escape_string(pod->namespace, NULL, FALSE);
    g_autofree char *name = g_uri_escape_string(pod->name, NULL, FALSE);

    return g_strconcat("/api/v1/namespaces/", namespace, "/pods/", name, rest, NULL);
}

/* The API server copies a binding's annotations to the pod, so node and GPUs are set together. */
static json_t *make_binding(Fleet *fleet, const json_t *body, char **path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    Pod *pod = g_hash_table_lookup(fleet->pods, JSON_TEXT_AT(body, "PodUID"));

    if (!pod || g_strcmp0(pod->node, JSON_TEXT_AT(body, "Node")) != 0)
        return NULL;
    pod->kept_until_ns = clock_now_ns() + KEPT_IN_DOUBT_NS;
    *path = pod_path(pod, "/binding");
    return json_pack("{s:s s:s s:{s:s s:s s:{s:s}} s:{s:s s:s}}", "apiVersion", "v1", "kind",
                     "Binding", "metadata", "name", pod->name, "uid", pod->uid, "annotations",
                     ANNOTATION_PLACED, pod->placed, "target", "kind", "Node", "name", pod->node);
}

/* Returns the HTTP status, or 0 if there was no answer. */
static long send_binding(const Extender *extender, const char *path, const json_t *binding,
                         GError **error)
{
    Api *api = g_async_queue_try_pop(extender->idle_binders);

    if (!api)
        api = api_new(extender->access);
    json_decref(api_send(api, "POST", path, API_JSON, binding, error));

    long status = api_status(api);
    g_async_queue_push(extender->idle_binders, api);
    return status;
}

static json_t *bind_pod(const Extender *extender, const json_t *body)
{
    Fleet *fleet = extender->packer.fleet;
    g_autofree char *path = NULL;
    g_autoptr(json_t) binding = make_binding(fleet, body, &path);
    g_autoptr(GError) error = NULL;

    if (!binding)
        return json_pack("{s:s}", "Error", "fairslice no longer keeps GPUs there for this pod");

    long status = send_binding(extender, path, binding, &error);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    Pod *pod = g_hash_table_lookup(fleet->pods, JSON_TEXT_AT(body, "PodUID"));
    /* A refusal, such as the conflict with a deletion, is certain. A lost answer is not. */
    if (pod && !pod->is_bound && status / 100 == 4)
        fleet_place(fleet, pod, NULL, NULL);
    else if (pod)
        pod->is_bound |= !error;
    return json_pack("{s:o}", "Error", json_from_bytes(error ? error->message : ""));
}

static json_t *answer(const char *path, json_t *body, void *data)
{
    Extender *extender = data;

    if (g_str_equal(path, "/filter"))
        return filter(&extender->packer, body);
    return g_str_equal(path, "/bind") ? bind_pod(extender, body) : NULL;
}

HttpService extender_service(Extender *extender)
{
    return (HttpService){answer, extender, .slow_path = "/bind"};
}

static GPtrArray *list_sleepers(Packer *packer)
{
    Fleet *fleet = packer->fleet;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    int64_t woken_for_ns = packer->woken_for_ns;

    if (fleet->has_nodes && fleet->has_pods)
        packer_review(packer);
    if (packer->planned_at_ns == woken_for_ns)
        return paths;

    g_autoptr(GList) pods = g_hash_table_get_values(fleet->pods);
    for (const GList *link = pods; link && paths->len < MAX_WAKES; link = link->next) {
        Pod *pod = link->data;
        g_autofree char *placed = NULL;

        if (pod->is_refused && !pod->node && packer_choose(packer, pod, NULL, &placed, NULL)) {
            pod->is_refused = false;
            g_ptr_array_add(paths, pod_path(pod, ""));
        }
    }
    if (paths->len < MAX_WAKES)
        packer->woken_for_ns = packer->planned_at_ns;
    return paths;
}

void extender_wake_pods(Extender *extender, Api *api)
{
    g_autoptr(GPtrArray) paths = list_sleepers(&extender->packer);
    g_autofree char *now = g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time());
    g_autoptr(json_t) patch =
        json_pack("{s:{s:{s:s}}}", "metadata", "annotations", ANNOTATION_WOKEN, now);

    /* If one fails, the scheduler still tries the pod by itself within five minutes. */
    for (unsigned i = 0; i < paths->len; i++)
        json_decref(api_send(api, "PATCH", paths->pdata[i], API_MERGE_PATCH, patch, NULL));
}
