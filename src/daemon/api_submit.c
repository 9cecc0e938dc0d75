/*
 * POST /v1/jobs. The daemon does not look at the files that a submission names: it could not see
 * them as the submitter does, and a hung file server would stop it.
 */
#include "daemon/api.h"

#include <event2/buffer.h>
#include <string.h>

#include "daemon/admission.h"
#include "daemon/queue.h"
#include "util/error.h"
#include "util/text.h"

#define MAX_NAME_BYTES 255

static json_t *read_body(const Call *call, GError **error)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);
    size_t length = evbuffer_get_length(input);
    const char *text = length ? (const char *)evbuffer_pullup(input, -1) : "";
    json_error_t cause;
    json_t *body = json_loadb(text, length, JSON_REJECT_DUPLICATES, &cause);

    if (!body)
        error_set(error, ERROR_USAGE, "the body is not JSON: %s", cause.text);
    return body;
}

static bool set_name(Job *job, const json_t *given, const Launch *launch, GError **error)
{
    g_autofree char *name = given ? json_to_bytes(given) : g_path_get_basename(launch->argv[0]);

    if (!name || !*name || strlen(name) > MAX_NAME_BYTES)
        return fail(error, ERROR_USAGE, "a job's name must have from 1 to %d bytes",
                    MAX_NAME_BYTES);
    job->name = text_safe(name);
    return true;
}

bool api_submit(const Call *call, GError **error)
{
    g_autoptr(json_t) body = read_body(call, error);
    json_t *name = NULL, *request = NULL, *program = NULL;
    json_error_t cause;

    if (!body)
        return false;
    if (json_unpack_ex(body, &cause, JSON_STRICT, "{s?o s?o s:o}", "name", &name, "request",
                       &request, "program", &program) < 0)
        return fail(error, ERROR_USAGE, "malformed submission: %s", cause.text);

    g_autoptr(Job) job = job_new();
    g_autoptr(Launch) launch = launch_from_program(program, error);
    if (!launch || !set_name(job, name, launch, error) ||
        !request_from_json(&job->request, request, error) ||
        !admission_check(call->daemon, &job->request.demand, error) ||
        !peer_fill_launch(&call->peer, launch, error))
        return false;

    job->uid = call->peer.credentials.uid;
    call_reply_after_commit(call, queue_submit(call->daemon->queue, g_steal_pointer(&job), launch));
    return true;
}
