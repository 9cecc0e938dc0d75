#include "cluster/kubernetes/api.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <string.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/units.h"

#define CONNECT_TIMEOUT_S 5L
#define CALL_TIMEOUT_S 30L
/* A watch asks the server to end it sooner. This is for a connection that dies in silence. */
#define WATCH_TIMEOUT_S 330L
#define MAX_REPLY_BYTES (256 * MIB)
#define MAX_THROTTLES 5
#define LONGEST_THROTTLE_S 30

struct Api {
    const ApiAccess *access;
    CURL *curl;
    GString *reply;
    long status;
    ApiEventFunc *on_event; /* during a watch */
    void *data;
    bool has_ended_watch;
};

static atomic_bool is_stopping;

void api_stop_all(void)
{
    is_stopping = true;
}

bool api_is_stopping(void)
{
    return is_stopping;
}

void api_rest(double seconds)
{
    for (int64_t until_ns = clock_now_ns() + (int64_t)(seconds * NS_PER_S);
         !is_stopping && clock_now_ns() < until_ns;)
        clock_sleep_ns(20 * NS_PER_MS);
}

json_t *json_at(const json_t *object, ...)
{
    json_t *value = (json_t *)object;
    va_list keys;

    va_start(keys, object);
    for (const char *key; (key = va_arg(keys, const char *));)
        value = json_object_get(value, key);
    va_end(keys);
    return value;
}

Api *api_new(const ApiAccess *access)
{
    Api *api = g_new(Api, 1);

    *api = (Api){.access = access, .curl = curl_easy_init(), .reply = g_string_new(NULL)};
    return api;
}

void api_free(Api *api)
{
    curl_easy_cleanup(api->curl);
    g_string_free(api->reply, TRUE);
    g_free(api);
}

long api_status(const Api *api)
{
    return api->status;
}

/*
 * Returns the JSON in @text, which it changes, or NULL. A pod's last words or annotations may hold
 * NULs. jansson refuses those, and so would refuse every list that the pod is in.
 */
static json_t *parse(char *text, size_t length)
{
    static const char NUL[] = "\\u0000", REPLACEMENT[] = "\\ufffd";
    const size_t size = sizeof NUL - 1;

    for (size_t i = 0; i + size <= length; i += text[i] == '\\' ? 2 : 1) {
        if (text[i] == '\\' && memcmp(text + i, NUL, size) == 0)
            memcpy(text + i, REPLACEMENT, size);
    }
    return json_loadb(text, length, 0, NULL);
}

static size_t on_bytes(char *bytes, size_t size, size_t length, void *data)
{
    Api *api = data;

    g_string_append_len(api->reply, bytes, (gssize)length);
    curl_easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &api->status);
    for (char *end; api->on_event && api->status == 200 &&
                    (end = memchr(api->reply->str, '\n', api->reply->len));) {
        g_autoptr(json_t) event = parse(api->reply->str, (size_t)(end - api->reply->str));

        g_string_erase(api->reply, 0, end + 1 - api->reply->str);
        api->has_ended_watch = !api->on_event(event, api->data);
        if (api->has_ended_watch)
            return 0;
    }
    return api->reply->len > MAX_REPLY_BYTES ? 0 : length;
}

static int on_progress(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    return is_stopping;
}

static CURLcode perform(Api *api, const char *method, const char *url, struct curl_slist *headers,
                        const char *body)
{
    CURL *curl = api->curl;

    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_CAINFO, api->access->ca_path);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, api->on_event ? WATCH_TIMEOUT_S : CALL_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, api);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    g_string_truncate(api->reply, 0);
    api->has_ended_watch = false;

    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &api->status);
    return api->has_ended_watch ? CURLE_OK : result;
}

static bool exchange(Api *api, const char *method, const char *path, const char *content_type,
                     const char *body, GError **error)
{
    g_autofree char *url = g_strconcat(api->access->server, path, NULL), *token = NULL;

    api->status = 0;
    if (!g_file_get_contents(api->access->token_path, &token, NULL, error))
        return false;

    g_autofree char *bearer = g_strconcat("Authorization: Bearer ", g_strstrip(token), NULL);
    g_autofree char *type = g_strconcat("Content-Type: ", content_type, NULL);
    struct curl_slist *headers = curl_slist_append(curl_slist_append(NULL, bearer), type);
    CURLcode result = perform(api, method, url, headers, body);
    for (int n = 0; api->status == API_THROTTLED && n < MAX_THROTTLES && !is_stopping; n++) {
        curl_off_t wait_s = 0;

        curl_easy_getinfo(api->curl, CURLINFO_RETRY_AFTER, &wait_s);
        api_rest((double)CLAMP(wait_s, 1, LONGEST_THROTTLE_S));
        result = perform(api, method, url, headers, body);
    }
    curl_slist_free_all(headers);
    if (result != CURLE_OK)
        return fail(error, ERROR_UNAVAILABLE, "cannot reach %s: %s", api->access->server,
                    curl_easy_strerror(result));
    if (api->status / 100 == 2)
        return true;

    g_autoptr(json_t) status = json_loads(api->reply->str, 0, NULL);
    return fail(error, ERROR_FAILED, "the API server answered %ld: %.300s", api->status,
                JSON_TEXT_AT(status, "message"));
}

json_t *api_send(Api *api, const char *method, const char *path, const char *content_type,
                 const json_t *body, GError **error)
{
    g_autofree char *text = body ? json_to_text(body, false) : NULL;

    if (!exchange(api, method, path, content_type, text, error))
        return NULL;

    json_t *reply = parse(api->reply->str, api->reply->len);
    if (!reply)
        error_set(error, ERROR_FAILED, "the API server's answer is not JSON");
    return reply;
}

json_t *api_get(Api *api, const char *path, GError **error)
{
    return api_send(api, "GET", path, API_JSON, NULL, error);
}

bool api_watch(Api *api, const char *path, ApiEventFunc *on_event, void *data, GError **error)
{
    api->on_event = on_event;
    api->data = data;

    bool has_worked = exchange(api, "GET", path, API_JSON, NULL, error);
    api->on_event = NULL;
    return has_worked;
}
