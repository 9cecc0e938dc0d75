/* GET /v1/jobs. A list is written job by job, in pieces of bounded size and cost. */
#include <string.h>

#include "daemon/api/api_common.h"
#include "daemon/api/job_view.h"
#include "daemon/api/json_writer.h"
#include "daemon/api/long_reply.h"
#include "daemon/queue/queue.h"
#include "job/job_array.h"
#include "util/clock.h"
#include "util/error.h"

#define PIECE_BYTES 120000
#define PIECE_NS (NS_PER_S / 100)
#define JOBS_PER_STEP 32
#define LIVE_STATES ((1U << JOB_COMPLETED) - 1)
#define ALL_STATES ((1U << JOB_N_STATES) - 1)

/* Neighbouring tasks of one array that are alike, which a brief list gives as one entry. */
typedef struct {
    int64_t array_id; /* 0 if the latest entry takes no more */
    JobState state;
    Block block;
    unsigned n_tasks;
    unsigned last_index;
} Fold;

typedef struct {
    unsigned states; /* a bit for each */
    char **users;    /* these three are NULL or 0 for any */
    char *name;
    int64_t array_id;
    bool is_mine;
    bool is_brief;

    const Call *call;
    GString *text;    /* the piece in the making */
    int64_t after_id; /* of the latest job that was looked at */
    int64_t last_id;
    bool has_entry; /* the latest is still open */
    Fold fold;
    Ditto ditto;
} Listing;

static void listing_free(void *data)
{
    Listing *listing = data;

    g_strfreev(listing->users);
    g_free(listing->name);
    ditto_clear(&listing->ditto);
    g_free(listing);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

static bool read_states(Listing *listing, const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);

    listing->states = 0;
    for (char **name = names; *name; name++) {
        g_autofree char *lower = g_ascii_strdown(*name, -1);
        JobState state = job_state_from_name(lower);

        if (state == JOB_N_STATES)
            return fail(error, ERROR_USAGE,
                        "'%.40s' is not a state; choose among pending, held, running, suspended, "
                        "completed, failed, cancelled and timeout",
                        *name);
        listing->states |= 1U << state;
    }
    return true;
}

static bool read_query(Listing *listing, const Call *call, GError **error)
{
    static const char *const KEYS[] = {"all",  "state", "user",  "me",
                                       "name", "array", "brief", NULL};
    g_autoptr(GHashTable) given = api_read_query(call, KEYS, error);

    if (!given)
        return false;

    const char *states = g_hash_table_lookup(given, "state");
    const char *users = g_hash_table_lookup(given, "user");
    const char *array = g_hash_table_lookup(given, "array");
    listing->users = users ? g_strsplit(users, ",", -1) : NULL;
    listing->name = g_strdup(g_hash_table_lookup(given, "name"));
    listing->is_mine = g_strcmp0(g_hash_table_lookup(given, "me"), "1") == 0;
    listing->is_brief = g_strcmp0(g_hash_table_lookup(given, "brief"), "1") == 0;
    if (array || g_strcmp0(g_hash_table_lookup(given, "all"), "1") == 0)
        listing->states = ALL_STATES;
    if (array && !g_ascii_string_to_signed(array, 10, 1, G_MAXINT64, &listing->array_id, NULL))
        return fail(error, ERROR_USAGE, "'%.40s' is not the id of an array", array);
    return !states || read_states(listing, states, error);
}

static bool is_among(const char *const *users, uid_t uid)
{
    char number[16];

    g_snprintf(number, sizeof number, "%u", uid);
    return g_strv_contains(users, user_name(uid)) || g_strv_contains(users, number);
}

static bool is_wanted(const Listing *listing, const Job *job)
{
    return !job->array && (listing->states >> job->state & 1) &&
           (!listing->is_mine || job->uid == listing->call->peer.credentials.uid) &&
           (!listing->users || is_among((const char *const *)listing->users, job->uid)) &&
           (!listing->name || strcmp(job->name, listing->name) == 0);
}

