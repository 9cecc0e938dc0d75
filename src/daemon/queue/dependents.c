/* The index from a job to the conditions that wait for it, and the verdicts on dependencies. */
#include <string.h>

#include "daemon/queue/dependents_parts.h"
#include "daemon/queue/queue.h"
#include "job/job_array.h"
#include "util/error.h"

/* Cancelling one job may doom the next, so the work is queued and not done by recursion. */
typedef struct {
    int64_t id;
    int64_t array_id; /* if it is a task that has ended; else 0 */
    unsigned array_index;
    bool is_doomed; /* the job itself needs review, and not those that wait for it */
} Change;

/* What has to happen to a target before a condition is looked at again. */
typedef enum {
    CUE_START,
    CUE_END,
    CUE_TASK_END,
    CUE_END_OR_NAME,
    N_CUES,
} Cue;

typedef struct {
    int64_t id;
    unsigned n_users; /* the conditions that name it, open or not */
    GQueue open[N_CUES];
} Target;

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
        .targets = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .charges = g_hash_table_new(NULL, NULL),
        .changes = g_array_new(FALSE, FALSE, sizeof(Change)),
    };
    return dependents;
}

void dependents_free(Dependents *dependents)
{
    g_hash_table_unref(dependents->targets);
    g_hash_table_unref(dependents->charges);
    g_array_unref(dependents->changes);
    g_free(dependents);
}

static Condition *condition_at(GList *link)
{
    G_STATIC_ASSERT(offsetof(Condition, link) == 0);
    return (Condition *)link;
}

static GQueue *list_for(Target *target, const Condition *condition)
{
    if (condition->kind == AFTER_NAMESAKES)
        return &target->open[CUE_END_OR_NAME];
    if (condition->indices)
        return &target->open[CUE_TASK_END];
    return &target->open[condition->kind == AFTER_START ? CUE_START : CUE_END];
}

static void index_condition(Dependents *dependents, Job *job, Condition *condition)
{
    Target *target = g_hash_table_lookup(dependents->targets, &condition->id);

    condition->link.data = job;
    if (!condition->id)
        return;
    if (!target) {
        target = g_new0(Target, 1);
        target->id = condition->id;
        g_hash_table_insert(dependents->targets, &target->id, target);
    }
    target->n_users++;
    if (condition->outcome == OUTCOME_OPEN)
        g_queue_push_tail_link(list_for(target, condition), &condition->link);
}

static void release_target(Dependents *dependents, Target *target)
{
    if (--target->n_users == 0)
        g_hash_table_remove(dependents->targets, &target->id);
}

static void unindex_condition(Dependents *dependents, Condition *condition)
{
    Target *target = g_hash_table_lookup(dependents->targets, &condition->id);

    if (!target)
        return;
    if (condition->outcome == OUTCOME_OPEN)
        g_queue_unlink(list_for(target, condition), &condition->link);
    release_target(dependents, target);
}

const Job *dependents_find(const Dependents *dependents, int64_t id, Job **stored, GError **error)
{
    Job *job = queue_find(dependents->queue, id);

    return job ? job : (*stored = store_load_outline(dependents->store, id, error));
}

static Outcome outcome_of(const Dependents *dependents, ConditionKind kind, int64_t id)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Job) stored = NULL;
    const Job *target = dependents_find(dependents, id, &stored, &error);

    if (!target)
        return error_is(error, ERROR_NOT_FOUND) ? OUTCOME_NEVER : OUTCOME_OPEN;
    return condition_outcome(kind, target);
}

static JobLabel label_of(const Dependents *dependents, int64_t id)
{
    g_autoptr(Job) stored = NULL;
    const Job *job = dependents_find(dependents, id, &stored, NULL);

    return job_label(job ? job : &(Job){.id = id});
}

const Job *dependents_find_namesake(const Job *job, const Job *from)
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

/* Brings an open condition, which must be out of the index, up to date. */
static void refresh(const Dependents *dependents, const Job *job, Condition *condition)
{
    if (condition->kind == AFTER_NAMESAKES) {
        const Job *namesake = dependents_find_namesake(job, job);

        condition->id = namesake ? namesake->id : 0;
        condition->outcome = namesake ? OUTCOME_OPEN : OUTCOME_MET;
    } else {
        condition->outcome = outcome_of(dependents, condition->kind, condition->id);
    }
}

static bool decides(const Dependency *dependency, Outcome outcome)
{
    return outcome == (dependency->needs_one ? OUTCOME_MET : OUTCOME_NEVER);
}

