/* The client's side of a watch. When the stream is cut, it asks again. */
#include "cli/follow.h"

#include <poll.h>
#include <stdlib.h>

#include "util/clock.h"
#include "util/error.h"

/* After this, say that the daemon is away, and start it if it is the user's own. */
#define QUIET_NS (3 * NS_PER_S)
#define PATIENCE_NS (60 * NS_PER_S)
#define RECONNECT_INTERVAL_MS 100

Follower follower_make(const Endpoint *endpoint, json_t *job)
{
    return (Follower){
        .endpoint = endpoint,
        .id = json_get_int(job, "id"),
        .job = json_incref(job),
        .stream.fd = -1,
        .heard_at_ns = clock_now_ns(),
    };
}

void follower_clear(Follower *follower)
{
    stream_clear(&follower->stream);
    g_clear_pointer(&follower->job, json_decref);
}

static bool subscribe(Follower *follower, int fd, GError **error)
{
    g_autofree char *path = g_strdup_printf("/v1/jobs/%" G_GINT64_FORMAT "/watch", follower->id);

    stream_clear(&follower->stream);
    if (!stream_open(&follower->stream, fd, path, error)) {
        stream_clear(&follower->stream);
        return false;
    }
    follower->heard_at_ns = clock_now_ns();
    follower->told_of_loss = false;
    return true;
}

static bool reconnect(Follower *follower, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int fd = endpoint_try(follower->endpoint);
    int64_t away_ns = clock_now_ns() - follower->heard_at_ns;

    if (fd < 0 && away_ns > QUIET_NS && !follower->told_of_loss) {
        say("lost the daemon; job %" G_GINT64_FORMAT " is unharmed, and this waits a minute for it",
            follower->id);
        follower->told_of_loss = true;
        fd = endpoint_connect(follower->endpoint, NULL);
    }
    if (fd >= 0 && subscribe(follower, fd, &cause))
        return true;
    if (cause && !error_is(cause, ERROR_UNAVAILABLE)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    if (away_ns > PATIENCE_NS)
        return fail(
            error, ERROR_UNAVAILABLE,
            "the daemon at %s stays down; when it is back, 'fairslice wait %" G_GINT64_FORMAT
            "' gives the job's status",
            endpoint_socket(follower->endpoint), follower->id);
    return true;
}

static bool take_news(Follower *follower)
{
    bool found = false;

    for (json_t *job; (job = stream_next(&follower->stream)); found = true) {
        json_decref(follower->job);
        follower->job = job;
    }
    return found;
}

bool follower_step(Follower *follower, int timeout_ms, GError **error)
{
    if (follower->stream.fd < 0 && !reconnect(follower, error))
        return false;
    if (take_news(follower))
        return true;

    struct pollfd waiting = {.fd = follower->stream.fd, .events = POLLIN};
    if (poll(&waiting, 1, waiting.fd < 0 ? MIN(timeout_ms, RECONNECT_INTERVAL_MS) : timeout_ms) >
        0) {
        stream_fill(&follower->stream);
        follower->heard_at_ns = clock_now_ns();
        take_news(follower);
    }
    return true;
}

json_t *follow_to_end(const Endpoint *endpoint, json_t *job, GError **error)
{
    g_auto(Follower) follower = follower_make(endpoint, job);

    while (!job_is_over(follower.job)) {
        if (!follower_step(&follower, G_MAXINT, error))
            return NULL;
    }
    return g_steal_pointer(&follower.job);
}

bool job_is_in_state(const json_t *job, const char *state)
{
    return g_strcmp0(json_get_string(job, "state"), state) == 0;
}

bool job_is_over(const json_t *job)
{
    return json_has(job, "ended_at");
}

bool job_has_run(const json_t *job)
{
    return json_has(job, "started_at") || json_get_int(job, "restarts") > 0;
}

int job_exit_status(const json_t *job)
{
    int status = (int)json_get_int(job, "exit_code");

    return status == 0 && !job_is_in_state(job, "completed") ? EXIT_FAILURE : status;
}

void job_tell_end(const json_t *job)
{
    const char *reason = json_get_string(job, "reason");

    if (reason && !g_str_has_prefix(reason, "exited with status"))
        say("job %" G_GINT64_FORMAT ": %s", json_get_int(job, "id"), reason);
}
