/* POST /v1/clean: one step of a sweep. The client asks again until it is done. */
#include "daemon/api/api_common.h"
#include "daemon/queue/cleanup.h"
#include "util/error.h"

bool api_clean(const Call *call, GError **error)
{
    g_autoptr(json_t) body = api_read_body(call, error);
    json_int_t below_id = G_MAXINT64;
    int logs_only = false, all_users = false;
    double age_s = 0;
    json_error_t cause;

    if (!body)
        return false;
    if (json_unpack_ex(body, &cause, JSON_STRICT, "{s?F s?b s?b s?I}", "older_than_s", &age_s,
                       "logs_only", &logs_only, "all_users", &all_users, "below_id", &below_id) < 0)
        return fail(error, ERROR_USAGE, "malformed request: %s", cause.text);
    if (all_users && !call->peer.is_admin)
        return fail(error, ERROR_DENIED, "only an administrator can clean up other users' jobs");

    Sweep sweep = {
        .jobs_ended_before = logs_only ? 0 : job_clock() - age_s,
        .logs_ended_before = logs_only ? job_clock() - age_s : 0,
        .is_for_one_user = !all_users,
        .uid = call->peer.credentials.uid,
        .below_id = below_id,
    };
    if (!cleanup_step(call->daemon, &sweep, error))
        return false;
    call_reply(call, json_pack("{s:i s:i s:I}", "jobs", sweep.n_jobs, "logs", sweep.n_logs,
                               "below_id", (json_int_t)sweep.below_id));
    return true;
}
