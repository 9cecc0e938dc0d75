/* The state machine and the group commit. */
#include "daemon/queue.h"

#include "daemon/job_files.h"
#include "daemon/runner.h"
#include "daemon/schedule.h"
#include "util/error.h"
#include "util/text.h"

static const struct timeval RETRY_DELAY = {.tv_sec = 1};

struct Queue {
    Daemon *daemon;
    GHashTable *jobs; /* from a pointer to its id to the Job, which it owns */
    GPtrArray *pending;
    GPtrArray *running;
    GPtrArray *unsaved;
    int64_t last_id;
    struct event *turn;
    struct event *retry;
    char *problem; /* the latest hindrance, which is logged once however long it lasts */
    bool is_hindered;
    QueueTurnFunc *on_turn;
    void *data;
};

static GPtrArray *list_for(const Queue *queue, JobState state)
{
    if (state == JOB_PENDING)
        return queue->pending;
    return state == JOB_RUNNING ? queue->running : NULL;
}

/* Returns the position of the first job whose id is at least @id. */
static unsigned position_of(const GPtrArray *list, int64_t id)
{
    unsigned low = 0, high = list->len;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (((const Job *)list->pdata[middle])->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void enlist(Queue *queue, Job *job)
{
    GPtrArray *list = list_for(queue, job->state);

    if (list)
        g_ptr_array_insert(list, (int)position_of(list, job->id), job);
}

static void delist(Queue *queue, const Job *job)
{
    GPtrArray *list = list_for(queue, job->state);

    if (list)
        g_ptr_array_remove_index(list, position_of(list, job->id));
}

static void take_job(Job *job, void *data)
{
    Queue *queue = data;

    g_hash_table_insert(queue->jobs, &job->id, job);
    enlist(queue, job);
}

static void forget_job(Queue *queue, Job *job)
{
    delist(queue, job);
    g_hash_table_remove(queue->jobs, &job->id);
}

void queue_ask_for_turn(Queue *queue)
{
    /* It runs after the events that are ready now, so that they share one commit. */
    event_active(queue->turn, 0, 0);
}

void queue_save_later(Queue *queue, Job *job)
{
    if (!job->is_unsaved)
        g_ptr_array_add(queue->unsaved, job);
    job->is_unsaved = true;
}

int64_t queue_submit(Queue *queue, Job *job, const Launch *launch)
{
    job->id = ++queue->last_id;
    job->submitted_at = job_clock();
    job->unsaved_launch = launch_to_text(launch);
    take_job(job, queue);
    queue_save_later(queue, job);
    queue_ask_for_turn(queue);
    return job->id;
}

void queue_set_state(Queue *queue, Job *job, JobState state, const char *reason)
{
    g_assert(!job_has_ended(job) && state != job->state && !job->run);

    delist(queue, job);
    job->state = state;
    enlist(queue, job);
    job->revision++;
    g_free(job->reason);
    job->reason = reason ? text_safe(reason) : NULL;
    if (state == JOB_PENDING) {
        g_clear_pointer(&job->grants, g_free);
        job->n_grants = 0;
        job->started_at = 0;
    } else if (state == JOB_RUNNING) {
        job->started_at = job_clock();
    } else if (job->ended_at == 0) {
        job->ended_at = job_clock();
    }
    queue_save_later(queue, job);
    queue_ask_for_turn(queue);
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
    touch_pending(queue);
    queue_ask_for_turn(queue);
}

/* Does what the job's new state, now on disk, calls for. */
static void act_on_state(Queue *queue, Job *job)
{
    if (job->state == JOB_RUNNING && !job->run) {
        runner_start(queue->daemon, job);
    } else if (job_has_ended(job)) {
        /* Until now they were the only record of its end. */
        job_files_remove_transient(queue->daemon->config, job->id);
        forget_job(queue, job);
    }
}

/* Takes back what must not happen unrecorded. All else stays to be saved by a later turn. */
static void undo_unsaved(Queue *queue)
{
    for (unsigned i = queue->unsaved->len; i-- > 0;) {
        Job *job = queue->unsaved->pdata[i];

        if (job->unsaved_launch) {
            g_ptr_array_remove_index_fast(queue->unsaved, i);
            forget_job(queue, job);
        } else if (job->state == JOB_RUNNING && !job->run) {
            queue_set_state(queue, job, JOB_PENDING, NULL);
        }
    }
}

static bool commit(Queue *queue, GError **error)
{
    if (queue->unsaved->len == 0)
        return true;
    if (!store_save(queue->daemon->store, queue->unsaved, error)) {
        undo_unsaved(queue);
        return false;
    }

    g_autoptr(GPtrArray) saved = queue->unsaved;
    queue->unsaved = g_ptr_array_new();
    for (unsigned i = 0; i < saved->len; i++) {
        Job *job = saved->pdata[i];

        job->is_unsaved = false;
        g_clear_pointer(&job->unsaved_launch, g_free);
        act_on_state(queue, job);
    }
    return true;
}

static void on_turn_due(evutil_socket_t fd, short events, void *data)
{
    Queue *queue = data;
    g_autoptr(GError) error = NULL;

    if (!queue->is_hindered)
        schedule_pending(queue->daemon);
    if (!commit(queue, &error))
        queue_hinder(queue, error->message);
    if (queue->on_turn)
        queue->on_turn(error, queue->data);
}

Queue *queue_new(Daemon *daemon, GError **error)
{
    Queue *queue = g_new(Queue, 1);

    *queue = (Queue){
        .daemon = daemon,
        .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)job_free),
        .pending = g_ptr_array_new(),
        .running = g_ptr_array_new(),
        .unsaved = g_ptr_array_new(),
        .last_id = store_last_id(daemon->store),
        .turn = event_new(daemon->base, -1, 0, on_turn_due, queue),
        .retry = evtimer_new(daemon->base, on_retry, queue),
    };
    if (!store_each_job(daemon->store, false, take_job, queue, error))
        g_clear_pointer(&queue, queue_free);
    return queue;
}

void queue_free(Queue *queue)
{
    g_autoptr(GError) error = NULL;

    if (queue->unsaved->len > 0 && !store_save(queue->daemon->store, queue->unsaved, &error))
        say("%s", error->message);
    event_free(queue->turn);
    event_free(queue->retry);
    g_ptr_array_unref(queue->pending);
    g_ptr_array_unref(queue->running);
    g_ptr_array_unref(queue->unsaved);
    g_hash_table_unref(queue->jobs);
    g_free(queue->problem);
    g_free(queue);
}

void queue_observe(Queue *queue, QueueTurnFunc *on_turn, void *data)
{
    queue->on_turn = on_turn;
    queue->data = data;
}

Job *queue_find(const Queue *queue, int64_t id)
{
    return g_hash_table_lookup(queue->jobs, &id);
}

const GPtrArray *queue_pending(const Queue *queue)
{
    return queue->pending;
}

const GPtrArray *queue_running(const Queue *queue)
{
    return queue->running;
}

const char *queue_hindrance(const Queue *queue)
{
    return queue->is_hindered ? queue->problem : NULL;
}
