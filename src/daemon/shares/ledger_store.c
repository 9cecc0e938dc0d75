/* The ledger's tables. They are written in the queue's commits, and refer to no job's row. */
#include "daemon/shares/ledger_parts.h"

#define DAY_S 86400

static const char *const MIGRATIONS[] = {
    "CREATE TABLE usage_periods ("
    "  period INTEGER NOT NULL, uid INTEGER NOT NULL, cost_s REAL NOT NULL, busy_s REAL NOT NULL,"
    "  reserved_s REAL NOT NULL, n_started INTEGER NOT NULL, wait_s REAL NOT NULL,"
    "  longest_wait_s REAL NOT NULL, PRIMARY KEY (period, uid)) WITHOUT ROWID;"
    "CREATE TABLE usage_scores (uid INTEGER PRIMARY KEY, gpu_s REAL NOT NULL, at REAL NOT NULL);"
    "CREATE TABLE usage_tabs ("
    "  job_id INTEGER PRIMARY KEY, reserved_gpus REAL NOT NULL, until REAL NOT NULL,"
    "  cost_s REAL NOT NULL, busy_s REAL NOT NULL, owes_start INTEGER NOT NULL);",

    "ALTER TABLE usage_periods ADD energy_j REAL NOT NULL DEFAULT 0",

    /* The same by days, so that a report of years does not hold up the daemon. */
    "CREATE TABLE usage_days ("
    "  day INTEGER NOT NULL, uid INTEGER NOT NULL, cost_s REAL NOT NULL, busy_s REAL NOT NULL,"
    "  reserved_s REAL NOT NULL, n_started INTEGER NOT NULL, wait_s REAL NOT NULL,"
    "  longest_wait_s REAL NOT NULL, energy_j REAL NOT NULL, PRIMARY KEY (day, uid)) WITHOUT ROWID;"
    "INSERT INTO usage_days SELECT period / 86400, uid, sum(cost_s), sum(busy_s), sum(reserved_s),"
    "  sum(n_started), sum(wait_s), max(longest_wait_s), sum(energy_j)"
    "  FROM usage_periods GROUP BY 1, 2;"
    "CREATE TRIGGER open_usage_period AFTER INSERT ON usage_periods BEGIN"
    "  INSERT INTO usage_days VALUES (new.period / 86400, new.uid, new.cost_s, new.busy_s,"
    "    new.reserved_s, new.n_started, new.wait_s, new.longest_wait_s, new.energy_j)"
    "  ON CONFLICT (day, uid) DO UPDATE SET cost_s = cost_s + new.cost_s,"
    "    busy_s = busy_s + new.busy_s, reserved_s = reserved_s + new.reserved_s,"
    "    n_started = n_started + new.n_started, wait_s = wait_s + new.wait_s,"
    "    longest_wait_s = max(longest_wait_s, new.longest_wait_s),"
    "    energy_j = energy_j + new.energy_j; END;"
    "CREATE TRIGGER add_to_usage_period AFTER UPDATE ON usage_periods BEGIN"
    "  UPDATE usage_days SET cost_s = cost_s + (new.cost_s - old.cost_s),"
    "    busy_s = busy_s + (new.busy_s - old.busy_s),"
    "    reserved_s = reserved_s + (new.reserved_s - old.reserved_s),"
    "    n_started = n_started + (new.n_started - old.n_started),"
    "    wait_s = wait_s + (new.wait_s - old.wait_s),"
    "    longest_wait_s = max(longest_wait_s, new.longest_wait_s),"
    "    energy_j = energy_j + (new.energy_j - old.energy_j)"
    "  WHERE day = new.period / 86400 AND uid = new.uid; END",
};

static const char GET_SCORES[] = "SELECT uid, gpu_s, at FROM usage_scores";
static const char PUT_SCORE[] = "REPLACE INTO usage_scores VALUES (?,?,?)";
static const char GET_TABS[] =
    "SELECT job_id, reserved_gpus, until, cost_s, busy_s, owes_start FROM usage_tabs";
