/* The index from a job to those that wait for it, and the verdicts on their dependencies. */
#include "daemon/dependents.h"

#include <string.h>

#include "daemon/job_array.h"
#include "daemon/queue.h"
#include "util/error.h"

#define MAX_CYCLE_TEXT_BYTES 200

/* Cancelling one job may doom the next, so the work is queued and not done by recursion. */
typedef struct {
    int64_t id;
    int64_t array_id;
    unsigned array_index;
    bool is_doomed; /* the job itself needs review, and not those that wait for it */
} Change;

struct Dependents {
    Queue *queue;
    Store *store;
    GHashTable *by_target; /* from an id to a set of Job */
    GArray *changes;
};

typedef struct {
    Outcome outcome;
    ConditionKind kind; /* with the id, a condition that has this outcome */
    int64_t id;
} Ruling;

Dependents *dependents_new(Queue *queue, Store *store)
{
    Dependents *dependents = g_new(Dependents, 1);

    *dependents = (Dependents){
        .queue = queue,
        .store = store,
        .by_target = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                           (GDestroyNotify)g_hash_table_unref),
        .changes = g_array_new(FALSE, FALSE, sizeof(Change)),
    };
    return dependents;
}

void dependents_free(Dependents *dependents)
{
    g_hash_table_unref(dependents->by_target);
    g_array_unref(dependents->changes);
    g_free(dependents);
}

static void index_under(Dependents *dependents, int64_t id, Job *job)
{
    GHashTable *jobs = g_hash_table_lookup(dependents->by_target, &id);

    if (!jobs) {
        jobs = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(dependents->by_target, g_memdup2(&id, sizeof id), jobs);
    }
    g_hash_table_add(jobs, job);
}

static Job *find(const Dependents *dependents, int64_t id, Job **stored, GError **error)
{
    Job *job = queue_find(dependents->queue, id);

    return job ? job : (*stored = store_load_job(dependents->store, id, error));
}

static Outcome outcome_of(const Dependents *dependents, ConditionKind kind, int64_t id,
                          GArray **indices)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Job) stored = NULL;
    const Job *target = find(dependents, id, &stored, &error);

    if (!target)
        return error_is(error, ERROR_NOT_FOUND) ? OUTCOME_NEVER : OUTCOME_OPEN;
    if (indices && !*indices && target->array && kind == AFTER_CORRESPONDING)
        *indices = g_array_ref(target->array->indices);
    return condition_outcome(kind, target);
}

/* Returns the nearest job before @from that has the user and name of @job and has not ended. */
static const Job *find_namesake(const Job *job, const Job *from)
{
    for (const GList *link = from->link.prev; link; link = link->prev) {
        const Job *other = link->data;

        if (other->head) {
            other = other->head;
            link = &other->link;
        }
        if (other->uid == job->uid && !job_has_ended(other) && strcmp(other->name, job->name) == 0)
            return other;
    }
    return NULL;
}

/* Brings an open condition up to date, and returns whether it is open no more. */
static bool close_condition(const Dependents *dependents, const Job *job, Condition *condition)
{
    if (condition->outcome != OUTCOME_OPEN)
        return false;
    if (condition->kind == AFTER_NAMESAKES) {
        const Job *namesake = find_namesake(job, job);

        condition->id = namesake ? namesake->id : 0;
        condition->outcome = namesake ? OUTCOME_OPEN : OUTCOME_MET;
    } else {
        condition->outcome =
            outcome_of(dependents, condition->kind, condition->id, &condition->indices);
    }
    return condition->outcome != OUTCOME_OPEN;
}

static void index_job(Dependents *dependents, Job *job)
{
    for (unsigned i = 0; i < job->dependency->n_conditions; i++) {
        if (job->dependency->conditions[i].id)
            index_under(dependents, job->dependency->conditions[i].id, job);
    }
}

void dependents_add(Dependents *dependents, Job *job)
{
    for (unsigned i = 0; i < job->dependency->n_conditions; i++)
        close_condition(dependents, job, &job->dependency->conditions[i]);
    index_job(dependents, job);
}

void dependents_remove(Dependents *dependents, const Job *job)
{
    for (unsigned i = 0; i < job->dependency->n_conditions; i++) {
        int64_t id = job->dependency->conditions[i].id;
        GHashTable *jobs = g_hash_table_lookup(dependents->by_target, &id);

        if (jobs && g_hash_table_remove(jobs, job) && g_hash_table_size(jobs) == 0)
            g_hash_table_remove(dependents->by_target, &id);
    }
}

