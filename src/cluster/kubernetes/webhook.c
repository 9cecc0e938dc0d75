#include "cluster/kubernetes/webhook.h"

#include <string.h>

#include "cluster/kubernetes/api.h"
#include "cluster/kubernetes/ask.h"
#include "cluster/kubernetes/names.h"
#include "page/layout.h"
#include "util/environment.h"
#include "util/error.h"
#include "util/text.h"

#define POD_MOUNT "/run/fairslice-pod"
#define LIBRARY_MOUNT "/opt/fairslice-lib"
#define INTERPOSER LIBRARY_MOUNT "/" INTERPOSER_NAME
#define UID_ENV "FAIRSLICE_POD_UID"

/* Returns @object's member @key, which is made as @empty if it is missing. Takes @empty. */
static json_t *member(json_t *object, const char *key, json_t *empty)
{
    if (!json_has(object, key))
        json_object_set(object, key, empty);
    json_decref(empty);
    return json_object_get(object, key);
}

static size_t find_named(const json_t *list, const char *name)
{
    size_t i = 0;

    while (i < json_array_size(list) &&
           !g_str_equal(JSON_TEXT_AT(json_array_get(list, i), "name"), name))
        i++;
    return i;
}

/* Puts @entry, which it takes, in the list @key, in place of any of the same name. */
static void put_named(json_t *object, const char *key, json_t *entry)
{
    json_t *list = member(object, key, json_array());

    for (size_t i; (i = find_named(list, JSON_TEXT_AT(entry, "name"))) < json_array_size(list);)
        json_array_remove(list, i);
    json_array_append_new(list, entry);
}

static void set_variable(json_t *container, const char *name, const char *value)
{
    put_named(container, "env", json_pack("{s:s s:s}", "name", name, "value", value));
}

static void set_from_field(json_t *container, const char *name, const char *field)
{
    put_named(
        container, "env",
        json_pack("{s:s s:{s:{s:s}}}", "name", name, "valueFrom", "fieldRef", "fieldPath", field));
}

static void equip(json_t *container)
{
    const json_t *env = json_object_get(container, "env");
    const char *own = JSON_TEXT_AT(json_array_get(env, find_named(env, "LD_PRELOAD")), "value");
    g_autofree char *preload = strstr(own, INTERPOSER)
                                   ? g_strdup(own)
                                   : g_strconcat(INTERPOSER, *own ? ":" : "", own, NULL);

    ask_remove_from(container);
    set_variable(container, "LD_PRELOAD", preload);
    set_variable(container, PAGE_ENV, POD_MOUNT "/" PAGE_NAME);
    set_variable(container, PAGE_IS_DUE_ENV, "1");
    set_from_field(container, UID_ENV, "metadata.uid");
    set_from_field(container, "NVIDIA_VISIBLE_DEVICES",
                   "metadata.annotations['" ANNOTATION_PLACED "']");
    put_named(container, "volumeMounts",
              json_pack("{s:s s:s s:s}", "name", "fairslice-" PODS_FOLDER, "mountPath", POD_MOUNT,
                        "subPathExpr", "$(" UID_ENV ")"));
    put_named(container, "volumeMounts",
              json_pack("{s:s s:s s:b}", "name", "fairslice-" LIBRARY_FOLDER, "mountPath",
                        LIBRARY_MOUNT, "readOnly", true));
}

static void add_volume(const Webhook *webhook, json_t *spec, const char *folder)
{
    put_named(spec, "volumes",
              json_pack("{s:s+ s:{s:s++ s:s}}", "name", "fairslice-", folder, "hostPath", "path",
                        webhook->host_dir, "/", folder, "type", "Directory"));
}

/* With HAMi's resources, the containers that name them get the GPUs. Otherwise all do. */
static void mutate(const Webhook *webhook, json_t *pod, const Request *request)
{
    json_t *spec = json_object_get(pod, "spec"), *about = json_object_get(pod, "metadata");
    json_t *containers = json_object_get(spec, "containers");
    json_t *notes = member(about, "annotations", json_object());
    g_autoptr(json_t) terms = request_to_json(request);
    g_autofree char *text = json_to_text(terms, false);
    bool is_named = false;

    for (size_t i = 0; i < json_array_size(containers); i++)
        is_named |= ask_is_in(json_array_get(containers, i));
    for (size_t i = 0; i < json_array_size(containers); i++) {
        if (!is_named || ask_is_in(json_array_get(containers, i)))
            equip(json_array_get(containers, i));
    }
    add_volume(webhook, spec, PODS_FOLDER);
    add_volume(webhook, spec, LIBRARY_FOLDER);
    json_object_set_new(spec, "schedulerName", json_string(webhook->scheduler_name));
    if (webhook->runtime_class && !json_has(spec, "runtimeClassName"))
        json_object_set_new(spec, "runtimeClassName", json_string(webhook->runtime_class));
    json_object_set_new(member(about, "labels", json_object()), LABEL_MANAGED, json_string("true"));
    json_object_set_new(notes, ANNOTATION_REQUEST, json_string(text));
    json_object_del(notes, ANNOTATION_PLACED);
}

