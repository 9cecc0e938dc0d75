#include "daemon/run/guests.h"

#include "daemon/api/api_common.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/schedule.h"
#include "util/error.h"

Job *guests_find(const Daemon *daemon, const char *key)
{
    const GPtrArray *running = queue_running(daemon->queue);

    for (unsigned i = 0; i < running->len; i++) {
        Job *job = running->pdata[i];

        if (job->guest && g_str_equal(job->guest->key, key))
            return job;
    }
    return NULL;
}

static bool find_gpus(Daemon *daemon, const json_t *names, GpuSet *gpus, GError **error)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int gpu = api_find_gpu(&(Call){.daemon = daemon}, name ? name : "", error);

        if (gpu < 0)
            return false;
        gpu_set_add(gpus, (unsigned)gpu);
    }
    return true;
}

Job *guests_admit(Daemon *daemon, json_t *terms, GError **error)
{
    g_autoptr(Job) job = job_new();
    json_t *request = NULL, *names = NULL;
    const char *key = NULL, *name = NULL, *page = NULL;
    GpuSet gpus = GPU_SET_NONE;
    json_int_t uid = 0;
    json_error_t cause;

    if (json_unpack_ex(terms, &cause, JSON_STRICT, "{s:s s:s s?I s:o s:o s?s}", "key", &key, "name",
                       &name, "uid", &uid, "gpus", &names, "request", &request, "page",
                       &page) < 0) {
        error_set(error, ERROR_USAGE, "malformed guest: %s", cause.text);
        return NULL;
    }
    if (!(job->name = api_read_name(name, error)) ||
        !request_from_json(&job->request, request, error) ||
        !find_gpus(daemon, names, &gpus, error))
        return NULL;
    if (gpu_set_is_empty(gpus) || gpu_set_size(gpus) != job->request.demand.n_gpus ||
        job->request.demand.is_elastic || (page && !g_path_is_absolute(page))) {
        error_set(error, ERROR_USAGE,
                  "a guest names as many GPUs as it asks for, has a fixed cap, and any page at an "
                  "absolute path");
        return NULL;
    }
    job->uid = (uid_t)uid;
    job->state = JOB_HELD;
    job->guest = guest_new(key, page);
    queue_submit(daemon->queue, job, NULL);
    schedule_start_on(daemon, job, schedule_make_grants(daemon, job, gpus));
    return g_steal_pointer(&job);
}

static bool is_alive(const Anchor *anchor)
{
    Proc proc;

    return proc_read(anchor->pid, &proc) && proc.start_ticks == anchor->start_ticks &&
           !proc.is_dead;
}

void guests_anchor(Daemon *daemon, Job *job, const Proc *process)
{
    GArray *anchors = job->guest->anchors;

    for (unsigned i = anchors->len; i-- > 0;) {
        const Anchor *anchor = &g_array_index(anchors, Anchor, i);

        if (!is_alive(anchor))
            g_array_remove_index_fast(anchors, i);
        else if (anchor->pid == process->pid)
            return;
    }
    g_array_append_vals(anchors, &(Anchor){process->pid, process->start_ticks}, 1);
    queue_update(daemon->queue, job);
}

static bool has_lost_its_anchors(const Guest *guest)
{
    for (unsigned i = 0; i < guest->anchors->len; i++) {
        if (is_alive(&g_array_index(guest->anchors, Anchor, i)))
            return false;
    }
    return guest->anchors->len > 0;
}

void guests_review(Daemon *daemon)
{
    const GPtrArray *running = queue_running(daemon->queue);

    for (unsigned i = running->len; i-- > 0;) {
        Job *job = running->pdata[i];

        if (job->guest && job->run && has_lost_its_anchors(job->guest))
            runner_end_guest(job);
    }
}