static void close_entry(Listing *listing)
{
    if (listing->fold.n_tasks > 1) {
        write_int(listing->text, "n_folded", listing->fold.n_tasks);
        write_int(listing->text, "last_index", listing->fold.last_index);
    }
    if (listing->has_entry)
        g_string_append_c(listing->text, '}');
}

static void list_job(Listing *listing, Job *job)
{
    const Call *call = listing->call;
    Fold *fold = &listing->fold;

    listing->after_id = job->id;
    if (!is_wanted(listing, job))
        return;

    bool may_fold = listing->is_brief && job->array_id && !listing->array_id &&
                    (job->started_at == 0 || job->state == JOB_COMPLETED);
    if (may_fold && fold->array_id == job->array_id && fold->state == job->state &&
        fold->block == job->block) {
        fold->n_tasks++;
        fold->last_index = job->array_index;
        return;
    }
    close_entry(listing);
    g_string_append(listing->text, listing->has_entry ? ",\n{" : "{");
    if (listing->is_brief)
        job_view_write_brief(listing->text, call->daemon, job, &call->peer, &listing->ditto);
    else
        job_view_write(listing->text, call->daemon, job, &call->peer);
    listing->has_entry = true;
    *fold = (Fold){may_fold ? job->array_id : 0, job->state, job->block, 1, job->array_index};
}

static void list_stored_job(Job *stored, void *data)
{
    Listing *listing = data;
    Job *live = queue_find(listing->call->daemon->queue, stored->id);

    list_job(listing, live ? live : stored);
    job_free(stored);
}

/* Returns the first job in memory that was not looked at yet. */
static const GList *find_next_live(const Listing *listing)
{
    const Queue *queue = listing->call->daemon->queue;
    const Job *latest = queue_find(queue, listing->after_id);
    const GList *link = latest ? &latest->link : queue_all(queue)->head;

    while (link && ((const Job *)link->data)->id <= listing->after_id)
        link = link->next;
    return link;
}

static bool list_some(Listing *listing, GError **error)
{
    if (listing->array_id || listing->states & ~LIVE_STATES)
        return store_some_jobs(listing->call->daemon->store, listing->after_id, listing->last_id,
                               JOBS_PER_STEP, list_stored_job, listing, error);

    const GList *link = find_next_live(listing);
    for (int i = 0; link && i < JOBS_PER_STEP; i++, link = link->next)
        list_job(listing, link->data);
    return true;
}

static bool make_piece(const Call *call, void *data, GString *text, bool *is_last, GError **error)
{
    Listing *listing = data;
    int64_t deadline_ns = clock_now_ns() + PIECE_NS;

    if (!listing->call)
        g_string_append_c(text, '[');
    listing->call = call;
    listing->text = text;
    do {
        int64_t before = listing->after_id;

        if (!list_some(listing, error))
            return false;
        *is_last = listing->after_id == before;
    } while (!*is_last && text->len < PIECE_BYTES && clock_now_ns() < deadline_ns);
    if (*is_last) {
        close_entry(listing);
        g_string_append(text, "]\n");
    }
    /* A client takes a long silence for a daemon that hangs. */
    if (text->len == 0)
        g_string_append_c(text, ' ');
    return true;
}

static bool narrow_to_tasks(const Daemon *daemon, Listing *listing, GError **error)
{
    g_autoptr(Job) stored = NULL;
    const Job *head = job_view_find(daemon, listing->array_id, &stored, error);

    if (!head)
        return false;
    if (!head->array)
        return fail(error, ERROR_USAGE, "job %s is not an array", job_label(head).text);
    listing->after_id = head->id;
    listing->last_id = head->id + head->array->indices->len;
    return true;
}

bool api_list_jobs(const Call *call, GError **error)
{
    g_autoptr(Listing) listing = g_new(Listing, 1);

    *listing = (Listing){.states = LIVE_STATES, .last_id = G_MAXINT64};
    if (!read_query(listing, call, error) ||
        (listing->array_id && !narrow_to_tasks(call->daemon, listing, error)))
        return false;
    return long_reply_send(call, make_piece, g_steal_pointer(&listing), listing_free, error);
}
