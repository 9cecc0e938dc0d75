/*
 * A stay is a stretch of time that a job spent on the same GPUs, or suspended. Stays are not
 * stored, which would slow every job's start. A new daemon takes each job's last from its record.
 */
#include "daemon/views/timeline.h"

#include <math.h>

#include "daemon/api/json_writer.h"
#include "daemon/api/peer.h"
#include "daemon/queue/queue.h"
#include "daemon/views/busy_log.h"
#include "job/job_moves.h"

#define MAX_KEPT 4000
#define MAX_SHOWN 500
/* A stay is brief if it is under this part of the span. Those are the first to be left out. */
#define BRIEF_PART 0.002

typedef struct {
    int64_t job_id;
    JobLabel label;
    char *name;
    uid_t uid;
    GpuSet gpus;
    bool is_suspended;
    uint64_t cap_bytes;
    double from;
    double until;
    const char *end; /* what ended it; NULL until then */
} Stay;

struct Timeline {
    Daemon *daemon;
    GHashTable *open; /* Stay, by a pointer to its job's id */
    GQueue closed;    /* Stay, the latest first */
    BusyLog *busy;
};

static void stay_free(void *stay)
{
    g_free(((Stay *)stay)->name);
    g_free(stay);
}

static GpuSet gpus_of(const Job *job)
{
    GpuSet gpus = GPU_SET_NONE;

    for (unsigned i = 0; i < job->n_grants; i++)
        gpu_set_add(&gpus, job->grants[i].index % PLACEMENT_MAX_GPUS);
    return gpus;
}

static Stay *stay_new(const Job *job, double from)
{
    Stay *stay = g_new(Stay, 1);

    *stay = (Stay){job->id,
                   job_label(job),
                   g_strdup(job->name),
                   job->uid,
                   gpus_of(job),
                   job->state == JOB_SUSPENDED,
                   job->grants[0].cap_bytes,
                   .from = from};
    return stay;
}

static double last_placed_at(const Job *job)
{
    return MAX(job->started_at, job->moves.placed_at);
}

static const char *name_end(const Stay *stay, const Job *job)
{
    if (job_has_ended(job))
        return job_state_name(job->state);
    if (job_is_waiting(job))
        return "requeued";
    if (stay->is_suspended)
        return "resumed";
    if (job->state == JOB_SUSPENDED)
        return "suspended";
    return job->n_grants > 0 ? "migrated" : "released";
}

/* A sweep of brief jobs should not push a day's long ones out, so the shortest of the old goes. */
static void forget_one(Timeline *timeline)
{
    GList *victim = timeline->closed.tail, *link = victim;
    double shortest_s = INFINITY, too_old = job_clock() - TIMELINE_MAX_SPAN_S;

    for (int i = 0; i < MAX_SHOWN && shortest_s > 1; i++, link = link->prev) {
        const Stay *stay = link->data;
        double length_s = stay->until < too_old ? 0 : stay->until - stay->from;

        if (length_s < shortest_s) {
            shortest_s = length_s;
            victim = link;
        }
    }
    stay_free(victim->data);
    g_queue_delete_link(&timeline->closed, victim);
}

static void close_stay(Timeline *timeline, Stay *stay, const Job *job)
{
    g_hash_table_steal(timeline->open, &stay->job_id);
    stay->until = MAX(job->ended_at > 0 ? job->ended_at : job_clock(), stay->from);
    stay->end = name_end(stay, job);
    g_queue_push_head(&timeline->closed, stay);
    if (timeline->closed.length > MAX_KEPT)
        forget_one(timeline);
}

static void review(Timeline *timeline, const Job *job)
{
    Stay *stay = g_hash_table_lookup(timeline->open, &job->id);
    bool is_placed = job_is_active(job) && job->n_grants > 0;

    if (stay && is_placed && stay->is_suspended == (job->state == JOB_SUSPENDED) &&
        (stay->is_suspended || gpu_set_equal(stay->gpus, gpus_of(job)))) {
        stay->cap_bytes = job->grants[0].cap_bytes;
        return;
    }
    if (stay)
        close_stay(timeline, stay, job);
    if (is_placed) {
        stay = stay_new(job, job_clock());
        g_hash_table_insert(timeline->open, &stay->job_id, stay);
    }
}

static void on_state(Job *job, JobState before, void *timeline)
{
    review(timeline, job);
}

