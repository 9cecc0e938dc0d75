/* /v1/reservations */
#include <pwd.h>
#include <string.h>

#include "daemon/api/api_common.h"
#include "daemon/lab/calendar.h"
#include "daemon/lab/house.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/plan.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

#define MAX_REASON_BYTES 200

/* Whether the job may still be running when @entry begins, and cannot be asked to leave. */
static bool is_in_the_way(const Plan *plan, const Holder *holder, const Entry *entry)
{
    const Job *job = queue_find(plan->daemon->queue, holder->job);
    double limit_s = holder->term.limit_s;

    if (limit_s > 0 && job_clock() + limit_s <= entry->starts_at)
        return false;
    if (entry->is_maintenance)
        return !profile_can(&holder->profile, WAY_RESTART);
    return job->uid != entry->uid && !profile_can_yield(&holder->profile);
}

static GpuSet gpus_of_holder(const Snapshot *snapshot, size_t holder)
{
    GpuSet gpus = GPU_SET_NONE;

    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        if (snapshot->bookings[i].holder == holder)
            gpu_set_add(&gpus, snapshot->bookings[i].gpu);
    }
    return gpus;
}

static json_t *view_entry(const Plan *plan, const Entry *entry)
{
    const Snapshot *snapshot = &plan->snapshot;
    GpuSet gpus = calendar_gpus_of(plan->daemon->calendar, entry);
    json_t *indices = json_array(), *jobs = json_array();

    FOR_EACH_GPU (i, gpus)
        json_array_append_new(indices, json_integer(i));
    for (size_t i = 0; i < snapshot->n_holders; i++) {
        if (is_in_the_way(plan, &snapshot->holders[i], entry) &&
            (entry->is_maintenance || gpu_set_overlaps(gpus, gpus_of_holder(snapshot, i))))
            json_array_append_new(jobs, json_integer(snapshot->holders[i].job));
    }
    return json_pack("{s:i s:b s:o s:o s:f s:f s:s? s:s? s:o}", "id", entry->id, "maintenance",
                     entry->is_maintenance, "user",
                     json_from_bytes(entry->is_maintenance ? NULL : user_name(entry->uid)), "gpus",
                     indices, "starts_at", entry->starts_at, "ends_at", entry->ends_at, "reason",
                     entry->reason, "by", entry->by, "in_the_way", jobs);
}

bool api_list_reservations(const Call *call, GError **error)
{
    const GPtrArray *entries = calendar_entries(call->daemon->calendar);
    g_autoptr(Plan) plan = entries->len > 0 ? plan_new(call->daemon, 1) : NULL;
    json_t *list = json_array();

    for (unsigned i = 0; i < entries->len; i++)
        json_array_append_new(list, view_entry(plan, entries->pdata[i]));
    call_reply(call, list);
    return true;
}

/* Returns a reservation whose time overlaps that of @entry, on one of @gpus; or NULL. */
static const Entry *find_clash(const Calendar *calendar, const Entry *entry, GpuSet gpus)
{
    const GPtrArray *entries = calendar_entries(calendar);

    for (unsigned i = 0; i < entries->len; i++) {
        const Entry *other = entries->pdata[i];

        if (other->starts_at < entry->ends_at && entry->starts_at < other->ends_at &&
            (entry->is_maintenance || gpu_set_overlaps(gpus, calendar_gpus_of(calendar, other))))
            return other;
    }
    return NULL;
}

static bool check_clash(const Calendar *calendar, const Entry *entry, GpuSet gpus, GError **error)
{
    const Entry *other = find_clash(calendar, entry, gpus);

    return !other || fail(error, ERROR_CONFLICT,
                          "it overlaps reservation %u, for %s from %s until %s; choose another "
                          "time or other GPUs, or cancel that one",
                          other->id, other->is_maintenance ? "maintenance" : user_name(other->uid),
                          date_format(other->starts_at).text, date_format(other->ends_at).text);
}

