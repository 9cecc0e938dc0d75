#include "daemon/lab/house.h"

#include <float.h>
#include <math.h>

#include "daemon/api/peer.h"
#include "daemon/lab/calendar.h"
#include "daemon/moves/mover.h"
#include "util/error.h"
#include "util/gpu_list.h"
#include "util/text.h"
#include "util/units.h"

/* "last" is the last of @among, unless that is the only one. */
static GpuSet read_list(const Daemon *daemon, const char *list, GpuSet among)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    unsigned n_seen = 0, n_gpus = gpu_set_size(among);
    GpuSet listed = GPU_SET_NONE;

    FOR_EACH_GPU (i, among) {
        n_seen++;
        if (gpu_list_has(list, i, inventory->gpus[i].uuid, n_seen == n_gpus && n_gpus > 1))
            gpu_set_add(&listed, i);
    }
    return listed;
}

GpuSet house_managed_gpus(const Daemon *daemon)
{
    GpuSet all = gpu_set_all(monitor_inventory(daemon->monitor)->n_gpus);

    return daemon->config->managed_gpus ? read_list(daemon, daemon->config->managed_gpus, all)
                                        : all;
}

GpuSet house_kept_gpus(const Daemon *daemon)
{
    const char *list = daemon->config->kept_gpus;

    return list ? read_list(daemon, list, house_managed_gpus(daemon)) : GPU_SET_NONE;
}

static bool is_short(const Daemon *daemon, const Request *request)
{
    return request->time_limit_s > 0 && request->time_limit_s <= daemon->config->short_time_s;
}

Term house_term_of(const Daemon *daemon, const Job *job)
{
    double limit_s = job->request.time_limit_s;

    return (Term){
        .limit_s = limit_s > 0 ? MAX(limit_s - job_run_time_s(job), DBL_MIN) : 0,
        .is_short = is_short(daemon, &job->request),
        .is_interactive = job->request.is_interactive,
        .will_settle = !mover_is_trusted_with(daemon, job),
    };
}

static unsigned share_of(const Daemon *daemon, uid_t uid)
{
    GpuShare share = accounts_of(daemon->accounts, uid)->share_gpus;

    if (share.count > 0)
        return (unsigned)share.count;
    return (unsigned)MAX(share.fraction * gpu_set_size(house_managed_gpus(daemon)) + 1e-9, 1);
}

static Window window_of(const Daemon *daemon, const Entry *entry, const GArray *uids, double now_s)
{
    Window window = {
        .id = entry->id,
        .user = WINDOW_NO_USER,
        .gpus = calendar_gpus_of(daemon->calendar, entry),
        .is_maintenance = entry->is_maintenance,
        .starts_s = now_s + entry->starts_at - job_clock(),
        .ends_s = now_s + entry->ends_at - job_clock(),
    };

    for (unsigned user = 0; !entry->is_maintenance && user < uids->len; user++) {
        if (g_array_index(uids, uid_t, user) == entry->uid)
            window.user = user;
    }
    return window;
}

Rules *house_rules(const Daemon *daemon, const GArray *uids, double now_s)
{
    const GPtrArray *entries = calendar_entries(daemon->calendar);
    g_autofree Rules *rules =
        g_malloc(sizeof(Rules) + entries->len * sizeof(Window) + uids->len * sizeof(unsigned));
    Window *windows = (Window *)(rules + 1);
    unsigned *shares = (unsigned *)(windows + entries->len);

    *rules = (Rules){windows, entries->len, shares, house_kept_gpus(daemon),
                     daemon->config->restart_grace_s};

    bool applies = entries->len > 0 || !gpu_set_is_empty(rules->kept);
    for (unsigned i = 0; i < entries->len; i++)
        windows[i] = window_of(daemon, entries->pdata[i], uids, now_s);
    for (unsigned user = 0; user < uids->len; user++) {
        shares[user] = share_of(daemon, g_array_index(uids, uid_t, user));
        applies |= shares[user] != QUOTA_NONE;
    }
    return applies ? g_steal_pointer(&rules) : NULL;
}

