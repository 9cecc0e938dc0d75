/* The clock's origin is saved with the times that go by it, so a jump between daemons shows too. */
#include "daemon/queue/clock_watch.h"

#include <math.h>

#include "daemon/queue/queue.h"
#include "util/error.h"
#include "util/units.h"

/* Following costs a save of every job that has not ended. */
#define LEAST_JUMP_S 1.0
/* Some virtual machines set their clock by a second or two all day. */
#define LEAST_LOGGED_JUMP_S 60.0

static const struct timeval LOOK_INTERVAL = {.tv_sec = 1};

static const char *const MIGRATIONS[] = {
    "CREATE TABLE clock (only INTEGER PRIMARY KEY, boot_id TEXT NOT NULL, origin REAL NOT NULL)",
};

struct ClockWatch {
    Daemon *daemon;
    struct event *timer;
    bool is_unsaved;
};

static void look(evutil_socket_t fd, short events, void *data)
{
    ClockWatch *watch = data;
    double origin = job_clock_measure_origin(), jump_s = origin - job_clock_origin();

    if (fabs(jump_s) < LEAST_JUMP_S)
        return;
    if (fabs(jump_s) >= LEAST_LOGGED_JUMP_S)
        say("the clock was set %s by %s; run times and usage leave that out",
            jump_s > 0 ? "ahead" : "back", duration_format(fabs(jump_s)).text);
    job_clock_set_origin(origin);
    watch->is_unsaved = true;
    queue_shift_times(watch->daemon->queue, jump_s);
}

static bool on_save(Store *store, void *data, GError **error)
{
    const ClockWatch *watch = data;

    if (!watch->is_unsaved)
        return true;

    Query *query = store_query(store, "REPLACE INTO clock VALUES (1,?,?)", error);
    if (!query)
        return false;
    sqlite3_bind_text(query, 1, watch->daemon->boot_id, -1, SQLITE_STATIC);
    sqlite3_bind_double(query, 2, job_clock_origin());
    return store_run(store, query, error);
}

static void on_saved(void *watch)
{
    ((ClockWatch *)watch)->is_unsaved = false;
}

static bool load(ClockWatch *watch, Store *store, GError **error)
{
    g_autoptr(Query) query =
        store_query(store, "SELECT origin FROM clock WHERE boot_id = ?", error);

    if (!query)
        return false;
    sqlite3_bind_text(query, 1, watch->daemon->boot_id, -1, SQLITE_STATIC);

    int result = sqlite3_step(query);
    watch->is_unsaved = result != SQLITE_ROW;
    job_clock_set_origin(watch->is_unsaved ? job_clock_measure_origin()
                                           : sqlite3_column_double(query, 0));
    return result == SQLITE_ROW || result == SQLITE_DONE || store_fail(store, "read", error);
}

ClockWatch *clock_watch_new(Daemon *daemon, GError **error)
{
    ClockWatch *watch = g_new(ClockWatch, 1);

    *watch = (ClockWatch){daemon, .timer = event_new(daemon->base, -1, EV_PERSIST, look, watch)};
    if (!store_add_tables(daemon->store, "clock", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error) ||
        !load(watch, daemon->store, error)) {
        clock_watch_free(watch);
        return NULL;
    }
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_save = on_save, .on_saved = on_saved, .data = watch});
    return watch;
}

void clock_watch_free(ClockWatch *watch)
{
    event_free(watch->timer);
    g_free(watch);
}

void clock_watch_start(ClockWatch *watch)
{
    look(-1, 0, watch);
    event_add(watch->timer, &LOOK_INTERVAL);
}
