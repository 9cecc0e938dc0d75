/*
 * Turns and the group commit. A commit costs milliseconds, so what nobody waits for, like the end
 * of a job that its keeper has recorded, rides with the next submission or start.
 */
#include "daemon/queue/job_files.h"
#include "daemon/queue/queue_parts.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/schedule.h"
#include "util/error.h"
#include "util/text.h"

static const struct timeval AT_ONCE = {0};
static const struct timeval RETRY_DELAY = {.tv_sec = 1};
static const struct timeval LATE_COMMIT_DELAY = {.tv_usec = 25000};

void commit_ask_for_idle_turn(Queue *queue)
{
    /*
     * A timer runs after all that is ready by the next poll, which then shares one commit. So a
     * long row of starts also leaves room for requests and ends between its turns.
     */
    if (!evtimer_pending(queue->turn, NULL))
        evtimer_add(queue->turn, &AT_ONCE);
}

void queue_ask_for_turn(Queue *queue)
{
    queue->commit_is_due = true;
    commit_ask_for_idle_turn(queue);
}

void queue_save_later(Queue *queue, Job *job)
{
    if (!job->is_unsaved)
        g_ptr_array_add(queue->unsaved, job);
    job->is_unsaved = true;
}

void queue_save_tables(Queue *queue)
{
    queue->has_unsaved_tables = true;
    if (!evtimer_pending(queue->late_commit, NULL))
        evtimer_add(queue->late_commit, &LATE_COMMIT_DELAY);
}

static void touch_pending(Queue *queue)
{
    for (unsigned i = 0; i < queue->pending->len; i++)
        ((Job *)queue->pending->pdata[i])->revision++;
}

void queue_hinder(Queue *queue, const char *problem)
{
    if (queue->is_hindered)
        return;

    char *safe = text_safe(problem);
    if (g_strcmp0(safe, queue->problem) != 0)
        say("no job can start for now: %s", safe);
    g_free(queue->problem);
    queue->problem = safe;
    queue->is_hindered = true;
    touch_pending(queue);
    evtimer_add(queue->retry, &RETRY_DELAY);
}

static void on_retry(evutil_socket_t fd, short events, void *data)
{
    Queue *queue = data;

    queue->is_hindered = false;
    queue->is_retrying = true;
    touch_pending(queue);
    queue_ask_for_turn(queue);
}

static void on_late_commit(evutil_socket_t fd, short events, void *queue)
{
    queue_ask_for_turn(queue);
}

static bool is_about_to_start(const Job *job)
{
    return job->state == JOB_RUNNING && !job->run && !job->array;
}

/* Takes back what must not happen unrecorded. All else stays to be saved by a later turn. */
static void undo_unsaved(Queue *queue)
{
    for (unsigned i = queue->unsaved->len; i-- > 0;) {
        Job *job = queue->unsaved->pdata[i];

        if (is_about_to_start(job))
            queue_set_state(queue, job, JOB_PENDING, NULL);
        /* Newest first, so tasks go before their head, and dependents before their targets. */
        if (job->is_new) {
            g_ptr_array_remove_index_fast(queue->unsaved, i);
            queue_forget(queue, job);
        }
    }
}

static bool has_unsaved(const Queue *queue)
{
    return queue->unsaved->len > 0 || queue->has_unsaved_tables;
}

static bool write_unsaved(Store *store, void *data, GError **error)
{
    const Queue *queue = data;

    for (unsigned i = 0; i < queue->unsaved->len; i++) {
        if (!store_put_job(store, queue->unsaved->pdata[i], error))
            return false;
    }
    for (unsigned i = 0; i < queue->observers->len; i++) {
        const QueueObserver *observer = &g_array_index(queue->observers, QueueObserver, i);

        if (observer->on_save && !observer->on_save(store, observer->data, error))
            return false;
    }
    return true;
}