static char *explain_window(const Entry *entry)
{
    if (!entry)
        return g_strdup("a reservation has just ended");

    GString *text = g_string_new(NULL);
    if (entry->is_maintenance)
        g_string_append(text, "the machine is reserved for maintenance");
    else
        g_string_printf(text, "GPUs are reserved for %s", user_name(entry->uid));
    if (entry->starts_at > job_clock())
        g_string_append_printf(text, " from %s", date_format(entry->starts_at).text);
    g_string_append_printf(text, " until %s", date_format(entry->ends_at).text);
    if (entry->starts_at > job_clock())
        g_string_append(text, ", and a job needs a -t that ends it before then");
    return g_string_free(text, FALSE);
}

char *house_explain(const Daemon *daemon, const Job *job, const Decision *decision)
{
    UnitText short_time = duration_format(daemon->config->short_time_s);
    unsigned share = share_of(daemon, job->uid);
    Term term = house_term_of(daemon, job);

    if (decision->bar == BAR_WINDOW)
        return explain_window(calendar_find(daemon->calendar, decision->window));
    if (decision->bar == BAR_SHARE)
        return g_strdup_printf("beyond %s's share of %u GPU%s, a job needs a -t of at most %s, or "
                               "must be movable, as with --restartable",
                               user_name(job->uid), share, text_plural(share), short_time.text);
    if (term.is_short || term.is_interactive)
        return g_strdup_printf("%s already has such a job on the GPUs that are kept for short and "
                               "interactive ones",
                               user_name(job->uid));
    return g_strdup_printf("GPUs are kept for interactive jobs and those with a -t of at most %s",
                           short_time.text);
}

void house_set_time_limit(const Daemon *daemon, uid_t uid, const json_t *given, Request *request)
{
    const Account *account = accounts_of(daemon->accounts, uid);
    double limit_s = request->is_interactive && isfinite(daemon->config->interactive_time_s)
                         ? daemon->config->interactive_time_s
                         : account->default_time_s;

    limit_s = MIN(limit_s, account->max_time_s);
    if (!json_has(given, "time_limit_s") && isfinite(limit_s))
        request->time_limit_s = limit_s;
}

bool house_check_time_limit(const Daemon *daemon, uid_t uid, const Request *request, GError **error)
{
    double most_s = accounts_of(daemon->accounts, uid)->max_time_s;
    double limit_s = request->time_limit_s > 0 ? request->time_limit_s : INFINITY;
    double session_s = daemon->config->interactive_time_s;

    /* Or any long job could have the kept GPUs, by calling itself a shell. */
    if (request->is_interactive && limit_s > session_s && session_s < most_s)
        return fail(error, ERROR_USAGE,
                    "a shell or kernel may run for %s at most (interactive_time); lower -t, or "
                    "use 'fairslice run'",
                    duration_format(session_s).text);
    if (limit_s <= most_s)
        return true;
    return fail(error, ERROR_USAGE,
                "%s's jobs may run for %s at most (max_time); lower -t, or ask the administrator",
                user_name(uid), duration_format(most_s).text);
}

static bool has_reservation(const Daemon *daemon, uid_t uid)
{
    const GPtrArray *entries = calendar_entries(daemon->calendar);

    for (unsigned i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];

        if (!entry->is_maintenance && entry->uid == uid)
            return true;
    }
    return false;
}

bool house_check_size(const Daemon *daemon, uid_t uid, const Request *request, GError **error)
{
    GpuSet kept = house_kept_gpus(daemon);
    unsigned n_open = gpu_set_size(gpu_set_without(house_managed_gpus(daemon), kept));

    if (gpu_set_is_empty(kept) || request->demand.n_gpus <= n_open || request->is_interactive ||
        is_short(daemon, request) || has_reservation(daemon, uid))
        return true;
    if (n_open == 0)
        return fail(error, ERROR_USAGE,
                    "every GPU is kept for short jobs; give a -t of at most %s, or ask the "
                    "administrator for a reservation",
                    duration_format(daemon->config->short_time_s).text);
    return fail(error, ERROR_USAGE,
                "a long job can have %u GPU%s at most, as the others are kept for short ones; "
                "lower -G, give a -t of at most %s, or ask the administrator for a reservation",
                n_open, text_plural(n_open), duration_format(daemon->config->short_time_s).text);
}
