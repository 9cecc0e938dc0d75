/* What a new dependency has to pass: its jobs exist, it is not too large, and it makes no cycle. */
#include "daemon/queue/dependents_parts.h"
#include "daemon/queue/queue.h"
#include "job/job_array.h"
#include "util/error.h"

#define MAX_CYCLE_TEXT_BYTES 200

/* @loaded has the stored jobs that were read so far, since a large array is slow to read. */
static bool resolve_task(const Dependents *dependents, Condition *condition, GHashTable *loaded,
                         GError **error)
{
    Job *target = queue_find(dependents->queue, condition->id);

    if (!target && !(target = g_hash_table_lookup(loaded, &condition->id))) {
        target = store_load_job(dependents->store, condition->id, error);
        if (!target)
            return false;
        g_hash_table_insert(loaded, &target->id, target);
    }

    int64_t id = target->array ? job_array_task_id(target->id, target->array->indices,
                                                   (unsigned)condition->task)
                               : 0;
    if (!id)
        return fail(error, ERROR_USAGE, "bad dependency: job %s has no task %" G_GINT64_FORMAT,
                    job_label(target).text, condition->task);
    *condition = (Condition){.kind = condition->kind, .id = id, .task = NO_TASK};
    return true;
}

static void drop_repeats(Dependency *dependency)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    unsigned n_kept = 0;

    for (unsigned i = 0; i < dependency->n_conditions; i++) {
        Condition condition = dependency->conditions[i];
        int64_t key = condition.id * N_CONDITION_KINDS + condition.kind;

        if (g_hash_table_add(seen, g_memdup2(&key, sizeof key)))
            dependency->conditions[n_kept++] = condition;
    }
    dependency->n_conditions = n_kept;
    dependency->conditions = g_renew(Condition, dependency->conditions, n_kept);
}

bool dependents_resolve(const Dependents *dependents, Dependency *dependency, GError **error)
{
    g_autoptr(GHashTable) loaded =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)job_free);
    unsigned n_corresponding = 0;

    for (unsigned i = 0; i < dependency->n_conditions; i++) {
        Condition *condition = &dependency->conditions[i];
        g_autoptr(GError) cause = NULL;
        g_autoptr(Job) stored = NULL;

        if (condition->kind == AFTER_NAMESAKES)
            continue;
        n_corresponding += condition->kind == AFTER_CORRESPONDING;
        if (n_corresponding > DEPENDENCY_MAX_CORRESPONDING)
            return fail(error, ERROR_USAGE, "aftercorr takes at most %d ids",
                        DEPENDENCY_MAX_CORRESPONDING);
        if (!dependents_find(dependents, condition->id, &stored, &cause))
            return fail(error, error_is(cause, ERROR_NOT_FOUND) ? ERROR_USAGE : ERROR_FAILED,
                        "bad dependency: %s", cause->message);
        if (condition->task != NO_TASK && !resolve_task(dependents, condition, loaded, error))
            return false;
    }
    drop_repeats(dependency);
    return true;
}

bool dependents_check_room(const Dependents *dependents, const Job *job, Dependency *dependency,
                           GError **error)
{
    unsigned wanted = dependents_weigh(dependents, job, dependency);
    unsigned used = dependents_charge_of(dependents, job->uid) -
                    (job->dependency ? job->dependency->charge : 0);

    return used + wanted <= DEPENDENTS_MAX_PER_USER ||
           fail(error, ERROR_DENIED,
                "one user's jobs may depend on %d ids in all and these have %u, so there is no "
                "room for %u more; depend on a whole array, or on one job that waits for the rest",
                DEPENDENTS_MAX_PER_USER, used, wanted);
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
        for (const Job *other = job; (other = dependents_find_namesake(job, other));) {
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
