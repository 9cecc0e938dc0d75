/* The house rules of the config file and the calendar, as the policy and users get them. */
#pragma once

#include "daemon/daemon.h"
#include "policy/rules.h"

/* These go by the monitor's inventory. */
GpuSet house_managed_gpus(const Daemon *daemon);
GpuSet house_kept_gpus(const Daemon *daemon);

Term house_term_of(const Daemon *daemon, const Job *job);

/*
 * Returns the rules for a snapshot taken at @now_s whose users are @uids (uid_t), or NULL if none
 * applies. The caller frees them with g_free().
 */
Rules *house_rules(const Daemon *daemon, const GArray *uids, double now_s);

/* Puts the bar of @decision into words. The caller frees the result. */
char *house_explain(const Daemon *daemon, const Job *job, const Decision *decision);

/* Gives a new job its user's default time limit, unless the client's request @given has one. */
void house_set_time_limit(const Daemon *daemon, uid_t uid, const json_t *given, Request *request);

/* Fails for a time limit beyond the user's max_time, or beyond interactive_time. */
bool house_check_time_limit(const Daemon *daemon, uid_t uid, const Request *request,
                            GError **error);

/* Fails for a job that the kept GPUs would keep from ever starting. */
bool house_check_size(const Daemon *daemon, uid_t uid, const Request *request, GError **error);