/* Counts a condition without indices that is open no more. */
static void count_closed(Dependency *dependency, const Condition *closed)
{
    dependency->n_open--;
    if (!dependency->decisive && decides(dependency, closed->outcome))
        dependency->decisive = closed;
    for (; dependency->first_open < dependency->n_conditions; dependency->first_open++) {
        const Condition *first = &dependency->conditions[dependency->first_open];

        if (first->outcome == OUTCOME_OPEN && !first->indices)
            break;
    }
}

unsigned dependents_weigh(const Dependents *dependents, const Job *job, Dependency *dependency)
{
    unsigned charge = 0;

    for (unsigned i = 0; i < dependency->n_conditions; i++) {
        Condition *condition = &dependency->conditions[i];

        if (job->array && condition->kind == AFTER_CORRESPONDING && !condition->indices) {
            const Job *live = queue_find(dependents->queue, condition->id);
            g_autoptr(Job) stored =
                live ? NULL : store_load_job(dependents->store, condition->id, NULL);
            const Job *target = live ? live : stored;

            if (target && target->array)
                condition->indices = g_array_ref(target->array->indices);
        }
        charge += job->array && condition->indices
                      ? MAX(condition->indices->len, job->array->indices->len)
                      : 1;
    }
    return charge;
}

unsigned dependents_charge_of(const Dependents *dependents, uid_t uid)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(dependents->charges, GUINT_TO_POINTER(uid)));
}

static void set_charge(Dependents *dependents, const Job *job, unsigned charge)
{
    unsigned sum = dependents_charge_of(dependents, job->uid) - job->dependency->charge + charge;

    job->dependency->charge = charge;
    g_hash_table_insert(dependents->charges, GUINT_TO_POINTER(job->uid), GUINT_TO_POINTER(sum));
}

void dependents_add(Dependents *dependents, Job *job)
{
    Dependency *dependency = job->dependency;

    set_charge(dependents, job, dependents_weigh(dependents, job, dependency));
    dependency->n_open = dependency->n_conditions;
    dependency->first_open = 0;
    dependency->decisive = NULL;
    g_clear_slist(&dependency->twinned, NULL);
    while (dependency->first_open < dependency->n_conditions &&
           dependency->conditions[dependency->first_open].indices)
        dependency->first_open++;
    for (unsigned i = 0; i < dependency->n_conditions; i++) {
        Condition *condition = &dependency->conditions[i];

        if (condition->outcome == OUTCOME_OPEN)
            refresh(dependents, job, condition);
        index_condition(dependents, job, condition);
        if (condition->indices) {
            dependency->twinned = g_slist_append(dependency->twinned, condition);
            dependency->n_open--;
        } else if (condition->outcome != OUTCOME_OPEN) {
            count_closed(dependency, condition);
        }
    }
}

void dependents_remove(Dependents *dependents, const Job *job)
{
    for (unsigned i = 0; i < job->dependency->n_conditions; i++)
        unindex_condition(dependents, &job->dependency->conditions[i]);
    set_charge(dependents, job, 0);
}

static Ruling ruling_of(const Condition *condition)
{
    return (Ruling){condition->outcome, condition->kind, condition->id};
}

/* Rules by the conditions that are the same for all tasks. With none, it decides nothing. */
static Ruling judge_shared(const Dependency *dependency)
{
    if (dependency->decisive)
        return ruling_of(dependency->decisive);
    if (dependency->n_open > 0)
        return ruling_of(&dependency->conditions[dependency->first_open]);
    return (Ruling){dependency->needs_one ? OUTCOME_NEVER : OUTCOME_MET,
                    dependency->conditions[0].kind, dependency->conditions[0].id};
}

static Ruling judge(const Dependents *dependents, const Job *job)
{
    const Dependency *dependency = (job->head ? job->head : job)->dependency;

    /* A job that is queued again does not wait a second time. */
    if (!dependency || (job_has_started(job) && !job->array))
        return (Ruling){.outcome = OUTCOME_MET};

    Ruling result = judge_shared(dependency);
    for (const GSList *link = dependency->twinned; link && !decides(dependency, result.outcome);
         link = link->next) {
        const Condition *condition = link->data;
        int64_t twin =
            job->head ? job_array_task_id(condition->id, condition->indices, job->array_index) : 0;
        Ruling ruling = twin ? (Ruling){outcome_of(dependents, AFTER_OK, twin), AFTER_OK, twin}
                             : ruling_of(condition);

        if (result.outcome != OUTCOME_OPEN || decides(dependency, ruling.outcome))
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
            g_strdup_printf("its dependency can never be met: job %s did not %s",
                            label_of(dependents, ruling.id).text, condition_goal(ruling.kind));

        queue_set_state(dependents->queue, job, JOB_CANCELLED, reason);
    } else if (job->block == BLOCK_DEPENDENCY) {
        queue_review(dependents->queue, job);
    }
}

