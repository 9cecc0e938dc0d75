/* GET /v1/jobs/ID/why. Of other jobs it tells only what a listing shows to everyone. */
#include "daemon/api/api.h"

#include <math.h>

#include "daemon/api/job_view.h"
#include "daemon/api/move_view.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/advice.h"
#include "daemon/schedule/predict.h"
#include "daemon/shares/ledger.h"
#include "job/job_array.h"

#define WHY_DEPTH (2 * PLAN_DEPTH)
#define MAX_JOBS_NAMED 5

/* One waiting job in a plan. */
typedef struct {
    const Job *job;
    Plan *plan;
    Waiter waiter;
    size_t position;
} Inquiry;

static json_t *seconds_or_null(double seconds)
{
    return seconds >= 0 && isfinite(seconds) ? json_real(seconds) : json_null();
}

static json_t *name_job(const Job *job)
{
    return json_pack("{s:I s:o s:o s:o s:s}", "id", (json_int_t)job->id, "array_id",
                     job->array_id ? json_integer(job->array_id) : json_null(), "array_index",
                     job->array_id ? json_integer(job->array_index) : json_null(), "name",
                     json_from_bytes(job->name), "user", user_name(job->uid));
}

static char *explain_usage(const Plan *plan, unsigned user, unsigned asker)
{
    const Standing *theirs = &g_array_index(plan->standings, Standing, user);
    const Standing *ours = &g_array_index(plan->standings, Standing, asker);
    const char *name = user_name(g_array_index(plan->uids, uid_t, user));
    const char *our_name = user_name(g_array_index(plan->uids, uid_t, asker));

    if (theirs->usage_gpu_s / theirs->weight >= ours->usage_gpu_s / ours->weight)
        return g_strdup("users take turns, counting the jobs that each has running or ahead");
    if (theirs->weight == ours->weight)
        return g_strdup_printf("%s has used less lately: %.2f GPU-hours, against %s's %.2f", name,
                               theirs->usage_gpu_s / 3600, our_name, ours->usage_gpu_s / 3600);
    return g_strdup_printf("%s has used less lately for their weight: %.2f GPU-hours at weight %g, "
                           "against %s's %.2f at weight %g",
                           name, theirs->usage_gpu_s / 3600, theirs->weight, our_name,
                           ours->usage_gpu_s / 3600, ours->weight);
}

static char *explain_place(const Inquiry *inquiry, size_t position)
{
    const Waiter *other = &inquiry->plan->ordered[position], *waiter = &inquiry->waiter;
    Turn turn = inquiry->plan->turns[position];

    if (other->urgency > waiter->urgency)
        return g_strdup("an administrator gave it priority");
    if (turn == TURN_FIRM)
        return g_strdup("room has been kept for it, so it keeps its turn");
    if (other->user == waiter->user && other->priority == waiter->priority &&
        other->job > waiter->job)
        return g_strdup("same user, whose new and short jobs go first");
    if (other->user == waiter->user)
        return g_strdup(other->priority > waiter->priority ? "same user, higher priority"
                                                           : "same user, submitted earlier");
    if (turn == TURN_OVERDUE)
        return g_strdup("it has been its user's next job for a very long time");
    return explain_usage(inquiry->plan, other->user, waiter->user);
}

/* Whether the two could ever want the same GPU, CPU or RAM. */
static bool compete(const Snapshot *snapshot, const Waiter *a, const Waiter *b)
{
    for (unsigned i = 0; a->demand->n_gpus && b->demand->n_gpus && i < snapshot->n_gpus; i++) {
        if (demand_obstacle_on(a->demand, &snapshot->gpus[i]) == OBSTACLE_NONE &&
            demand_obstacle_on(b->demand, &snapshot->gpus[i]) == OBSTACLE_NONE)
            return true;
    }
    return (a->host.n_cpus && b->host.n_cpus) || (a->host.mem_bytes && b->host.mem_bytes);
}

static void add_ahead(json_t *why, const Inquiry *inquiry)
{
    const Plan *plan = inquiry->plan;
    const Decision *decision = plan_decision_of(plan->daemon, inquiry->job);
    bool lacks_quota = decision && (decision->verdict == VERDICT_JOB_QUOTA ||
                                    decision->verdict == VERDICT_GPU_QUOTA);
    json_t *ahead = json_array();
    size_t n_ahead = 0;
    bool has_more = false;

    for (size_t i = 0; i < inquiry->position; i++) {
        const Waiter *other = &plan->ordered[i];

        if (!compete(&plan->snapshot, &inquiry->waiter, other) &&
            !(lacks_quota && other->user == inquiry->waiter.user))
            continue;
        has_more |= other->hides_more;
        if (n_ahead++ >= MAX_JOBS_NAMED)
            continue;

        json_t *entry = name_job(queue_find(plan->daemon->queue, other->job));
        g_autofree char *because = explain_place(inquiry, i);
        json_object_set_new(entry, "because", json_from_bytes(because));
        json_array_append_new(ahead, entry);
    }
    json_object_set_new(why, "ahead", ahead);
    json_object_set_new(why, "n_ahead", json_integer((json_int_t)n_ahead));
    json_object_set_new(why, "has_more_ahead", json_boolean(has_more));
    json_object_set_new(why, "n_own_ahead",
                        json_integer(line_count_before(plan_line_of(plan->daemon, inquiry->job),
                                                       &inquiry->waiter)));
}

static GpuSet gpus_held(const Snapshot *snapshot, size_t holder)
{
    GpuSet gpus = GPU_SET_NONE;

    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        if (snapshot->bookings[i].holder == holder)
            gpu_set_add(&gpus, snapshot->bookings[i].gpu);
    }
    return gpus;
}