static void mark_saved(Queue *queue, const GPtrArray *saved)
{
    queue->has_unsaved_tables = false;
    for (unsigned i = 0; i < saved->len; i++) {
        Job *job = saved->pdata[i];

        job->is_unsaved = job->is_new = false;
        g_clear_pointer(&job->unsaved_launch, g_free);
    }
    for (unsigned i = 0; i < queue->observers->len; i++) {
        const QueueObserver *observer = &g_array_index(queue->observers, QueueObserver, i);

        if (observer->on_saved)
            observer->on_saved(observer->data);
    }
}

/* Does what the jobs' new states, now on disk, call for. */
static void act_on_states(Queue *queue, const GPtrArray *saved)
{
    for (unsigned i = 0; i < saved->len; i++) {
        Job *job = saved->pdata[i];

        if (is_about_to_start(job)) {
            g_array_append_val(queue->starting, job->id);
            commit_ask_for_idle_turn(queue);
        } else if (job_has_ended(job)) {
            /* Until now they were the only record of its end. */
            if (job_has_started(job) && !job->array)
                job_files_remove_transient(queue->daemon->config, job->id);
            queue_forget(queue, job);
        }
    }
}

/* This waits for the turn after the commit, so that the submitter has its answer first. */
static void start_committed(Queue *queue)
{
    for (unsigned i = 0; i < queue->starting->len; i++) {
        Job *job = queue_find(queue, g_array_index(queue->starting, int64_t, i));

        if (job && is_about_to_start(job))
            runner_start(queue->daemon, job);
    }
    g_array_set_size(queue->starting, 0);
}

static bool commit(Queue *queue, GError **error)
{
    if (!has_unsaved(queue))
        return true;
    if (!store_transact(queue->daemon->store, write_unsaved, queue, error)) {
        undo_unsaved(queue);
        return false;
    }

    g_autoptr(GPtrArray) saved = queue->unsaved;
    queue->unsaved = g_ptr_array_new();
    mark_saved(queue, saved);
    act_on_states(queue, saved);
    return true;
}

static void on_turn_due(evutil_socket_t fd, short events, void *data)
{
    Queue *queue = data;
    g_autoptr(GError) error = NULL;

    start_committed(queue);
    dependents_settle(queue->dependents);
    queue_fill_arrays(queue);
    if (!queue->is_hindered)
        schedule_pending(queue->daemon);
    if (has_unsaved(queue) && !queue->commit_is_due) {
        queue_save_tables(queue);
        return;
    }
    queue->commit_is_due = false;
    evtimer_del(queue->late_commit);
    if (!commit(queue, &error))
        queue_hinder(queue, error->message);
    /* These may well fail again, and then no watcher should hear that they have started. */
    if (queue->is_retrying)
        start_committed(queue);
    queue->is_retrying = false;
    if (queue->on_turn)
        queue->on_turn(error, queue->data);
}

void commit_set_up(Queue *queue)
{
    struct event_base *base = queue->daemon->base;

    queue->unsaved = g_ptr_array_new();
    queue->starting = g_array_new(FALSE, FALSE, sizeof(int64_t));
    queue->turn = evtimer_new(base, on_turn_due, queue);
    queue->late_commit = evtimer_new(base, on_late_commit, queue);
    queue->retry = evtimer_new(base, on_retry, queue);
}

void commit_tear_down(Queue *queue)
{
    g_autoptr(GError) error = NULL;

    if (has_unsaved(queue) && !store_transact(queue->daemon->store, write_unsaved, queue, &error))
        say("%s", error->message);
    event_free(queue->turn);
    event_free(queue->late_commit);
    event_free(queue->retry);
    g_ptr_array_unref(queue->unsaved);
    g_array_unref(queue->starting);
    g_free(queue->problem);
}

void queue_observe(Queue *queue, QueueTurnFunc *on_turn, void *data)
{
    queue->on_turn = on_turn;
    queue->data = data;
}

const char *queue_hindrance(const Queue *queue)
{
    return queue->is_hindered ? queue->problem : NULL;
}