/* Reviews an array's tasks only if the news can change the verdict on them. */
static void pass_on(Dependents *dependents, Condition *condition)
{
    Job *job = condition->link.data;
    Outcome before = judge_shared(job->dependency).outcome;

    unindex_condition(dependents, condition);
    refresh(dependents, job, condition);
    index_condition(dependents, job, condition);
    if (condition->outcome != OUTCOME_OPEN && !condition->indices)
        count_closed(job->dependency, condition);
    if (!job->array) {
        review(dependents, job);
    } else if (condition->indices || judge_shared(job->dependency).outcome != before) {
        for (unsigned i = 0; i < job->array->indices->len; i++)
            review(dependents, queue_find(dependents->queue, job->id + 1 + i));
    }
}

static void pass_on_to_all(Dependents *dependents, GQueue *conditions)
{
    /* Each leaves the list, or goes to its end. */
    for (unsigned n = conditions->length; n > 0; n--)
        pass_on(dependents, condition_at(conditions->head));
}

static bool has_lost_namesake(const Job *job, const GQueue *singletons)
{
    for (const GList *link = singletons->head; link; link = link->next) {
        if (strcmp(((const Job *)link->data)->name, job->name) != 0)
            return true;
    }
    return false;
}

static void tell_dependents(Dependents *dependents, int64_t id)
{
    Target *target = g_hash_table_lookup(dependents->targets, &id);
    const Job *job = queue_find(dependents->queue, id);
    bool has_ended = !job || job_has_ended(job);

    if (!target)
        return;
    target->n_users++;
    if (has_ended || condition_outcome(AFTER_START, job) != OUTCOME_OPEN)
        pass_on_to_all(dependents, &target->open[CUE_START]);
    if (has_ended || has_lost_namesake(job, &target->open[CUE_END_OR_NAME]))
        pass_on_to_all(dependents, &target->open[CUE_END_OR_NAME]);
    if (has_ended) {
        pass_on_to_all(dependents, &target->open[CUE_END]);
        pass_on_to_all(dependents, &target->open[CUE_TASK_END]);
    }
    release_target(dependents, target);
}

static void tell_twins(Dependents *dependents, const Change *change)
{
    const Target *target = g_hash_table_lookup(dependents->targets, &change->array_id);

    for (GList *link = target ? target->open[CUE_TASK_END].head : NULL; link; link = link->next) {
        const Job *head = link->data;
        int64_t twin = job_array_task_id(head->id, head->array->indices, change->array_index);

        review(dependents, queue_find(dependents->queue, twin));
    }
}

void dependents_note(Dependents *dependents, const Job *job)
{
    Change change = {job->id, job_has_ended(job) ? job->array_id : 0, job->array_index, false};

    if (dependents_need(dependents, job->id) || dependents_need(dependents, change.array_id))
        g_array_append_val(dependents->changes, change);
}

void dependents_settle(Dependents *dependents)
{
    for (unsigned i = 0; i < dependents->changes->len; i++) {
        Change change = g_array_index(dependents->changes, Change, i);

        if (change.is_doomed) {
            review(dependents, queue_find(dependents->queue, change.id));
        } else {
            tell_dependents(dependents, change.id);
            tell_twins(dependents, &change);
        }
    }
    g_array_set_size(dependents->changes, 0);
}

char *dependents_explain(const Dependents *dependents, const Job *job)
{
    Ruling ruling = judge(dependents, job);

    return g_strdup_printf("waiting for job %s%s to %s", label_of(dependents, ruling.id).text,
                           ruling.kind == AFTER_NAMESAKES ? ", of the same name," : "",
                           condition_goal(ruling.kind));
}

bool dependents_need(const Dependents *dependents, int64_t id)
{
    return g_hash_table_contains(dependents->targets, &id);
}

bool dependents_check_hope(const Dependents *dependents, const Job *job, GError **error)
{
    Ruling ruling = judge(dependents, job);

    return ruling.outcome != OUTCOME_NEVER ||
           fail(error, ERROR_CONFLICT, "that dependency can never be met: job %s did not %s",
                label_of(dependents, ruling.id).text, condition_goal(ruling.kind));
}
