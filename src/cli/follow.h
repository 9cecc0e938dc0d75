/* Follows a job to its end, through restarts of the daemon. */
#pragma once

#include "cli/client.h"

typedef struct {
    const Endpoint *endpoint;
    int64_t id;
    json_t *job; /* the latest news */
    Stream stream;
    int64_t heard_at_ns;
    bool told_of_loss;
} Follower;

/* @job is what the daemon has just said about it. */
Follower follower_make(const Endpoint *endpoint, json_t *job);
void follower_clear(Follower *follower);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Follower, follower_clear)

/* Waits up to @timeout_ms, or until a signal, for news. Fails when the daemon stays away. */
bool follower_step(Follower *follower, int timeout_ms, GError **error);

/* Returns the job once it has ended, or NULL. The caller frees it. */
json_t *follow_to_end(const Endpoint *endpoint, json_t *job, GError **error);

bool job_is_in_state(const json_t *job, const char *state);
bool job_is_over(const json_t *job);

/* Whether it has ever started, and so may have output. */
bool job_has_run(const json_t *job);

/* Returns the status of a job that has ended. It is 0 only if the job completed. */
int job_exit_status(const json_t *job);

/* Says how the job ended, unless its exit status tells all. */
void job_tell_end(const json_t *job);
