/* /v1/guests and /v1/slurm. Callers ask again until a guest is ready, so no reply is kept waiting.
 */
#include "daemon/api/api_common.h"
#include "daemon/queue/queue.h"
#include "daemon/run/guests.h"
#include "daemon/run/job_env.h"
#include "daemon/run/runner.h"
#include "daemon/run/slurm_link.h"
#include "util/error.h"

#define MAX_ANCESTORS 64

static json_t *view_guest(const Job *job)
{
    return json_pack("{s:I s:s s:b}", "id", (json_int_t)job->id, "key", job->guest->key, "is_ready",
                     job->run != NULL);
}

bool api_list_guests(const Call *call, GError **error)
{
    const GPtrArray *running = queue_running(call->daemon->queue);
    json_t *guests = json_array();

    for (unsigned i = 0; i < running->len; i++) {
        if (((const Job *)running->pdata[i])->guest)
            json_array_append_new(guests, view_guest(running->pdata[i]));
    }
    call_reply(call, guests);
    return true;
}

bool api_admit_guest(const Call *call, GError **error)
{
    g_autoptr(json_t) terms =
        api_check_is_admin(call, "register a job", error) ? api_read_body(call, error) : NULL;

    if (!terms)
        return false;
    /* The daemon makes the page with its own rights, which the admin group does not have. */
    if (json_has(terms, "page") && call->peer.credentials.uid != geteuid())
        return fail(error, ERROR_DENIED, "only the daemon's own user can say where a page goes");

    const char *key = json_get_string(terms, "key");
    Job *job = key ? guests_find(call->daemon, key) : NULL;
    if (!job && !(job = guests_admit(call->daemon, terms, error)))
        return false;
    call_reply(call, view_guest(job));
    return true;
}

bool api_end_guest(const Call *call, GError **error)
{
    Job *job = queue_find(call->daemon->queue, call->job_id);

    if (!api_check_is_admin(call, "end a registered job", error))
        return false;
    if (!job || !job->guest || !job->run)
        return fail(error, ERROR_CONFLICT, "job %" G_GINT64_FORMAT " is no running guest",
                    call->job_id);
    runner_end_guest(job);
    call_reply_after_commit(call, call->job_id);
    return true;
}

/* A user's process can take any name, but not the daemon's owner. */
static bool find_step(pid_t pid, Proc *step, GError **error)
{
    for (int depth = 0; depth < MAX_ANCESTORS && proc_read(pid, step); depth++) {
        Proc parent;

        pid = step->parent;
        /* Until it executes, a task has the name of the step that forked it. */
        if (g_str_equal(step->name, "slurmstepd") && step->uid == geteuid() &&
            !(proc_read(pid, &parent) && g_str_equal(parent.name, "slurmstepd")))
            return true;
    }
    return fail(error, ERROR_DENIED, "the caller is no part of a Slurm job");
}

bool api_join_slurm_job(const Call *call, GError **error)
{
    Daemon *daemon = call->daemon;
    g_autoptr(json_t) body = api_read_body(call, error);
    json_int_t slurm_id = json_get_int(body, "job");
    Proc step;

    if (!body)
        return false;
    if (daemon->config->cluster != CLUSTER_SLURM)
        return fail(error, ERROR_CONFLICT, "the daemon's config file lacks 'cluster = slurm'");
    if (!find_step(call->peer.credentials.pid, &step, error))
        return false;
    guests_review(daemon);

    g_autofree char *key = g_strdup_printf("slurm %lld", slurm_id);
    g_autoptr(json_t) terms = NULL;
    Job *job = guests_find(daemon, key);
    if (!job &&
        !slurm_link_ask(daemon->slurm_link, slurm_id, call->peer.credentials.uid, &terms, error))
        return false;
    if ((job || terms) &&
        call->peer.credentials.uid != (job ? job->uid : json_get_int(terms, "uid")))
        return fail(error, ERROR_DENIED, "Slurm's job %lld is another user's", slurm_id);
    if (terms && !(job = guests_admit(daemon, terms, error)))
        return false;
    if (job)
        guests_anchor(daemon, job, &step);

    g_auto(GStrv) given = json_to_strv(json_object_get(body, "env"));
    g_auto(GStrv) env = job && job->run ? job_env_build_for_guest(daemon, job, given) : NULL;
    call_reply(call, json_pack("{s:o}", "env", env ? json_from_strv(env) : json_null()));
    return true;
}
