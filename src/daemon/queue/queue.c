/* The state machine, and the lists and counts that follow from the jobs' states. */
#include "daemon/queue/queue_parts.h"
#include "job/job_array.h"
#include "job/job_moves.h"
#include "util/text.h"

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

static void tell_offer(const Queue *queue, Job *job, bool is_offered)
{
    if (!job_is_offered(job))
        return;
    for (unsigned i = 0; i < queue->observers->len; i++) {
        const QueueObserver *observer = &g_array_index(queue->observers, QueueObserver, i);

        if (observer->on_offer)
            observer->on_offer(job, is_offered, observer->data);
    }
}

static void enlist(GPtrArray *list, Job *job, int sign)
{
    if (sign > 0)
        g_ptr_array_insert(list, (int)position_of(list, job->id), job);
    else
        g_ptr_array_remove_index(list, position_of(list, job->id));
}

static unsigned *counts_of(Queue *queue, uid_t uid)
{
    unsigned *counts = g_hash_table_lookup(queue->counts, GUINT_TO_POINTER(uid));

    if (!counts) {
        counts = g_new0(unsigned, JOB_N_STATES);
        g_hash_table_insert(queue->counts, GUINT_TO_POINTER(uid), counts);
        g_array_append_val(queue->users, uid);
    }
    return counts;
}

/* Enters the job in its lists and counts if @sign is 1, and takes it out if that is -1. */
static void book(Queue *queue, Job *job, int sign)
{
    if (job->array || job_has_ended(job))
        return;
    tell_offer(queue, job, sign > 0);
    if (job_is_offered(job))
        enlist(queue->pending, job, sign);
    if (job_is_active(job))
        enlist(job->state == JOB_RUNNING ? queue->running : queue->suspended, job, sign);
    counts_of(queue, job->uid)[job->state] += sign;
    if (!job->head)
        return;

    JobArray *array = job->head->array;
    array->counts[job->state] += sign;
    array->n_admitted += job_is_offered(job) || job_is_active(job) ? sign : 0;
    if (job->block == BLOCK_ARRAY_LIMIT) {
        array->n_throttled += sign;
        array->first_throttled_id = MIN(array->first_throttled_id, job->id);
    }
    if (array->limit)
        g_hash_table_add(queue->unfilled_arrays, job->head);
}

/* The tasks of an array with a limit all start out blocked, and each turn admits the first. */
static Block find_block(Queue *queue, const Job *job)
{
    if (job->state == JOB_SUSPENDED && !job->array)
        return job->moves.wake == WAKE_FOR_ROOM && job->moves.rest_until == 0 && !job->is_unwanted
                   ? BLOCK_NONE
                   : BLOCK_ASLEEP;
    if (!job_is_waiting(job) || job->array)
        return BLOCK_NONE;
    if (!dependents_are_met(queue->dependents, job))
        return BLOCK_DEPENDENCY;
    if (job->state == JOB_PENDING && job->head && job->head->array->limit)
        return BLOCK_ARRAY_LIMIT;
    return BLOCK_NONE;
}

static void set_block(Queue *queue, Job *job, Block block)
{
    job->revision++;
    if (block == job->block)
        return;
    book(queue, job, -1);
    job->block = block;
    book(queue, job, 1);
}

void queue_review(Queue *queue, Job *job)
{
    set_block(queue, job, find_block(queue, job));
}

void queue_set_wanting(Queue *queue, Job *job, bool wants_gpus)
{
    book(queue, job, -1);
    job->wants_gpus = wants_gpus;
    job->revision++;
    book(queue, job, 1);
    queue_ask_for_turn(queue);
}

void queue_fill_arrays(Queue *queue)
{
    g_autoptr(GList) heads = g_hash_table_get_keys(queue->unfilled_arrays);

    for (const GList *link = heads; link; link = link->next) {
        JobArray *array = ((Job *)link->data)->array;

        while (array->n_throttled > 0 && array->n_admitted < array->limit) {
            Job *task = queue_find(queue, array->first_throttled_id);

            if (task && task->block == BLOCK_ARRAY_LIMIT)
                set_block(queue, task, BLOCK_NONE);
            array->first_throttled_id++;
        }
    }
    g_hash_table_remove_all(queue->unfilled_arrays);
}

