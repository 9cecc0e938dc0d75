/* One task stands for all of an array's that wait, so a sweep takes one row. */
#include "daemon/views/digest.h"

#include <string.h>

#include "daemon/api/job_view.h"
#include "daemon/api/json_writer.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/schedule.h"
#include "daemon/views/tally.h"
#include "job/job_array.h"

#define USER_PREFIX "user:"

typedef struct {
    GString *out;
    const Daemon *daemon;
    const Peer *peer;
    const char *match;
    unsigned room;
    bool is_cut;
    GHashTable *listed; /* the set of waiting jobs, or of their heads */
} Digest;

/* Whether it holds for all of an array's waiting tasks alike. */
static bool is_broad_match(const Job *job, const char *match)
{
    if (match && g_str_has_prefix(match, USER_PREFIX))
        return g_str_equal(user_name(job->uid), match + strlen(USER_PREFIX));
    return !match || strcasestr(job->name, match) || strcasestr(user_name(job->uid), match) ||
           (job_is_waiting(job) && strcasestr("waiting", match));
}

static bool is_match(const Job *job, const char *match)
{
    return is_broad_match(job, match) || strcasestr(job_state_name(job->state), match) ||
           (g_ascii_isdigit(*match) && g_str_has_prefix(job_label(job).text, match));
}

static bool stands_for_array(const Job *job, const char *match)
{
    return job->head && job_is_waiting(job) && (is_broad_match(job, match) || !strchr(match, '_'));
}

static unsigned count_waiting(const Job *job, const char *match)
{
    if (!stands_for_array(job, match))
        return job_is_waiting(job);

    const unsigned *counts = job->head->array->counts;
    return is_broad_match(job, match) || g_ascii_isdigit(*match)
               ? counts[JOB_PENDING] + counts[JOB_HELD]
               : counts[job->state];
}

static void write_job(const Digest *digest, Job *job)
{
    GString *out = digest->out;

    g_string_append(out, out->str[out->len - 1] == '[' ? "{" : ",{");
    job_view_write(out, digest->daemon, job, digest->peer);
    write_int(out, "n_waiting", count_waiting(job, digest->match));
    g_string_append_c(out, '}');
}

static void offer(Digest *digest, Job *job)
{
    if (digest->is_cut || !is_match(job, digest->match) ||
        (job_is_waiting(job) &&
         !g_hash_table_add(digest->listed, stands_for_array(job, digest->match) ? job->head : job)))
        return;
    digest->is_cut = digest->room == 0;
    if (!digest->is_cut) {
        digest->room--;
        write_job(digest, job);
    }
}

static void offer_waiting(Digest *digest)
{
    const Queue *queue = digest->daemon->queue;
    g_autoptr(GPtrArray) soonest = schedule_list_by_start(digest->daemon);

    for (unsigned i = 0; i < soonest->len; i++) {
        if (job_is_waiting(soonest->pdata[i]))
            offer(digest, soonest->pdata[i]);
    }
    for (const GList *link = queue_all(queue)->head; link && !digest->is_cut; link = link->next) {
        Job *job = link->data;

        if (job->array || !job_is_waiting(job))
            continue;
        offer(digest, job);

        const Job *last_task =
            job->head && g_hash_table_contains(digest->listed, job->head)
                ? queue_find(queue, job->head->id + job->head->array->indices->len)
                : NULL;
        link = last_task ? &last_task->link : link;
    }
}

static void write_ended(const Digest *digest)
{
    const int64_t *ids = tally_counts(digest->daemon->tally)->latest_ended;

    for (size_t i = 0; i < TALLY_N_LATEST && ids[i]; i++) {
        g_autoptr(Job) stored = NULL;
        Job *job = job_view_find(digest->daemon, ids[i], &stored, NULL);

        if (job && is_match(job, digest->match))
            write_job(digest, job);
    }
}

void digest_write(GString *out, const Daemon *daemon, const Peer *peer, unsigned limit,
                  const char *match)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) active = queue_list_active(daemon->queue);
    Digest digest = {out, daemon, peer, match, limit, .listed = listed};

    write_raw(out, "jobs", "[");
    if (limit > 0) {
        for (unsigned i = 0; i < active->len; i++)
            offer(&digest, active->pdata[i]);
        offer_waiting(&digest);
        write_ended(&digest);
    }
    g_string_append_c(out, ']');
    write_raw(out, "is_cut", digest.is_cut ? "true" : "false");
}