static const char PUT_TAB[] = "REPLACE INTO usage_tabs VALUES (?,?,?,?,?,?)";
static const char DELETE_TAB[] = "DELETE FROM usage_tabs WHERE job_id = ?";
static const char POST[] =
    "INSERT INTO usage_periods VALUES (?1,?2,?3,?4,?5,?6,?7,?8,?9) ON CONFLICT (period, uid)"
    "  DO UPDATE SET cost_s = cost_s + ?3, busy_s = busy_s + ?4, reserved_s = reserved_s + ?5,"
    "  n_started = n_started + ?6, wait_s = wait_s + ?7, longest_wait_s = max(longest_wait_s, ?8),"
    "  energy_j = energy_j + ?9";
static const char GET_PERIODS[] = LEDGER_SELECT_SPAN(
    "uid, cost_s, busy_s, reserved_s, n_started, wait_s, longest_wait_s, energy_j", "usage");

typedef void RowFunc(Query *row, void *data);

static bool each_row(Store *store, Query *prepared, RowFunc *func, void *data, GError **error)
{
    g_autoptr(Query) query = prepared;
    int result;

    if (!query)
        return false;
    while ((result = sqlite3_step(query)) == SQLITE_ROW)
        func(query, data);
    return result == SQLITE_DONE || store_fail(store, "read", error);
}

static void read_score(Query *row, void *scores)
{
    Score *score = g_new0(Score, 1);

    score->usage = (Usage){sqlite3_column_double(row, 1), sqlite3_column_double(row, 2)};
    g_hash_table_insert(scores, GUINT_TO_POINTER((uid_t)sqlite3_column_int64(row, 0)), score);
}

static void read_tab(Query *row, void *tabs)
{
    Tab *tab = g_new(Tab, 1);

    *tab = (Tab){
        .job_id = sqlite3_column_int64(row, 0),
        .reserved_gpus = sqlite3_column_double(row, 1),
        .until = sqlite3_column_double(row, 2),
        .cost_s = sqlite3_column_double(row, 3),
        .busy_s = sqlite3_column_double(row, 4),
        .owes_start = sqlite3_column_int(row, 5),
        .is_stored = true,
    };
    g_hash_table_insert(tabs, &tab->job_id, tab);
}

bool ledger_load(Ledger *ledger, GError **error)
{
    Store *store = ledger->daemon->store;

    return store_add_tables(store, "usage", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error) &&
           each_row(store, store_query(store, GET_SCORES, error), read_score, ledger->scores,
                    error) &&
           each_row(store, store_query(store, GET_TABS, error), read_tab, ledger->tabs, error);
}

/* Runs @sql with @key and then @values as its parameters. Whole ones are stored as integers. */
static bool write_row(Store *store, const char *sql, int64_t key, const double *values,
                      size_t n_values, GError **error)
{
    Query *query = store_query(store, sql, error);

    if (!query)
        return false;
    sqlite3_bind_int64(query, 1, key);
    for (size_t i = 0; i < n_values; i++)
        sqlite3_bind_double(query, (int)i + 2, values[i]);
    return store_run(store, query, error);
}

static bool save_tabs(Store *store, const Ledger *ledger, GError **error)
{
    GHashTableIter iter;
    const Tab *tab;

    /* First, since a job that was queued again may have a new tab already. */
    for (unsigned i = 0; i < ledger->closed->len; i++) {
        if (!write_row(store, DELETE_TAB, g_array_index(ledger->closed, int64_t, i), NULL, 0,
                       error))
            return false;
    }
    g_hash_table_iter_init(&iter, ledger->tabs);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&tab)) {
        double values[] = {tab->reserved_gpus, tab->until, tab->cost_s, tab->busy_s,
                           tab->owes_start};

        if (tab->is_unsaved &&
            !write_row(store, PUT_TAB, tab->job_id, values, G_N_ELEMENTS(values), error))
            return false;
    }
    return true;
}

static bool save_scores(Store *store, const Ledger *ledger, GError **error)
{
    GHashTableIter iter;
    const Score *score;
    void *uid;

    g_hash_table_iter_init(&iter, ledger->scores);
    while (g_hash_table_iter_next(&iter, &uid, (void **)&score)) {
        double values[] = {score->usage.gpu_s, score->usage.at};

        if (score->is_unsaved && !write_row(store, PUT_SCORE, GPOINTER_TO_UINT(uid), values,
                                            G_N_ELEMENTS(values), error))
            return false;
    }
    return true;
}

