/*
 * A command is stored with its job's end, and struck out once it has been started. So a crash loses
 * none, though one that was started just before it may run again.
 */
#include "daemon/run/end_commands.h"

#include "daemon/api/job_view.h"
#include "daemon/queue/queue.h"
#include "daemon/run/keeper_errand.h"
#include "util/error.h"
#include "util/fd.h"

/* So that cancelling thousands of jobs floods nothing, and one user's slow commands delay no
 * other's. */
#define MAX_RUNNING_PER_USER 4

static const char *const MIGRATIONS[] = {
    "CREATE TABLE end_commands (job_id INTEGER NOT NULL, is_own INTEGER NOT NULL,"
    "  uid INTEGER NOT NULL, PRIMARY KEY (job_id, is_own))",
};

typedef struct {
    int64_t job_id;
    bool is_own; /* the job's, and not the config's */
    uid_t uid;
} Due;

typedef struct Lane Lane;

typedef struct {
    Lane *lane;
    int64_t job_id;
    KeeperErrand errand;
    struct event *gone; /* NULL while the slot is free */
} Slot;

struct Lane {
    EndCommands *commands;
    GQueue waiting; /* Due */
    Slot slots[MAX_RUNNING_PER_USER];
};

struct EndCommands {
    Daemon *daemon;
    GArray *unsaved;   /* Due */
    GArray *started;   /* Due, and still in the store */
    GHashTable *lanes; /* by uid */
    struct event *advance;
};

static void slot_clear(Slot *slot)
{
    if (slot->gone)
        keeper_errand_clear(&slot->errand);
    g_clear_pointer(&slot->gone, event_free);
}

static void lane_free(void *data)
{
    Lane *lane = data;

    for (int i = 0; i < MAX_RUNNING_PER_USER; i++)
        slot_clear(&lane->slots[i]);
    g_queue_clear_full(&lane->waiting, g_free);
    g_free(lane);
}

static void enqueue(EndCommands *commands, const Due *due)
{
    Lane *lane = g_hash_table_lookup(commands->lanes, GUINT_TO_POINTER(due->uid));

    if (!lane) {
        lane = g_new0(Lane, 1);
        lane->commands = commands;
        g_hash_table_insert(commands->lanes, GUINT_TO_POINTER(due->uid), lane);
    }
    g_queue_push_tail(&lane->waiting, g_memdup2(due, sizeof *due));
    event_active(commands->advance, 0, 0);
}

static void on_gone(evutil_socket_t fd, short events, void *data)
{
    Slot *slot = data;
    KeeperRecord record = keeper_errand_result(&slot->errand);

    if (record.cause == KEEPER_CAUSE_TIME_LIMIT)
        say("the end command of job %" G_GINT64_FORMAT " was stopped at end_command_timeout",
            slot->job_id);
    else if (record.wait_status != 0)
        say("the end command of job %" G_GINT64_FORMAT " failed: %s", slot->job_id,
            *record.message ? record.message : "see its .end log");
    slot_clear(slot);
    event_active(slot->lane->commands->advance, 0, 0);
}

static bool start(Lane *lane, Slot *slot, const Due *due, GError **error)
{
    Daemon *daemon = lane->commands->daemon;
    g_autoptr(Job) stored = NULL;
    const Job *job = job_view_find(daemon, due->job_id, &stored, error);
    g_autoptr(Launch) launch = job ? store_load_launch(daemon->store, job->id, error) : NULL;

    if (!launch)
        return false;

    const char *text = due->is_own ? launch->on_end : daemon->config->on_job_end;
    if (!text)
        return true;
    if (!keeper_errand_start(&slot->errand, daemon, job, launch, text, error))
        return false;
    slot->lane = lane;
    slot->job_id = job->id;
    slot->gone = event_new(daemon->base, slot->errand.gone_fd, EV_READ, on_gone, slot);
    event_add(slot->gone, NULL);
    return true;
}