/* Returns the managed GPUs, from the best for @entry to the worst, in three sets. */
static void rank_gpus(const Plan *plan, const Entry *entry, GpuSet ranks[3])
{
    const Snapshot *snapshot = &plan->snapshot;
    GpuSet troubled = GPU_SET_NONE;

    for (size_t i = 0; i < snapshot->n_holders; i++) {
        if (is_in_the_way(plan, &snapshot->holders[i], entry))
            troubled = gpu_set_or(troubled, gpus_of_holder(snapshot, i));
    }
    for (unsigned i = 0; i < snapshot->n_gpus; i++) {
        if (snapshot->gpus[i].is_unavailable)
            gpu_set_add(&troubled, i);
    }
    ranks[2] = house_managed_gpus(plan->daemon);
    ranks[1] = gpu_set_without(ranks[2], troubled);
    ranks[0] = gpu_set_without(ranks[1], house_kept_gpus(plan->daemon));
}

static bool would_do_if_free(const Plan *plan, const Demand *demand)
{
    unsigned n_by_kind[PLACEMENT_MAX_GPUS] = {0};

    FOR_EACH_GPU (i, house_managed_gpus(plan->daemon)) {
        if (demand_obstacle_on(demand, &plan->gpus[i]) == OBSTACLE_NONE &&
            ++n_by_kind[plan->gpus[i].kind] == demand->n_gpus)
            return true;
    }
    return false;
}

/* Like a job's, the GPUs are all of one type. */
static bool choose_gpus(const Plan *plan, const Entry *entry, const Demand *demand, GpuSet *chosen,
                        GError **error)
{
    const Calendar *calendar = plan->daemon->calendar;
    GpuSet ranks[3], clashing = GPU_SET_NONE, by_kind[PLACEMENT_MAX_GPUS] = {0};

    rank_gpus(plan, entry, ranks);
    for (size_t rank = 0; rank < G_N_ELEMENTS(ranks); rank++) {
        FOR_EACH_GPU (i, ranks[rank]) {
            GpuSet *set = &by_kind[plan->gpus[i].kind], alone = GPU_SET_NONE;

            gpu_set_add(&alone, i);
            if (demand_obstacle_on(demand, &plan->gpus[i]) == OBSTACLE_NONE)
                gpu_set_add(find_clash(calendar, entry, alone) ? &clashing : set, i);
            *chosen = *set;
            if (gpu_set_size(*set) == demand->n_gpus)
                return true;
        }
    }
    return (!would_do_if_free(plan, demand) || check_clash(calendar, entry, clashing, error)) &&
           fail(error, ERROR_USAGE, "there are not %u such GPUs of one type; see 'fairslice gpus'",
                demand->n_gpus);
}

static bool name_gpus(const Call *call, const json_t *names, GpuSet *gpus, GError **error)
{
    GpuSet managed = house_managed_gpus(call->daemon);

    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int index = api_find_gpu(call, name ? name : "", error);

        if (index < 0)
            return false;
        if (!gpu_set_has(&managed, (unsigned)index))
            return fail(error, ERROR_USAGE, "GPU %d is not among managed_gpus", index);
        gpu_set_add(gpus, (unsigned)index);
    }
    return !gpu_set_is_empty(*gpus) || fail(error, ERROR_USAGE, "\"gpus\" must list some GPUs");
}

static bool find_user(const char *name, uid_t *uid, GError **error)
{
    const struct passwd *account = getpwnam(name);
    guint64 number = 0;

    if (!account && !g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32 - 1, &number, NULL))
        return fail(error, ERROR_USAGE, "there is no user '%s'", name);
    *uid = account ? account->pw_uid : (uid_t)number;
    return true;
}

static bool set_times(Entry *entry, double duration_s, GError **error)
{
    double now = job_clock();

    entry->starts_at = entry->starts_at == 0 ? now : entry->starts_at;
    entry->ends_at = entry->starts_at + duration_s;
    if (entry->starts_at < 0)
        return fail(error, ERROR_USAGE, "\"starts_at\" must be seconds since the epoch");
    if (duration_s <= 0 || entry->ends_at > now + MAX_DURATION_S)
        return fail(error, ERROR_USAGE,
                    "a reservation needs a length, and must end within ten years");
    return entry->ends_at > now || fail(error, ERROR_USAGE, "it would have ended already, at %s",
                                        date_format(entry->ends_at).text);
}