static bool check_new(const Webhook *webhook, const json_t *pod, const Request *request,
                      GError **error)
{
    const json_t *first = json_at(pod, "spec", "initContainers", NULL);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&webhook->fleet->lock);

    for (size_t i = 0; i < json_array_size(first); i++) {
        if (ask_is_in(json_array_get(first, i)))
            return fail(error, ERROR_USAGE, "an init container cannot have a GPU");
    }
    if (*JSON_TEXT_AT(pod, "spec", "nodeName"))
        return fail(error, ERROR_USAGE,
                    "nodeName would skip the choice of a GPU; use a nodeSelector");
    if (request->demand.n_gpus == 0 || request->demand.is_elastic)
        return fail(error, ERROR_USAGE, "a pod needs at least one GPU, and a fixed size");
    return fleet_check(webhook->fleet, &request->demand, error);
}

static json_t *change(const char *path, json_t *value)
{
    return json_pack("{s:s s:s s:O}", "op", "add", "path", path, "value", value);
}

static bool admit(const Webhook *webhook, json_t *pod, json_t *response, GError **error)
{
    g_autoptr(json_t) asked = NULL;
    Request request = {0};

    if (!ask_read(pod, &asked, error))
        return false;
    if (!asked)
        return !json_at(pod, "metadata", "labels", LABEL_MANAGED, NULL) ||
               fail(error, ERROR_USAGE, "the label " LABEL_MANAGED " is not for users to set");

    bool is_sound =
        request_from_json(&request, asked, error) && check_new(webhook, pod, &request, error);
    if (is_sound)
        mutate(webhook, pod, &request);
    request_clear(&request);
    if (!is_sound)
        return false;

    g_autoptr(json_t) patch =
        json_pack("[o o o]", change("/spec", json_object_get(pod, "spec")),
                  change("/metadata/labels", json_at(pod, "metadata", "labels", NULL)),
                  change("/metadata/annotations", json_at(pod, "metadata", "annotations", NULL)));
    g_autofree char *text = json_to_text(patch, false);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    json_object_set_new(response, "patchType", json_string("JSONPatch"));
    json_object_set_new(response, "patch", json_string(encoded));
    return true;
}

/* Or a pod's owner could raise its cap, or have its GPU booked again. */
static bool check_update(const json_t *pod, const json_t *before, GError **error)
{
    static const char *const KEPT[][2] = {{"labels", LABEL_MANAGED},
                                          {"annotations", ANNOTATION_REQUEST},
                                          {"annotations", ANNOTATION_PLACED}};

    for (size_t i = 0; i < G_N_ELEMENTS(KEPT); i++) {
        if (g_strcmp0(json_get_string(json_at(pod, "metadata", KEPT[i][0], NULL), KEPT[i][1]),
                      json_get_string(json_at(before, "metadata", KEPT[i][0], NULL), KEPT[i][1])) !=
            0)
            return fail(error, ERROR_DENIED, "%s cannot be changed; make a new pod", KEPT[i][1]);
    }
    return true;
}

json_t *webhook_answer(const char *path, json_t *body, void *data)
{
    json_t *pod = json_at(body, "request", "object", NULL),
           *before = json_at(body, "request", "oldObject", NULL);
    g_autoptr(GError) error = NULL;

    if (!g_str_equal(path, "/mutate") || !json_is_object(json_object_get(pod, "metadata")) ||
        !json_is_object(json_object_get(pod, "spec")))
        return NULL;

    json_t *response = json_pack("{s:s}", "uid", JSON_TEXT_AT(body, "request", "uid"));
    bool is_allowed = json_is_object(before) ? check_update(pod, before, &error)
                                             : admit(data, pod, response, &error);
    json_object_set_new(response, "allowed", json_boolean(is_allowed));
    if (!is_allowed) {
        g_autofree char *safe = text_safe(error->message);

        json_object_set_new(
            response, "status",
            json_pack("{s:i s:s}", "code", error_http_status(error), "message", safe));
    }
    return json_pack("{s:s s:s s:o}", "apiVersion", "admission.k8s.io/v1", "kind",
                     "AdmissionReview", "response", response);
}
