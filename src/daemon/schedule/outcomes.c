/* The table of predictions. A row goes when its job does. */
#include "daemon/schedule/outcomes.h"

#include "daemon/queue/queue.h"

#define MIN_RUN_TIME_S 0.001

/* Entry N takes the table from version N to N + 1. The enums' values are part of it. */
static const char *const MIGRATIONS[] = {
    "CREATE TABLE predictions ("
    "  job_id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, has_gpus INTEGER NOT NULL,"
    "  started_at REAL NOT NULL,"
    "  run_time_s REAL NOT NULL," /* 0 unless it has run its course */
    "  basis INTEGER NOT NULL, predicted_s REAL NOT NULL,"
    "  source INTEGER NOT NULL, fraction REAL NOT NULL);"
    "CREATE TRIGGER forget_prediction AFTER DELETE ON jobs"
    "  BEGIN DELETE FROM predictions WHERE job_id = old.id; END",
};

typedef struct {
    int64_t job_id;
    uid_t uid;
    bool has_gpus;
    double started_at;
    double run_time_s;
    PredictOutcome outcome;
} Row;

struct Outcomes {
    Daemon *daemon;
    GHashTable *unsaved; /* Row, by a pointer to its job's id */
    GHashTable *runs;    /* by uid, two RecentRuns: of jobs without GPUs and with */
};

static void add_run(Outcomes *outcomes, uid_t uid, bool has_gpus, double run_time_s)
{
    RecentRuns *runs = g_hash_table_lookup(outcomes->runs, GUINT_TO_POINTER(uid));

    if (!runs) {
        runs = g_new0(RecentRuns, 2);
        g_hash_table_insert(outcomes->runs, GUINT_TO_POINTER(uid), runs);
    }
    recent_runs_add(&runs[has_gpus], run_time_s);
}

static bool load_runs(Outcomes *outcomes, Store *store, GError **error)
{
    g_autoptr(Query) query = store_query(store,
                                         "SELECT uid, has_gpus, run_time_s FROM predictions "
                                         "WHERE run_time_s > 0 ORDER BY started_at + run_time_s",
                                         error);
    int result;

    if (!query)
        return false;
    while ((result = sqlite3_step(query)) == SQLITE_ROW)
        add_run(outcomes, (uid_t)sqlite3_column_int64(query, 0), sqlite3_column_int(query, 1),
                sqlite3_column_double(query, 2));
    return result == SQLITE_DONE || store_fail(store, "read", error);
}

static bool save_row(Store *store, const Row *row, GError **error)
{
    Query *query = store_query(store, "REPLACE INTO predictions VALUES (?,?,?,?,?,?,?,?,?)", error);
    int position = 1;

    if (!query)
        return false;
    sqlite3_bind_int64(query, position++, row->job_id);
    sqlite3_bind_int64(query, position++, row->uid);
    sqlite3_bind_int(query, position++, row->has_gpus);
    sqlite3_bind_double(query, position++, row->started_at);
    sqlite3_bind_double(query, position++, row->run_time_s);
    sqlite3_bind_int64(query, position++, row->outcome.estimate.basis);
    sqlite3_bind_double(query, position++, row->outcome.estimate.run_time_s);
    sqlite3_bind_int64(query, position++, row->outcome.source);
    sqlite3_bind_double(query, position, row->outcome.fraction);
    return store_run(store, query, error);
}

static bool on_save(Store *store, void *data, GError **error)
{
    const Outcomes *outcomes = data;
    GHashTableIter each;
    void *row = NULL;

    g_hash_table_iter_init(&each, outcomes->unsaved);
    while (g_hash_table_iter_next(&each, NULL, &row)) {
        if (!save_row(store, row, error))
            return false;
    }
    return true;
}

static void on_saved(void *data)
{
    g_hash_table_remove_all(((Outcomes *)data)->unsaved);
}

Outcomes *outcomes_new(Daemon *daemon, GError **error)
{
    Outcomes *outcomes = g_new(Outcomes, 1);

    *outcomes = (Outcomes){
        .daemon = daemon,
        .unsaved = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .runs = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    if (!store_add_tables(daemon->store, "predictions", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS),
                          error) ||
        !load_runs(outcomes, daemon->store, error)) {
        outcomes_free(outcomes);
        return NULL;
    }
    queue_add_observer(
        daemon->queue,
        &(QueueObserver){.on_save = on_save, .on_saved = on_saved, .data = outcomes});
    return outcomes;
}

void outcomes_free(Outcomes *outcomes)
{
    g_hash_table_unref(outcomes->unsaved);
    g_hash_table_unref(outcomes->runs);
    g_free(outcomes);
}

void outcomes_put(Outcomes *outcomes, const Job *job, const PredictOutcome *outcome)
{
    Row *row = g_new(Row, 1);

    *row = (Row){job->id, job->uid, job->request.demand.n_gpus > 0, job->started_at,
                 .outcome = *outcome};
    /* A job that crashed or was cancelled says little about the next. */
    if (job->state == JOB_COMPLETED || job->state == JOB_TIMEOUT) {
        row->run_time_s = MAX(job_run_time_s(job), MIN_RUN_TIME_S);
        add_run(outcomes, job->uid, row->has_gpus, row->run_time_s);
    }
    g_hash_table_replace(outcomes->unsaved, &row->job_id, row);
    if (!job_has_ended(job))
        queue_save_tables(outcomes->daemon->queue);
}

bool outcomes_find(const Outcomes *outcomes, const Job *job, PredictOutcome *outcome)
{
    const Row *row = g_hash_table_lookup(outcomes->unsaved, &job->id);

    if (row && row->started_at == job->started_at) {
        *outcome = row->outcome;
        return true;
    }

    g_autoptr(Query) query =
        store_query(outcomes->daemon->store,
                    "SELECT basis, predicted_s, source, fraction FROM predictions "
                    "WHERE job_id = ? AND started_at = ?",
                    NULL);
    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, job->id);
    sqlite3_bind_double(query, 2, job->started_at);
    if (sqlite3_step(query) != SQLITE_ROW)
        return false;

    unsigned basis = (unsigned)sqlite3_column_int(query, 0);
    unsigned source = (unsigned)sqlite3_column_int(query, 2);
    if (basis >= N_BASES || source >= PROGRESS_N_SOURCES)
        return false;
    *outcome = (PredictOutcome){
        .estimate = {basis, sqlite3_column_double(query, 1)},
        .source = source,
        .fraction = sqlite3_column_double(query, 3),
    };
    return true;
}

const RecentRuns *outcomes_recent_runs(const Outcomes *outcomes, const Job *job)
{
    const RecentRuns *runs = g_hash_table_lookup(outcomes->runs, GUINT_TO_POINTER(job->uid));

    return runs ? &runs[job->request.demand.n_gpus > 0] : NULL;
}