static bool save_postings(Store *store, const Ledger *ledger, GError **error)
{
    GHashTableIter iter;
    const Posting *posting;

    g_hash_table_iter_init(&iter, ledger->postings);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&posting)) {
        const LedgerTotals *totals = &posting->totals;
        double values[] = {totals->uid,
                           totals->cost_s,
                           totals->busy_s,
                           totals->reserved_s,
                           (double)totals->n_started,
                           totals->wait_s,
                           totals->longest_wait_s,
                           totals->energy_j};

        if (!write_row(store, POST, posting->period, values, G_N_ELEMENTS(values), error))
            return false;
    }
    return true;
}

bool ledger_save(Store *store, void *ledger, GError **error)
{
    return save_tabs(store, ledger, error) && save_scores(store, ledger, error) &&
           save_postings(store, ledger, error);
}

static void mark_tab_saved(void *key, void *value, void *data)
{
    Tab *tab = value;

    tab->is_stored |= tab->is_unsaved;
    tab->is_unsaved = false;
}

static void mark_score_saved(void *key, void *score, void *data)
{
    ((Score *)score)->is_unsaved = false;
}

void ledger_mark_saved(void *ledger)
{
    Ledger *saved = ledger;

    g_hash_table_foreach(saved->tabs, mark_tab_saved, NULL);
    g_hash_table_foreach(saved->scores, mark_score_saved, NULL);
    g_hash_table_remove_all(saved->postings);
    g_array_set_size(saved->closed, 0);
}

static void add_totals(GArray *report, const LedgerTotals *part)
{
    unsigned i = 0;

    while (i < report->len && g_array_index(report, LedgerTotals, i).uid < part->uid)
        i++;
    if (i == report->len || g_array_index(report, LedgerTotals, i).uid != part->uid)
        g_array_insert_vals(report, i, &(LedgerTotals){.uid = part->uid}, 1);

    LedgerTotals *sum = &g_array_index(report, LedgerTotals, i);
    sum->cost_s += part->cost_s;
    sum->busy_s += part->busy_s;
    sum->reserved_s += part->reserved_s;
    sum->energy_j += part->energy_j;
    sum->n_started += part->n_started;
    sum->wait_s += part->wait_s;
    sum->longest_wait_s = MAX(sum->longest_wait_s, part->longest_wait_s);
}

static void read_period(Query *row, void *report)
{
    LedgerTotals part = {
        .uid = (uid_t)sqlite3_column_int64(row, 0),
        .cost_s = sqlite3_column_double(row, 1),
        .busy_s = sqlite3_column_double(row, 2),
        .reserved_s = sqlite3_column_double(row, 3),
        .n_started = sqlite3_column_int64(row, 4),
        .wait_s = sqlite3_column_double(row, 5),
        .longest_wait_s = sqlite3_column_double(row, 6),
        .energy_j = sqlite3_column_double(row, 7),
    };

    add_totals(report, &part);
}

void ledger_bind_span(Query *query, int64_t since, int64_t until)
{
    int64_t days_since = MIN((since + DAY_S - 1) / DAY_S * DAY_S, until);

    sqlite3_bind_int64(query, 1, since);
    sqlite3_bind_int64(query, 2, days_since);
    sqlite3_bind_int64(query, 3, MAX(until / DAY_S * DAY_S, days_since));
    sqlite3_bind_int64(query, 4, until);
}

GArray *ledger_report(Ledger *ledger, int64_t since, int64_t until, GError **error)
{
    g_autoptr(GArray) report = g_array_new(FALSE, FALSE, sizeof(LedgerTotals));
    Store *store = ledger->daemon->store;
    Query *query = store_query(store, GET_PERIODS, error);
    GHashTableIter iter;
    const Posting *posting;

    if (!query)
        return NULL;
    ledger_bind_span(query, since, until);
    if (!each_row(store, query, read_period, report, error))
        return NULL;
    ledger_meter(ledger);
    g_hash_table_iter_init(&iter, ledger->postings);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&posting)) {
        if (posting->period >= since && posting->period < until)
            add_totals(report, &posting->totals);
    }
    return g_steal_pointer(&report);
}