static json_t *list_gpus(GpuSet gpus)
{
    json_t *list = json_array();

    FOR_EACH_GPU (i, gpus)
        json_array_append_new(list, json_integer((json_int_t)i));
    return list;
}

static bool is_in_the_way(const Inquiry *inquiry, Verdict verdict, const Holder *holder,
                          GpuSet gpus)
{
    const Waiter *waiter = &inquiry->waiter;

    if (verdict == VERDICT_JOB_QUOTA || verdict == VERDICT_GPU_QUOTA)
        return holder->user == waiter->user &&
               (!gpu_set_is_empty(gpus) || verdict == VERDICT_JOB_QUOTA);
    if (verdict == VERDICT_NO_CPUS || verdict == VERDICT_NO_HOST_MEM)
        return verdict == VERDICT_NO_CPUS ? holder->host.n_cpus : holder->host.mem_bytes;
    FOR_EACH_GPU (i, verdict == VERDICT_NO_ROOM ? gpus : GPU_SET_NONE) {
        if (demand_obstacle_on(waiter->demand, &inquiry->plan->gpus[i]) == OBSTACLE_NONE)
            return true;
    }
    return false;
}

static int by_remainder(const void *a, const void *b)
{
    double a_s = (*(const Holder *const *)a)->remaining_s;
    double b_s = (*(const Holder *const *)b)->remaining_s;

    return (a_s > b_s) - (a_s < b_s);
}

static void add_in_the_way(json_t *why, const Inquiry *inquiry)
{
    const Snapshot *snapshot = &inquiry->plan->snapshot;
    const Decision *decision = plan_decision_of(inquiry->plan->daemon, inquiry->job);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Holder *));
    json_t *jobs = json_array();

    for (size_t i = 0; decision && i < snapshot->n_holders; i++) {
        const Holder *holder = &snapshot->holders[i];

        if (is_in_the_way(inquiry, decision->verdict, holder, gpus_held(snapshot, i)))
            g_array_append_val(found, holder);
    }
    g_array_sort(found, by_remainder);
    for (unsigned i = 0; i < MIN(found->len, MAX_JOBS_NAMED); i++) {
        const Holder *holder = g_array_index(found, Holder *, i);
        json_t *entry = name_job(queue_find(inquiry->plan->daemon->queue, holder->job));

        json_object_set_new(entry, "gpus",
                            list_gpus(gpus_held(snapshot, (size_t)(holder - snapshot->holders))));
        json_object_set_new(entry, "predicted_remaining_s", seconds_or_null(holder->remaining_s));
        json_array_append_new(jobs, entry);
    }
    json_object_set_new(why, "in_the_way", jobs);
    json_object_set_new(why, "n_in_the_way", json_integer(found->len));
}

static void add_prospects(json_t *why, const Daemon *daemon, const Job *job)
{
    const Reservation *reservation = agenda_find(&daemon->scheduler->agenda, job->id);

    ledger_meter(daemon->ledger);

    g_autoptr(Plan) plan = plan_new(daemon, WHY_DEPTH);
    Inquiry inquiry = {job, plan, plan_describe(plan, job), 0};
    inquiry.position = plan_put(plan, &inquiry.waiter);
    add_ahead(why, &inquiry);
    add_in_the_way(why, &inquiry);
    if (reservation)
        json_object_set_new(why, "reserved_gpus", list_gpus(reservation->gpus));
    if (queue_hindrance(daemon->queue))
        return;

    double start_s = advice_start_s(plan, &inquiry.waiter);
    json_object_set_new(why, "predicted_start_s", seconds_or_null(start_s));
    /* What a suspended job asks for can no longer change. */
    if (job->state == JOB_PENDING)
        json_object_set_new(why, "sooner", advice_find(plan, &inquiry.waiter, start_s));
}

/* An array waits as the first of its tasks that waits does. */
static Job *stand_in(const Daemon *daemon, Job *job)
{
    for (unsigned i = 1; job->array && i <= job->array->indices->len; i++) {
        Job *task = queue_find(daemon->queue, job->id + i);

        if (task && job_is_waiting(task))
            return task;
    }
    return job;
}

bool api_explain_job(const Call *call, GError **error)
{
    static const char *const FROM_VIEW[] = {"id",       "name",     "user",       "state",
                                            "reason",   "gpus",     "exit_code",  "run_time_s",
                                            "ended_at", "array_id", "array_index"};
    const Daemon *daemon = call->daemon;
    g_autoptr(Job) stored = NULL;
    Job *job = job_view_find(daemon, call->job_id, &stored, error);

    if (!job)
        return false;
    job = stand_in(daemon, job);

    g_autoptr(json_t) view = job_view(daemon, job, &call->peer);
    double until = job->started_at > 0 ? job->started_at : job->ended_at;
    bool runs = job_is_active(job) && !job->array;
    json_t *why = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(FROM_VIEW); i++)
        json_object_set(why, FROM_VIEW[i], json_object_get(view, FROM_VIEW[i]));
    json_object_update_new(
        why, json_pack("{s:f s:o s:b s:n s:n s:[] s:i s:b s:i s:[] s:i s:[]}", "waited_s",
                       MAX((until > 0 ? until : job_clock()) - job->submitted_at, 0),
                       "predicted_remaining_s",
                       seconds_or_null(runs ? predict_remaining(daemon, job) : -1), "is_eligible",
                       plan_line_of(daemon, job) != NULL, "predicted_start_s", "reserved_gpus",
                       "ahead", "n_ahead", 0, "has_more_ahead", false, "n_own_ahead", 0,
                       "in_the_way", "n_in_the_way", 0, "sooner"));
    json_object_set_new(why, "ways", move_view_ways(daemon, job));
    if (plan_line_of(daemon, job))
        add_prospects(why, daemon, job);
    call_reply(call, why);
    return true;
}