static void advance_lane(void *uid, void *value, void *data)
{
    EndCommands *commands = data;
    Lane *lane = value;

    for (Slot *slot = lane->slots; slot < lane->slots + MAX_RUNNING_PER_USER; slot++) {
        while (!slot->gone && lane->waiting.length > 0) {
            g_autofree Due *due = g_queue_pop_head(&lane->waiting);
            g_autoptr(GError) error = NULL;

            if (!start(lane, slot, due, &error))
                say("cannot run the end command of job %" G_GINT64_FORMAT ": %s", due->job_id,
                    error->message);
            g_array_append_vals(commands->started, due, 1);
            queue_save_tables(commands->daemon->queue);
        }
    }
}

static void on_advance(evutil_socket_t fd, short events, void *data)
{
    EndCommands *commands = data;

    g_hash_table_foreach(commands->lanes, advance_lane, commands);
}

static void on_end(Job *job, void *data)
{
    EndCommands *commands = data;

    if (job->has_end_command)
        g_array_append_vals(commands->unsaved, &(Due){job->id, true, job->uid}, 1);
    if (commands->daemon->config->on_job_end)
        g_array_append_vals(commands->unsaved, &(Due){job->id, false, job->uid}, 1);
}

static void on_state(Job *job, JobState before, void *data)
{
    if (job_has_ended(job) && !job->array_id && !job->guest)
        on_end(job, data);
}

static bool run_for_each(Store *store, const char *sql, const GArray *dues, GError **error)
{
    for (unsigned i = 0; i < dues->len; i++) {
        const Due *due = &g_array_index(dues, Due, i);
        Query *query = store_query(store, sql, error);

        if (!query)
            return false;
        sqlite3_bind_int64(query, 1, due->job_id);
        sqlite3_bind_int(query, 2, due->is_own);
        sqlite3_bind_int64(query, 3, due->uid);
        if (!store_run(store, query, error))
            return false;
    }
    return true;
}

static bool on_save(Store *store, void *data, GError **error)
{
    const EndCommands *commands = data;

    return run_for_each(store, "REPLACE INTO end_commands VALUES (?,?,?)", commands->unsaved,
                        error) &&
           run_for_each(store,
                        "DELETE FROM end_commands WHERE job_id = ? AND is_own = ? AND uid = ?",
                        commands->started, error);
}

static void on_saved(void *data)
{
    EndCommands *commands = data;

    for (unsigned i = 0; i < commands->unsaved->len; i++)
        enqueue(commands, &g_array_index(commands->unsaved, Due, i));
    g_array_set_size(commands->unsaved, 0);
    g_array_set_size(commands->started, 0);
}

static bool load(EndCommands *commands, Store *store, GError **error)
{
    g_autoptr(Query) query =
        store_query(store, "SELECT job_id, is_own, uid FROM end_commands ORDER BY job_id", error);
    int result;

    if (!query)
        return false;
    while ((result = sqlite3_step(query)) == SQLITE_ROW)
        enqueue(commands, &(Due){sqlite3_column_int64(query, 0), sqlite3_column_int(query, 1),
                                 (uid_t)sqlite3_column_int64(query, 2)});
    return result == SQLITE_DONE || store_fail(store, "read", error);
}

EndCommands *end_commands_new(Daemon *daemon, GError **error)
{
    EndCommands *commands = g_new(EndCommands, 1);

    *commands = (EndCommands){
        .daemon = daemon,
        .unsaved = g_array_new(FALSE, FALSE, sizeof(Due)),
        .started = g_array_new(FALSE, FALSE, sizeof(Due)),
        .lanes = g_hash_table_new_full(NULL, NULL, NULL, lane_free),
        .advance = event_new(daemon->base, -1, 0, on_advance, commands),
    };
    if (!store_add_tables(daemon->store, "end_commands", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS),
                          error) ||
        !load(commands, daemon->store, error)) {
        end_commands_free(commands);
        return NULL;
    }
    queue_add_observer(daemon->queue, &(QueueObserver){.on_state = on_state,
                                                       .on_array_end = on_end,
                                                       .on_save = on_save,
                                                       .on_saved = on_saved,
                                                       .data = commands});
    return commands;
}

void end_commands_free(EndCommands *commands)
{
    event_free(commands->advance);
    g_hash_table_unref(commands->lanes);
    g_array_unref(commands->started);
    g_array_unref(commands->unsaved);
    g_free(commands);
}