static bool read_entry(const Call *call, const Plan *plan, json_t *body, Entry *entry,
                       GError **error)
{
    const char *user = NULL, *types = "", *reason = "";
    int is_maintenance = false, n_gpus = 0;
    json_t *names = NULL;
    double duration_s = 0;
    GpuSet gpus = GPU_SET_NONE;
    json_error_t cause;

    if (json_unpack_ex(body, &cause, JSON_STRICT, "{s?b s?s s?i s?s s?o s?F s:F s?s}",
                       "maintenance", &is_maintenance, "user", &user, "n_gpus", &n_gpus,
                       "gpu_types", &types, "gpus", &names, "starts_at", &entry->starts_at,
                       "duration_s", &duration_s, "reason", &reason) < 0)
        return fail(error, ERROR_USAGE, "malformed reservation: %s", cause.text);
    if (is_maintenance ? user || names || n_gpus : !user || n_gpus < 0 || !names == !n_gpus)
        return fail(error, ERROR_USAGE,
                    "reserve either for maintenance, or for a user; a user's needs either a number "
                    "of GPUs or a list of them");
    if (strlen(reason) > MAX_REASON_BYTES)
        return fail(error, ERROR_USAGE, "the reason must have at most %d bytes", MAX_REASON_BYTES);

    g_autofree char *lower_types = *types ? g_ascii_strdown(types, -1) : NULL;
    Demand demand = {.n_gpus = (unsigned)n_gpus, .types = lower_types};
    entry->is_maintenance = is_maintenance;
    entry->reason = *reason ? text_safe(reason) : NULL;
    if (!set_times(entry, duration_s, error) || (user && !find_user(user, &entry->uid, error)) ||
        (names && !name_gpus(call, names, &gpus, error)) ||
        (n_gpus && !choose_gpus(plan, entry, &demand, &gpus, error)))
        return false;

    g_autoptr(GStrvBuilder) uuids = g_strv_builder_new();
    FOR_EACH_GPU (i, gpus)
        g_strv_builder_add(uuids, monitor_inventory(call->daemon->monitor)->gpus[i].uuid);
    entry->uuids = g_strv_builder_end(uuids);
    return check_clash(call->daemon->calendar, entry, gpus, error);
}

bool api_reserve(const Call *call, GError **error)
{
    Calendar *calendar = call->daemon->calendar;

    if (!api_check_is_admin(call, "make a reservation", error))
        return false;
    if (call->daemon->config->cluster)
        return fail(error, ERROR_USAGE, "the cluster starts this node's jobs; reserve it there");
    if (calendar_entries(calendar)->len >= CALENDAR_MAX_ENTRIES)
        return fail(error, ERROR_CONFLICT, "there can be %d reservations at most",
                    CALENDAR_MAX_ENTRIES);

    g_autoptr(json_t) body = api_read_body(call, error);
    g_autoptr(Plan) plan = plan_new(call->daemon, 1);
    g_autoptr(Entry) entry = g_new0(Entry, 1);
    entry->by = text_safe(user_name(call->peer.credentials.uid));
    if (!body || !read_entry(call, plan, body, entry, error))
        return false;

    const Entry *added = calendar_add(calendar, g_steal_pointer(&entry), error);
    if (added)
        call_reply(call, view_entry(plan, added));
    return added != NULL;
}

bool api_cancel_reservation(const Call *call, GError **error)
{
    g_autoptr(json_t) body = api_read_body(call, error);
    int id = 0;

    if (!body)
        return false;
    if (json_unpack(body, "{s:i !}", "id", &id) < 0)
        return fail(error, ERROR_USAGE, "the body must have the number \"id\"");

    const Entry *entry = calendar_find(call->daemon->calendar, (unsigned)id);
    if (!entry)
        return fail(error, ERROR_NOT_FOUND,
                    "there is no reservation %d; 'fairslice reserve' lists them", id);
    /* Its user may give it back. */
    if ((entry->is_maintenance || entry->uid != call->peer.credentials.uid) &&
        !api_check_is_admin(call, "cancel another's reservation", error))
        return false;
    return calendar_remove(call->daemon->calendar, entry, error) &&
           api_list_reservations(call, error);
}