static Ruling judge(const Dependents *dependents, const Job *job)
{
    const Dependency *dependency = (job->head ? job->head : job)->dependency;
    Ruling result = {.outcome = OUTCOME_MET};

    /* A job that is queued again does not wait a second time. */
    if (!dependency || (job_has_started(job) && !job->array))
        return result;
    for (unsigned i = 0; i < dependency->n_conditions; i++) {
        const Condition *condition = &dependency->conditions[i];
        Ruling ruling = {condition->outcome, condition->kind, condition->id};
        int64_t twin = job->head && condition->indices
                           ? job_array_task_id(condition->id, condition->indices, job->array_index)
                           : 0;

        if (twin)
            ruling = (Ruling){outcome_of(dependents, AFTER_OK, twin, NULL), AFTER_OK, twin};
        if (ruling.outcome == (dependency->needs_one ? OUTCOME_MET : OUTCOME_NEVER))
            return ruling;
        if (i == 0 || (result.outcome != OUTCOME_OPEN && ruling.outcome == OUTCOME_OPEN))
            result = ruling;
    }
    return result;
}

bool dependents_are_met(Dependents *dependents, const Job *job)
{
    Outcome outcome = judge(dependents, job).outcome;

    if (outcome == OUTCOME_NEVER)
        g_array_append_vals(dependents->changes, &(Change){.id = job->id, .is_doomed = true}, 1);
    return outcome == OUTCOME_MET;
}

static void review(Dependents *dependents, Job *job)
{
    if (!job || job->array || !job_is_waiting(job))
        return;

    Ruling ruling = judge(dependents, job);
    if (ruling.outcome == OUTCOME_NEVER) {
        g_autofree char *reason =
            g_strdup_printf("its dependency can never be met: job %" G_GINT64_FORMAT " did not %s",
                            ruling.id, condition_goal(ruling.kind));

        queue_set_state(dependents->queue, job, JOB_CANCELLED, reason);
    } else if (job->block == BLOCK_DEPENDENCY) {
        queue_review(dependents->queue, job);
    }
}

static void pass_on(Dependents *dependents, const Change *change, int64_t target, Job *job)
{
    bool has_news = false;

    for (unsigned i = 0; i < job->dependency->n_conditions; i++) {
        Condition *condition = &job->dependency->conditions[i];

        if (condition->id != target)
            continue;
        if (target != change->id) {
            int64_t twin =
                job->array && condition->indices
                    ? job_array_task_id(job->id, job->array->indices, change->array_index)
                    : 0;

            review(dependents, queue_find(dependents->queue, twin));
        } else if (condition->kind == AFTER_NAMESAKES) {
            dependents_remove(dependents, job);
            has_news |= close_condition(dependents, job, condition);
            index_job(dependents, job);
        } else {
            has_news |= close_condition(dependents, job, condition);
        }
    }
    if (has_news && !job->array)
        review(dependents, job);
    for (unsigned i = 0; has_news && job->array && i < job->array->indices->len; i++)
        review(dependents, queue_find(dependents->queue, job->id + 1 + i));
}

static int compare_ids(const void *a, const void *b)
{
    int64_t first = ((const Job *)a)->id, second = ((const Job *)b)->id;

    return (first > second) - (first < second);
}

static void pass_on_to_all(Dependents *dependents, const Change *change, int64_t target)
{
    GHashTable *set = g_hash_table_lookup(dependents->by_target, &target);
    g_autoptr(GList) jobs = set ? g_list_sort(g_hash_table_get_keys(set), compare_ids) : NULL;

    for (const GList *link = jobs; link; link = link->next)
        pass_on(dependents, change, target, link->data);
}

void dependents_note(Dependents *dependents, const Job *job)
{
    Change change = {job->id, job->array_id, job->array_index, false};

    if (dependents_need(dependents, job->id) || dependents_need(dependents, job->array_id))
        g_array_append_val(dependents->changes, change);
}

void dependents_settle(Dependents *dependents)
{
    for (unsigned i = 0; i < dependents->changes->len; i++) {
        Change change = g_array_index(dependents->changes, Change, i);

        if (change.is_doomed) {
            review(dependents, queue_find(dependents->queue, change.id));
        } else {
            pass_on_to_all(dependents, &change, change.id);
            pass_on_to_all(dependents, &change, change.array_id);
        }
    }
    g_array_set_size(dependents->changes, 0);
}

