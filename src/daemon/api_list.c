/* GET /v1/jobs. A list is written job by job; as one JSON value it would take many times the
 * memory. */
#include "daemon/api.h"

#include <event2/buffer.h>
#include <string.h>

#include "daemon/job_view.h"
#include "daemon/json_writer.h"
#include "daemon/queue.h"
#include "util/error.h"

#define PIECE_BYTES 60000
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
    const Call *call;
    unsigned states; /* a bit for each */
    char **users;    /* these three are NULL or 0 for any */
    char *name;
    int64_t array_id;
    bool is_mine;
    bool is_brief;

    GString *text; /* not yet handed to the connection; its latest entry is still open */
    bool has_entry;
    Fold fold;
    Ditto ditto;
} Listing;

static void listing_clear(Listing *listing)
{
    g_strfreev(listing->users);
    g_free(listing->name);
    ditto_clear(&listing->ditto);
    g_string_free(listing->text, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

static bool read_states(Listing *listing, const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);

    listing->states = 0;
    for (char **name = names; *name; name++) {
        g_autofree char *lower = g_ascii_strdown(*name, -1);
        JobState state = job_state_from_name(lower);

        if (state == JOB_N_STATES)
            return fail(error, ERROR_USAGE,
                        "'%.40s' is not a state; choose among pending, held, running, completed, "
                        "failed, cancelled and timeout",
                        *name);
        listing->states |= 1U << state;
    }
    return true;
}

static bool read_query(Listing *listing, const char *query, GError **error)
{
    static const char *const KEYS[] = {"all",  "state", "user",  "me",
                                       "name", "array", "brief", NULL};
    g_autoptr(GHashTable) given = g_uri_parse_params(query, -1, "&", G_URI_PARAMS_NONE, NULL);
    g_autoptr(GList) keys = given ? g_hash_table_get_keys(given) : NULL;
    bool is_known = given != NULL;

    for (const GList *link = keys; link; link = link->next)
        is_known = is_known && g_strv_contains(KEYS, link->data);
    if (!is_known)
        return fail(
            error, ERROR_USAGE,
            "a query may have all=1, me=1, brief=1, state=, user=, name= and array=, in UTF-8");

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

static void hand_over(Listing *listing)
{
    evbuffer_add(evhttp_request_get_output_buffer(listing->call->request), listing->text->str,
                 listing->text->len);
    g_string_truncate(listing->text, 0);
}

static void list_job(Listing *listing, Job *job)
{
    const Call *call = listing->call;
    Fold *fold = &listing->fold;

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
    if (listing->text->len > PIECE_BYTES)
        hand_over(listing);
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

static bool list_tasks(Listing *listing, GError **error)
{
    const Daemon *daemon = listing->call->daemon;
    g_autoptr(Job) stored = NULL;
    const Job *head = job_view_find(daemon, listing->array_id, &stored, error);

    if (head && !head->array)
        return fail(error, ERROR_USAGE, "job %" G_GINT64_FORMAT " is not an array", head->id);
    return head && store_each_task(daemon->store, head, list_stored_job, listing, error);
}

static bool list_jobs(Listing *listing, GError **error)
{
    const Daemon *daemon = listing->call->daemon;

    if (listing->array_id)
        return list_tasks(listing, error);
    if (listing->states & ~LIVE_STATES)
        return store_each_job(daemon->store, true, list_stored_job, listing, error);
    for (const GList *link = queue_all(daemon->queue)->head; link; link = link->next)
        list_job(listing, link->data);
    return true;
}

bool api_list_jobs(const Call *call, GError **error)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    g_auto(Listing) listing = {.call = call, .states = LIVE_STATES, .text = g_string_new("[")};

    if (query && !read_query(&listing, query, error))
        return false;
    if (!list_jobs(&listing, error)) {
        struct evbuffer *output = evhttp_request_get_output_buffer(call->request);

        evbuffer_drain(output, evbuffer_get_length(output));
        return false;
    }
    close_entry(&listing);
    g_string_append(listing.text, "]\n");
    hand_over(&listing);
    evhttp_send_reply(call->request, HTTP_OK, NULL, NULL);
    return true;
}
