/* Postings ride with the commits that the ledger makes while jobs run. */
#include "daemon/shares/share_books.h"

#include "daemon/queue/queue.h"
#include "daemon/shares/ledger.h"

static const char *const MIGRATIONS[] = {
    "CREATE TABLE share_periods (period INTEGER NOT NULL, uid INTEGER NOT NULL, type TEXT NOT NULL,"
    "  owed_s REAL NOT NULL, received_s REAL NOT NULL, PRIMARY KEY (period, uid, type))"
    "  WITHOUT ROWID",

    /* The same by days, so that a report of years does not hold up the daemon. */
    "CREATE TABLE share_days (day INTEGER NOT NULL, uid INTEGER NOT NULL, type TEXT NOT NULL,"
    "  owed_s REAL NOT NULL, received_s REAL NOT NULL, PRIMARY KEY (day, uid, type)) WITHOUT ROWID;"
    "INSERT INTO share_days SELECT period / 86400, uid, type, sum(owed_s), sum(received_s)"
    "  FROM share_periods GROUP BY 1, 2, 3;"
    "CREATE TRIGGER open_share_period AFTER INSERT ON share_periods BEGIN"
    "  INSERT INTO share_days"
    "  VALUES (new.period / 86400, new.uid, new.type, new.owed_s, new.received_s)"
    "  ON CONFLICT (day, uid, type)"
    "  DO UPDATE SET owed_s = owed_s + new.owed_s, received_s = received_s + new.received_s; END;"
    "CREATE TRIGGER add_to_share_period AFTER UPDATE ON share_periods BEGIN"
    "  UPDATE share_days SET owed_s = owed_s + (new.owed_s - old.owed_s),"
    "    received_s = received_s + (new.received_s - old.received_s)"
    "  WHERE day = new.period / 86400 AND uid = new.uid AND type = new.type; END",
};

static const char POST[] =
    "INSERT INTO share_periods VALUES (?1,?2,?3,?4,?5) ON CONFLICT (period, uid, type)"
    "  DO UPDATE SET owed_s = owed_s + ?4, received_s = received_s + ?5";
static const char SUM[] =
    "SELECT uid, type, sum(owed_s), sum(received_s)"
    "  FROM (" LEDGER_SELECT_SPAN("uid, type, owed_s, received_s", "share") ") GROUP BY uid, type";

typedef struct {
    int64_t period;
    ShareTotals totals;
} Posting;

struct ShareBooks {
    Daemon *daemon;
    GHashTable *unsaved; /* a set of Posting */
};

static guint hash_posting(const void *data)
{
    const Posting *posting = data;

    return (guint)posting->period + 31 * posting->totals.uid + g_direct_hash(posting->totals.type);
}

static bool is_same_account(const ShareTotals *a, const ShareTotals *b)
{
    return a->uid == b->uid && a->type == b->type;
}

static gboolean is_same_posting(const void *a, const void *b)
{
    const Posting *first = a, *second = b;

    return first->period == second->period && is_same_account(&first->totals, &second->totals);
}

static void add(ShareTotals *sum, const ShareTotals *more)
{
    sum->owed_s += more->owed_s;
    sum->received_s += more->received_s;
}

void share_books_post(ShareBooks *books, ShareTotals more)
{
    Posting fresh = {(int64_t)job_clock() / LEDGER_PERIOD_S * LEDGER_PERIOD_S, more};
    Posting *posting = g_hash_table_lookup(books->unsaved, &fresh);

    if (posting)
        add(&posting->totals, &more);
    else
        g_hash_table_add(books->unsaved, g_memdup2(&fresh, sizeof fresh));
}

static void add_to_report(GArray *report, const ShareTotals *more)
{
    for (unsigned i = 0; i < report->len; i++) {
        if (is_same_account(&g_array_index(report, ShareTotals, i), more)) {
            add(&g_array_index(report, ShareTotals, i), more);
            return;
        }
    }
    g_array_append_vals(report, more, 1);
}

GArray *share_books_report(const ShareBooks *books, int64_t since, int64_t until, GError **error)
{
    g_autoptr(GArray) report = g_array_new(FALSE, FALSE, sizeof(ShareTotals));
    g_autoptr(Query) query = store_query(books->daemon->store, SUM, error);
    const Posting *posting;
    GHashTableIter iter;
    int result;

    if (!query)
        return NULL;
    ledger_bind_span(query, since, until);
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        ShareTotals totals = {(uid_t)sqlite3_column_int64(query, 0),
                              g_intern_string((const char *)sqlite3_column_text(query, 1)),
                              sqlite3_column_double(query, 2), sqlite3_column_double(query, 3)};

        g_array_append_val(report, totals);
    }
    if (result != SQLITE_DONE) {
        store_fail(books->daemon->store, "read", error);
        return NULL;
    }
    g_hash_table_iter_init(&iter, books->unsaved);
    while (g_hash_table_iter_next(&iter, (void **)&posting, NULL)) {
        if (posting->period >= since && posting->period < until)
            add_to_report(report, &posting->totals);
    }
    return g_steal_pointer(&report);
}

static bool on_save(Store *store, void *data, GError **error)
{
    const ShareBooks *books = data;
    const Posting *posting;
    GHashTableIter iter;

    g_hash_table_iter_init(&iter, books->unsaved);
    while (g_hash_table_iter_next(&iter, (void **)&posting, NULL)) {
        Query *query = store_query(store, POST, error);

        if (!query)
            return false;
        sqlite3_bind_int64(query, 1, posting->period);
        sqlite3_bind_int64(query, 2, posting->totals.uid);
        sqlite3_bind_text(query, 3, posting->totals.type, -1, SQLITE_STATIC);
        sqlite3_bind_double(query, 4, posting->totals.owed_s);
        sqlite3_bind_double(query, 5, posting->totals.received_s);
        if (!store_run(store, query, error))
            return false;
    }
    return true;
}

static void on_saved(void *data)
{
    g_hash_table_remove_all(((ShareBooks *)data)->unsaved);
}

ShareBooks *share_books_new(Daemon *daemon, GError **error)
{
    if (!store_add_tables(daemon->store, "shares", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error))
        return NULL;

    ShareBooks *books = g_new(ShareBooks, 1);
    *books =
        (ShareBooks){daemon, g_hash_table_new_full(hash_posting, is_same_posting, g_free, NULL)};
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_save = on_save, .on_saved = on_saved, .data = books});
    return books;
}

void share_books_free(ShareBooks *books)
{
    g_hash_table_unref(books->unsaved);
    g_free(books);
}