static void remember(Job *job, void *data)
{
    Queue *queue = data;

    g_hash_table_insert(queue->jobs, &job->id, job);
    job->link.data = job;
    g_queue_push_tail_link(&queue->all, &job->link);
    job->head = queue_find(queue, job->array_id);
    if (job->array)
        job->array->first_throttled_id = G_MAXINT64;
}

void queue_forget(Queue *queue, Job *job)
{
    book(queue, job, -1);
    if (job->dependency)
        dependents_remove(queue->dependents, job);
    g_hash_table_remove(queue->unfilled_arrays, job);
    g_queue_unlink(&queue->all, &job->link);
    g_hash_table_remove(queue->jobs, &job->id);
}

static void take_new(Queue *queue, Job *job)
{
    queue->last_id = job->id;
    job->is_new = true;
    remember(job, queue);
    if (job->dependency)
        dependents_add(queue->dependents, job);
    job->block = find_block(queue, job);
    book(queue, job, 1);
    queue_save_later(queue, job);
}

int64_t queue_submit(Queue *queue, Job *job, const Launch *launch)
{
    job->id = queue->last_id + 1;
    job->submitted_at = job_clock();
    job->unsaved_launch = launch ? launch_to_text(launch) : NULL;
    take_new(queue, job);
    for (unsigned i = 0; job->array && i < job->array->indices->len; i++)
        take_new(queue, job_array_make_task(job, i));
    queue_ask_for_turn(queue);
    return job->id;
}

static void publish(Queue *queue, Job *job)
{
    job->revision++;
    dependents_note(queue->dependents, job);
    queue_save_later(queue, job);
    if (job->array ? job_has_ended(job) && job->is_watched : job_is_active(job) || job->is_watched)
        queue_ask_for_turn(queue);
    else
        commit_ask_for_idle_turn(queue);
}

static void end_array(Queue *queue, Job *head)
{
    const JobArray *array = head->array;
    unsigned n_tasks = array->indices->len;

    head->ended_at = job_clock();
    head->exit_code = array->failed_id ? array->failed_exit_code : 0;
    if (array->failed_id)
        head->reason = g_strdup_printf(
            "%u of its %u task%s did not complete; the first is %" G_GINT64_FORMAT "_%u",
            n_tasks - array->counts[JOB_COMPLETED], n_tasks, text_plural(n_tasks), head->id,
            g_array_index(array->indices, unsigned, array->failed_id - head->id - 1));
    for (unsigned i = 0; i < queue->observers->len; i++) {
        const QueueObserver *observer = &g_array_index(queue->observers, QueueObserver, i);

        if (observer->on_array_end)
            observer->on_array_end(head, observer->data);
    }
}

static void sum_up(Queue *queue, Job *head, const Job *task)
{
    if (job_has_ended(task)) {
        head->array->counts[task->state]++;
        job_array_note_end(head, task);
    }
    if (head->started_at == 0)
        head->started_at = task->started_at;
    head->state = job_array_state(head->array);
    if (job_has_ended(head))
        end_array(queue, head);
    publish(queue, head);
}

void queue_set_state(Queue *queue, Job *job, JobState state, const char *reason)
{
    JobState before = job->state;

    g_assert(!job_has_ended(job) && state != before && !job->array);
    book(queue, job, -1);
    job->state = state;
    job->wants_gpus = false;
    g_assert(!job->run || job_is_active(job));
    job->block = find_block(queue, job);
    book(queue, job, 1);
    g_free(job->reason);
    job->reason = reason ? text_safe(reason) : NULL;
    if (state == JOB_RUNNING && before != JOB_SUSPENDED)
        job->started_at = job_clock();
    else if (job_has_ended(job) && job->ended_at == 0)
        job->ended_at = job_clock();

    for (unsigned i = 0; i < queue->observers->len; i++) {
        const QueueObserver *observer = &g_array_index(queue->observers, QueueObserver, i);

        if (observer->on_state)
            observer->on_state(job, before, observer->data);
    }
    if (job_is_waiting(job)) {
        g_clear_pointer(&job->grants, g_free);
        job->n_grants = 0;
        job->started_at = job->ended_at = 0;
        job->exit_code = JOB_NO_EXIT_CODE;
        job->earlier_gpu_time_s = job->gpu_time_s;
        job_moves_clear(&job->moves);
    }
    publish(queue, job);
    if (job->head)
        sum_up(queue, job->head, job);
}

