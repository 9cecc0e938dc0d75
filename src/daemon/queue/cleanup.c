/* A sweep goes backwards, so it comes to an array's head when it has dealt with the tasks. */
#include "daemon/queue/cleanup.h"

#include "daemon/queue/job_files.h"
#include "daemon/queue/queue.h"
#include "util/error.h"

#define ROWS_PER_STEP "1000"

static const struct timeval AT_ONCE = {0};
static const struct timeval STEP_PAUSE = {.tv_usec = 20000};
static const struct timeval SWEEP_INTERVAL = {.tv_sec = 3600};
static const struct timeval DOUBT_PAUSE = {.tv_sec = 86400};

struct Cleanup {
    Daemon *daemon;
    Sweep sweep;
    struct event *timer;
};

static bool is_needed(const Daemon *daemon, int64_t id)
{
    return id && dependents_need(queue_dependents(daemon->queue), id);
}

/* Returns 0 if the job has not ended. Memory is ahead of the store, for long if the disk is full.
 */
static double find_end(const Daemon *daemon, const Job *live, double stored_at, bool *has_command)
{
    if (!live)
        return stored_at;
    *has_command = live->has_end_command || daemon->config->on_job_end;
    return job_has_ended(live) ? live->ended_at : 0;
}

/* Removes logs, which makes room for the commit on a full disk, and lists the jobs that may go. */
static bool scan(Daemon *daemon, Sweep *sweep, GArray *doomed, GError **error)
{
    g_autoptr(Query) query = store_query(
        daemon->store,
        "SELECT job.id, job.array_id, job.uid, iif(job.array_id, head.ended_at, job.ended_at),"
        "  EXISTS (SELECT 1 FROM end_commands WHERE job_id IN (job.id, job.array_id))"
        "FROM jobs AS job LEFT JOIN jobs AS head ON head.id = job.array_id "
        "WHERE job.id < ? ORDER BY job.id DESC LIMIT " ROWS_PER_STEP,
        error);
    int result;

    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, sweep->below_id);
    sweep->below_id = 0;
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        int64_t id = sweep->below_id = sqlite3_column_int64(query, 0);
        int64_t array_id = sqlite3_column_int64(query, 1);
        const Job *live = queue_find(daemon->queue, array_id ? array_id : id);
        bool has_command = sqlite3_column_int(query, 4);
        double ended_at = find_end(daemon, live, sqlite3_column_double(query, 3), &has_command);

        /* An end command may read the log, but on a full disk it waits for the log's room. */
        if (ended_at == 0 || (has_command && !queue_hindrance(daemon->queue)) ||
            (sweep->is_for_one_user && sqlite3_column_int64(query, 2) != sweep->uid))
            continue;

        bool goes = ended_at < sweep->jobs_ended_before && !is_needed(daemon, id) &&
                    !is_needed(daemon, array_id);
        if (goes && !live && !has_command)
            g_array_append_val(doomed, id);
        if (goes || (ended_at < sweep->logs_ended_before && ended_at >= sweep->logs_ended_after))
            sweep->n_logs += job_files_remove_logs(daemon->config, id);
    }
    return result == SQLITE_DONE || store_fail(daemon->store, "read", error);
}

typedef struct {
    const GArray *ids;
    unsigned n_removed;
} Removal;

static bool run_on(Store *store, const char *sql, int64_t id, GError **error)
{
    Query *query = store_query(store, sql, error);

    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, id);
    return store_run(store, query, error);
}

static bool remove_rows(Store *store, void *data, GError **error)
{
    Removal *removal = data;

    for (unsigned i = 0; i < removal->ids->len; i++) {
        int64_t id = g_array_index(removal->ids, int64_t, i);

        /* A head stays while the next row is a task of its own. */
        if (!run_on(store,
                    "DELETE FROM jobs WHERE id = ?1 AND ?1 IS NOT "
                    "(SELECT array_id FROM jobs WHERE id > ?1 ORDER BY id LIMIT 1)",
                    id, error))
            return false;
        if (store_n_changes(store) == 0)
            continue;
        if (!run_on(store, "DELETE FROM launches WHERE job_id = ?", id, error))
            return false;
        removal->n_removed++;
    }
    return true;
}

bool cleanup_step(Daemon *daemon, Sweep *sweep, GError **error)
{
    g_autoptr(GArray) doomed = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Removal removal = {.ids = doomed};

    if (!scan(daemon, sweep, doomed, error) ||
        (doomed->len > 0 && !store_transact(daemon->store, remove_rows, &removal, error)))
        return false;
    sweep->n_jobs += removal.n_removed;
    return true;
}

static void on_timer(evutil_socket_t fd, short events, void *data)
{
    Cleanup *cleanup = data;
    const Config *config = cleanup->daemon->config;
    Sweep *sweep = &cleanup->sweep;
    g_autoptr(GError) error = NULL;

    if (sweep->below_id == 0)
        *sweep = (Sweep){
            .jobs_ended_before = job_clock() - config->keep_jobs_s,
            .logs_ended_before = job_clock() - config->keep_logs_s,
            .logs_ended_after = sweep->logs_ended_before,
            .below_id = G_MAXINT64,
        };
    if (!cleanup_step(cleanup->daemon, sweep, &error)) {
        say("cannot clean up old jobs: %s", error->message);
        *sweep = (Sweep){0};
    }
    evtimer_add(cleanup->timer, sweep->below_id ? &STEP_PAUSE : &SWEEP_INTERVAL);
}

/* A clock that is wrong would make all history look old, so there is time to set it right. */
static void on_clock_jump(double by_s, void *data)
{
    Cleanup *cleanup = data;

    if (by_s < (double)DOUBT_PAUSE.tv_sec)
        return;
    cleanup->sweep = (Sweep){0};
    evtimer_add(cleanup->timer, &DOUBT_PAUSE);
}

Cleanup *cleanup_new(Daemon *daemon)
{
    Cleanup *cleanup = g_new0(Cleanup, 1);

    cleanup->daemon = daemon;
    cleanup->timer = evtimer_new(daemon->base, on_timer, cleanup);
    evtimer_add(cleanup->timer, &AT_ONCE);
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_clock_jump = on_clock_jump, .data = cleanup});
    return cleanup;
}

void cleanup_free(Cleanup *cleanup)
{
    event_free(cleanup->timer);
    g_free(cleanup);
}
