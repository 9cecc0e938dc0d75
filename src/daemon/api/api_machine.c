/* GET /v1/gpus and /v1/daemon. */
#include "daemon/api/api.h"

#include <unistd.h>

#include "daemon/api/gpu_view.h"

bool api_list_gpus(const Call *call, GError **error)
{
    call_reply(call, gpu_view_all(call->daemon, &call->peer));
    return true;
}

static json_t *view_quota(unsigned quota)
{
    return quota == CONFIG_UNLIMITED ? json_null() : json_integer(quota);
}

static json_t *view_account(const Call *call)
{
    const Account *account = accounts_of(call->daemon->accounts, call->peer.credentials.uid);

    return json_pack("{s:b s:f s:o s:o s:o s:o}", "admin", call->peer.is_admin, "weight",
                     account->weight, "max_gpus", view_quota(account->max_gpus), "max_running",
                     view_quota(account->max_running), "max_queued",
                     view_quota(account->max_queued), "max_connections",
                     view_quota(account->max_connections));
}

bool api_show_daemon(const Call *call, GError **error)
{
    const Daemon *daemon = call->daemon;

    call_reply(call, json_pack("{s:s s:i s:s s:o s:o s:o s:o}", "version", FAIRSLICE_VERSION, "pid",
                               getpid(), "user", user_name(geteuid()), "state_dir",
                               json_from_bytes(daemon->config->state_dir), "note",
                               json_from_bytes(daemon->config->note), "driver_problem",
                               json_from_bytes(monitor_problem(daemon->monitor)), "account",
                               view_account(call)));
    return true;
}