char *dependents_explain(const Dependents *dependents, const Job *job)
{
    Ruling ruling = judge(dependents, job);

    return g_strdup_printf("waiting for job %" G_GINT64_FORMAT "%s to %s", ruling.id,
                           ruling.kind == AFTER_NAMESAKES ? ", of the same name," : "",
                           condition_goal(ruling.kind));
}

bool dependents_need(const Dependents *dependents, int64_t id)
{
    return g_hash_table_contains(dependents->by_target, &id);
}

bool dependents_resolve(const Dependents *dependents, Dependency *dependency, GError **error)
{
    for (unsigned i = 0; i < dependency->n_conditions; i++) {
        Condition *condition = &dependency->conditions[i];
        g_autoptr(GError) cause = NULL;
        g_autoptr(Job) stored = NULL;

        if (condition->kind == AFTER_NAMESAKES)
            continue;

        const Job *target = find(dependents, condition->id, &stored, &cause);
        if (!target)
            return fail(error, error_is(cause, ERROR_NOT_FOUND) ? ERROR_USAGE : ERROR_FAILED,
                        "bad dependency: %s", cause->message);
        if (condition->task == NO_TASK)
            continue;

        int64_t id = target->array ? job_array_task_id(target->id, target->array->indices,
                                                       (unsigned)condition->task)
                                   : 0;
        if (!id)
            return fail(error, ERROR_USAGE,
                        "bad dependency: job %" G_GINT64_FORMAT " has no task %" G_GINT64_FORMAT,
                        target->id, condition->task);
        *condition = (Condition){.kind = condition->kind, .id = id, .task = NO_TASK};
    }
    return true;
}

bool dependents_check_hope(const Dependents *dependents, const Job *job, GError **error)
{
    Ruling ruling = judge(dependents, job);

    return ruling.outcome != OUTCOME_NEVER ||
           fail(error, ERROR_CONFLICT,
                "that dependency can never be met: job %" G_GINT64_FORMAT " did not %s", ruling.id,
                condition_goal(ruling.kind));
}

/* A search along "waits for", in which an array counts as one job. */
typedef struct {
    GHashTable *reached_from; /* from a Job to the one that waits for it */
    GQueue frontier;
} Search;

static void reach(Search *search, const Job *from, const Job *to)
{
    if (to && to->head)
        to = to->head;
    if (!to || job_has_ended(to) || g_hash_table_contains(search->reached_from, to))
        return;
    g_hash_table_insert(search->reached_from, (void *)to, (void *)from);
    g_queue_push_tail(&search->frontier, (void *)to);
}

static void follow(const Dependents *dependents, Search *search, const Job *job)
{
    for (unsigned i = 0; job->dependency && i < job->dependency->n_conditions; i++) {
        const Condition *condition = &job->dependency->conditions[i];

        if (condition->outcome != OUTCOME_OPEN)
            continue;
        if (condition->kind != AFTER_NAMESAKES) {
            reach(search, job, queue_find(dependents->queue, condition->id));
            continue;
        }
        for (const Job *other = job; (other = find_namesake(job, other));) {
            const Condition *first = other->dependency ? other->dependency->conditions : NULL;

            /* A singleton leads on to the earlier ones by itself. */
            reach(search, job, other);
            if (first && first->kind == AFTER_NAMESAKES && first->outcome == OUTCOME_OPEN)
                break;
        }
    }
}

bool dependents_check_cycle(const Dependents *dependents, const Job *job, GError **error)
{
    g_autoptr(GHashTable) reached_from = g_hash_table_new(NULL, NULL);
    Search search = {reached_from, G_QUEUE_INIT};

    follow(dependents, &search, job);
    while (search.frontier.length > 0)
        follow(dependents, &search, g_queue_pop_head(&search.frontier));
    if (!g_hash_table_contains(reached_from, job))
        return true;

    g_autoptr(GString) chain = g_string_new(NULL);
    for (const Job *step = g_hash_table_lookup(reached_from, job);
         step != job && chain->len < MAX_CYCLE_TEXT_BYTES;
         step = g_hash_table_lookup(reached_from, step))
        g_string_append_printf(chain, "%s%" G_GINT64_FORMAT, chain->len ? ", " : ", by way of job ",
                               step->id);
    return fail(error, ERROR_USAGE,
                "that would make a dependency cycle: job %" G_GINT64_FORMAT
                " would wait for itself%s",
                job->id, chain->str);
}
