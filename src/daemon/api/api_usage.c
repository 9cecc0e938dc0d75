/* GET /v1/usage?since=S&until=U. Everyone may see everyone's, since it decides whose turn it is. */
#include "daemon/api/api.h"

#include <string.h>

#include "daemon/shares/ledger.h"
#include "daemon/shares/rounds.h"
#include "util/error.h"

#define LATEST_TIME (INT64_C(1) << 40)

static bool read_period(const char *query, int64_t *since, int64_t *until, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(query ? query : "", "&", 3);

    for (char **pair = pairs; *pair; pair++) {
        int64_t *time = g_str_has_prefix(*pair, "since=")   ? since
                        : g_str_has_prefix(*pair, "until=") ? until
                                                            : NULL;

        if (!time ||
            !g_ascii_string_to_signed(strchr(*pair, '=') + 1, 10, 0, LATEST_TIME, time, NULL))
            return fail(error, ERROR_USAGE,
                        "the query takes since and until, as whole seconds since the epoch");
    }
    if (*since >= *until)
        return fail(error, ERROR_USAGE, "the period must start before it ends");
    *since -= *since % LEDGER_PERIOD_S;
    *until += (LEDGER_PERIOD_S - *until % LEDGER_PERIOD_S) % LEDGER_PERIOD_S;
    return true;
}

static json_t *view_user(const Daemon *daemon, const LedgerTotals *totals, double all_cost_s)
{
    return json_pack(
        "{s:o s:f s:f s:f s:f s:I s:f s:f s:f s:f s:f}", "user",
        json_from_bytes(user_name(totals->uid)), "charged_gpu_s", totals->cost_s, "share",
        all_cost_s > 0 ? totals->cost_s / all_cost_s : 0, "busy_gpu_s", totals->busy_s,
        "reserved_gpu_s", totals->reserved_s, "jobs_started", (json_int_t)totals->n_started,
        "mean_wait_s", totals->wait_s / (double)MAX(totals->n_started, 1), "longest_wait_s",
        totals->longest_wait_s, "weight", accounts_of(daemon->accounts, totals->uid)->weight,
        "recent_gpu_s", ledger_usage_s(daemon->ledger, totals->uid), "energy_j", totals->energy_j);
}

bool api_report_usage(const Call *call, GError **error)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    int64_t since = 0, until = (int64_t)job_clock() + 1;
    double all_cost_s = 0;

    if (!read_period(query, &since, &until, error))
        return false;

    g_autoptr(GArray) report = ledger_report(call->daemon->ledger, since, until, error);
    json_t *shares = report ? rounds_view(call->daemon->rounds, since, until, error) : NULL;
    if (!shares)
        return false;

    const LedgerTotals *totals = (const LedgerTotals *)report->data;
    json_t *users = json_array();
    for (unsigned i = 0; i < report->len; i++)
        all_cost_s += totals[i].cost_s;
    for (unsigned i = 0; i < report->len; i++)
        json_array_append_new(users, view_user(call->daemon, &totals[i], all_cost_s));
    call_reply(call,
               json_pack("{s:I s:I s:f s:o s:o}", "since", (json_int_t)since, "until",
                         (json_int_t)until, "half_life_s", call->daemon->config->usage_half_life_s,
                         "users", users, "shares", shares));
    return true;
}
