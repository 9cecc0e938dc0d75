/* GET /v1/overview and /v1/timeline: all that top, the dashboard and the metrics show. */
#include <sys/utsname.h>

#include "daemon/api/api_common.h"
#include "daemon/api/gpu_view.h"
#include "daemon/api/json_writer.h"
#include "daemon/queue/queue.h"
#include "daemon/shares/ledger.h"
#include "daemon/views/digest.h"
#include "daemon/views/equity.h"
#include "daemon/views/tally.h"
#include "daemon/views/timeline.h"
#include "util/error.h"

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 500
#define MIN_SPAN_S 60
#define DEFAULT_SPAN_S 3600

/* Leaves *@number as it is if the query has no @key. */
static bool read_number(GHashTable *query, const char *key, unsigned least, unsigned most,
                        guint64 *number, GError **error)
{
    const char *text = g_hash_table_lookup(query, key);

    return !text || g_ascii_string_to_unsigned(text, 10, least, most, number, NULL) ||
           fail(error, ERROR_USAGE, "%s must be a whole number from %u to %u", key, least, most);
}

static json_t *view_daemon(const Call *call)
{
    const Daemon *daemon = call->daemon;
    struct utsname system = {0};

    uname(&system);
    return json_pack("{s:s s:o s:f s:o s:o s:o s:o}", "version", FAIRSLICE_VERSION, "host",
                     json_from_bytes(system.nodename), "started_at",
                     tally_counts(daemon->tally)->since, "note",
                     json_from_bytes(daemon->config->note), "driver_problem",
                     json_from_bytes(monitor_problem(daemon->monitor)), "hindrance",
                     json_from_bytes(queue_hindrance(daemon->queue)), "caller",
                     json_from_bytes(user_name(call->peer.credentials.uid)));
}

static json_t *view_side(const EquitySide *side, double now)
{
    return json_pack("{s:f s:f s:f}", "gpus", side->gpus, "gpu_s", side->gpu_s, "recent_gpu_s",
                     usage_at(&side->recent, now, EQUITY_HALF_LIFE_S));
}

static json_t *view_user(const Daemon *daemon, uid_t uid, double now)
{
    const UserEquity *user = equity_of(daemon->equity, uid);
    json_t *jobs = json_object();

    for (JobState state = 0; state < JOB_COMPLETED; state++)
        json_object_set_new(jobs, job_state_name(state),
                            json_integer(queue_count_in(daemon->queue, uid, state)));
    return json_pack("{s:o s:f s:f s:o s:o s:o s:f}", "user", json_from_bytes(user_name(uid)),
                     "weight", accounts_of(daemon->accounts, uid)->weight, "recent_gpu_s",
                     ledger_usage_s(daemon->ledger, uid), "jobs", jobs, "owed",
                     view_side(&user->owed, now), "received", view_side(&user->received, now),
                     "longest_wait_s",
                     user->waiting_since > 0 ? MAX(now - user->waiting_since, 0) : 0.0);
}

static json_t *view_users(const Daemon *daemon, double now)
{
    const GArray *uids = queue_users(daemon->queue);
    json_t *users = json_array();

    for (unsigned i = 0; i < uids->len; i++)
        json_array_append_new(users, view_user(daemon, g_array_index(uids, uid_t, i), now));
    return users;
}

static json_t *view_totals(const TallyCounts *counts)
{
    json_t *ended = json_object(), *moves = json_object(), *waits = json_array();

    for (JobState state = JOB_COMPLETED; state < JOB_N_STATES; state++)
        json_object_set_new(ended, job_state_name(state), json_from_size(counts->n_ended[state]));
    for (TripKind kind = 0; kind < N_TRIP_KINDS; kind++)
        json_object_set_new(moves, trip_kind_name(kind),
                            json_pack("{s:I s:I}", "done", (json_int_t)counts->n_moves[kind],
                                      "failed", (json_int_t)counts->n_failed_moves[kind]));
    for (size_t i = 0; i < TALLY_N_WAIT_BOUNDS; i++)
        json_array_append_new(waits, json_pack("{s:f s:I}", "within_s", TALLY_WAIT_BOUNDS_S[i],
                                               "jobs", (json_int_t)counts->n_started_within[i]));
    return json_pack("{s:I s:f s:o s:o s:o}", "started", (json_int_t)counts->n_started, "wait_s",
                     counts->wait_s, "waits", waits, "ended", ended, "moves", moves);
}

bool api_show_overview(const Call *call, GError **error)
{
    const Daemon *daemon = call->daemon;
    g_autoptr(GHashTable) query =
        api_read_query(call, (const char *[]){"limit", "match", NULL}, error);
    guint64 limit = DEFAULT_LIMIT;
    double now = job_clock();

    if (!query || !read_number(query, "limit", 0, MAX_LIMIT, &limit, error))
        return false;

    g_autoptr(GString) out = g_string_new("{");
    write_seconds(out, "now", now);
    write_value(out, "daemon", view_daemon(call));
    write_value(out, "gpus", gpu_view_all(daemon, &call->peer));
    write_value(out, "users", view_users(daemon, now));
    write_value(out, "totals", view_totals(tally_counts(daemon->tally)));
    digest_write(out, daemon, &call->peer, (unsigned)limit, g_hash_table_lookup(query, "match"));
    call_reply_with_object(call, out);
    return true;
}

bool api_show_timeline(const Call *call, GError **error)
{
    g_autoptr(GHashTable) query = api_read_query(call, (const char *[]){"span_s", NULL}, error);
    guint64 span_s = DEFAULT_SPAN_S;

    if (!query || !read_number(query, "span_s", MIN_SPAN_S, TIMELINE_MAX_SPAN_S, &span_s, error))
        return false;

    g_autoptr(GString) out = g_string_new("{");
    timeline_write(call->daemon->timeline, out, (unsigned)span_s);
    call_reply_with_object(call, out);
    return true;
}