static void shift_stay(void *stay, void *by_s)
{
    ((Stay *)stay)->from += *(const double *)by_s;
    ((Stay *)stay)->until += *(const double *)by_s;
}

static void on_clock_jump(double by_s, void *data)
{
    Timeline *timeline = data;
    g_autoptr(GList) open = g_hash_table_get_values(timeline->open);

    g_list_foreach(open, shift_stay, &by_s);
    g_queue_foreach(&timeline->closed, shift_stay, &by_s);
}

void timeline_update(Timeline *timeline)
{
    const GPtrArray *running = queue_running(timeline->daemon->queue);

    /* A migration, or an interactive job's taking of a GPU, changes no state. */
    for (unsigned i = 0; i < running->len; i++)
        review(timeline, running->pdata[i]);
    busy_log_add(timeline->busy, monitor_inventory(timeline->daemon->monitor), job_clock());
}

void timeline_recall(Timeline *timeline, const Job *job)
{
    if (job->n_grants > 0 && job->started_at > 0 &&
        job->ended_at > job_clock() - TIMELINE_MAX_SPAN_S)
        close_stay(timeline, stay_new(job, last_placed_at(job)), job);
}

static void recall_active(Timeline *timeline)
{
    g_autoptr(GPtrArray) active = queue_list_active(timeline->daemon->queue);

    for (unsigned i = 0; i < active->len; i++) {
        const Job *job = active->pdata[i];
        Stay *stay = job->n_grants > 0 ? stay_new(job, last_placed_at(job)) : NULL;

        if (stay)
            g_hash_table_insert(timeline->open, &stay->job_id, stay);
    }
}

static void write_stay(GString *out, const Stay *stay)
{
    g_string_append(out, out->str[out->len - 1] == '[' ? "{" : ",{");
    write_int(out, "job", stay->job_id);
    write_bytes(out, "label", stay->label.text);
    write_bytes(out, "name", stay->name);
    write_bytes(out, "user", user_name(stay->uid));
    write_raw(out, "suspended", stay->is_suspended ? "true" : "false");
    write_int_or_null(out, "gpu_mem_bytes", (int64_t)stay->cap_bytes);
    write_seconds(out, "from", stay->from);
    write_seconds(out, "until", stay->end ? stay->until : -1);
    write_bytes(out, "end", stay->end);
    write_raw(out, "gpus", "[");
    FOR_EACH_GPU (gpu, stay->gpus)
        g_string_append_printf(out, gpu == gpu_set_first(stay->gpus) ? "%u" : ",%u", gpu);
    g_string_append(out, "]}");
}

static void write_stays(const Timeline *timeline, GString *out, double since, double brief_s)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GPtrArray) brief = g_ptr_array_new();
    GHashTableIter iter;
    Stay *stay;

    g_hash_table_iter_init(&iter, timeline->open);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&stay))
        g_ptr_array_add(shown, stay);
    for (const GList *link = timeline->closed.head; link; link = link->next) {
        stay = link->data;
        if (stay->until >= since)
            g_ptr_array_add(stay->until - stay->from < brief_s ? brief : shown, stay);
    }
    g_ptr_array_extend(shown, brief, NULL, NULL);
    write_int(out, "n_stays", shown->len);
    write_raw(out, "stays", "[");
    for (unsigned i = 0; i < MIN(shown->len, MAX_SHOWN); i++)
        write_stay(out, shown->pdata[i]);
    g_string_append_c(out, ']');
}

void timeline_write(const Timeline *timeline, GString *out, unsigned span_s)
{
    double now = job_clock();

    write_seconds(out, "now", now);
    write_int(out, "span_s", span_s);
    write_stays(timeline, out, now - span_s, BRIEF_PART * span_s);
    busy_log_write(timeline->busy, out, monitor_inventory(timeline->daemon->monitor)->n_gpus, now,
                   span_s);
}

Timeline *timeline_new(Daemon *daemon)
{
    Timeline *timeline = g_new(Timeline, 1);

    *timeline = (Timeline){
        .daemon = daemon,
        .open = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, stay_free),
        .busy = busy_log_new(TIMELINE_MAX_SPAN_S),
    };
    recall_active(timeline);
    queue_add_observer(
        daemon->queue,
        &(QueueObserver){.on_state = on_state, .on_clock_jump = on_clock_jump, .data = timeline});
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    g_hash_table_unref(timeline->open);
    g_queue_clear_full(&timeline->closed, stay_free);
    busy_log_free(timeline->busy);
    g_free(timeline);
}