void queue_update(Queue *queue, Job *job)
{
    if (job->array)
        g_hash_table_add(queue->unfilled_arrays, job);
    tell_offer(queue, job, false);
    tell_offer(queue, job, true);
    queue_review(queue, job);
    publish(queue, job);
}

void queue_shift_times(Queue *queue, double by_s)
{
    for (const GList *link = queue->all.head; link; link = link->next) {
        job_shift_times(link->data, by_s);
        queue_save_later(queue, link->data);
    }
    for (unsigned i = 0; i < queue->observers->len; i++) {
        const QueueObserver *observer = &g_array_index(queue->observers, QueueObserver, i);

        if (observer->on_clock_jump)
            observer->on_clock_jump(by_s, observer->data);
    }
    queue_save_tables(queue);
}

Queue *queue_new(Daemon *daemon, GError **error)
{
    Queue *queue = g_new(Queue, 1);

    *queue = (Queue){
        .daemon = daemon,
        .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)job_free),
        .pending = g_ptr_array_new(),
        .running = g_ptr_array_new(),
        .suspended = g_ptr_array_new(),
        .counts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .users = g_array_new(FALSE, FALSE, sizeof(uid_t)),
        .unfilled_arrays = g_hash_table_new(NULL, NULL),
        .dependents = dependents_new(queue, daemon->store),
        .observers = g_array_new(FALSE, FALSE, sizeof(QueueObserver)),
        .last_id = store_last_id(daemon->store),
    };
    commit_set_up(queue);
    if (!store_each_job(daemon->store, remember, queue, error)) {
        queue_free(queue);
        return NULL;
    }
    /* First, since a dependency on an array may ask how many of its tasks wait. */
    for (const GList *link = queue->all.head; link; link = link->next) {
        Job *job = link->data;

        job->block = job_is_waiting(job) ? BLOCK_DEPENDENCY : BLOCK_NONE;
        book(queue, job, 1);
    }
    for (const GList *link = queue->all.head; link; link = link->next) {
        Job *job = link->data;

        if (job->dependency)
            dependents_add(queue->dependents, job);
        queue_review(queue, job);
    }
    return queue;
}

void queue_free(Queue *queue)
{
    commit_tear_down(queue);
    dependents_free(queue->dependents);
    g_array_unref(queue->observers);
    g_hash_table_unref(queue->unfilled_arrays);
    g_hash_table_unref(queue->counts);
    g_array_unref(queue->users);
    g_ptr_array_unref(queue->pending);
    g_ptr_array_unref(queue->running);
    g_ptr_array_unref(queue->suspended);
    g_hash_table_unref(queue->jobs);
    g_free(queue);
}

void queue_add_observer(Queue *queue, const QueueObserver *observer)
{
    g_array_append_vals(queue->observers, observer, 1);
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

const GPtrArray *queue_suspended(const Queue *queue)
{
    return queue->suspended;
}

GPtrArray *queue_list_active(const Queue *queue)
{
    GPtrArray *active = g_ptr_array_copy(queue->running, NULL, NULL);

    g_ptr_array_extend(active, queue->suspended, NULL, NULL);
    return active;
}

const GQueue *queue_all(const Queue *queue)
{
    return &queue->all;
}

unsigned queue_count(const Queue *queue, uid_t uid)
{
    unsigned count = 0;

    for (JobState state = 0; state < JOB_COMPLETED; state++)
        count += queue_count_in(queue, uid, state);
    return count;
}

unsigned queue_count_in(const Queue *queue, uid_t uid, JobState state)
{
    const unsigned *counts = g_hash_table_lookup(queue->counts, GUINT_TO_POINTER(uid));

    return counts ? counts[state] : 0;
}

const GArray *queue_users(const Queue *queue)
{
    return queue->users;
}

Dependents *queue_dependents(const Queue *queue)
{
    return queue->dependents;
}

char *queue_explain_block(const Queue *queue, const Job *job)
{
    if (job->state == JOB_HELD)
        return g_strdup(job->is_held_by_admin ? "held until an administrator releases it"
                                              : "held until it is released");
    if (job->array)
        return g_strdup("its tasks are waiting");
    if (job->block == BLOCK_ARRAY_LIMIT)
        return g_strdup_printf("its array runs at most %u task%s at once", job->head->array->limit,
                               text_plural(job->head->array->limit));
    return job->block == BLOCK_DEPENDENCY ? dependents_explain(queue->dependents, job) : NULL;
}
