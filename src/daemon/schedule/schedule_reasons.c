/* Puts into words why the scheduler keeps a job waiting, or would keep it waiting for ever. */
#include "daemon/api/peer.h"
#include "daemon/lab/house.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/plan.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

/* The settings may have been lowered since a job was accepted. */
static char *explain_excess(const Daemon *daemon, uid_t uid, const Request *request)
{
    const Account *account = accounts_of(daemon->accounts, uid);
    const Config *config = daemon->config;

    if (account->max_running == 0)
        return g_strdup_printf("%s's quota allows no running jobs; ask the administrator",
                               user_name(uid));
    if (request->demand.n_gpus > account->max_gpus)
        return g_strdup_printf("%s's quota is %u GPU%s at once, and the job asks for %u; lower -G, "
                               "or ask the administrator",
                               user_name(uid), account->max_gpus, text_plural(account->max_gpus),
                               request->demand.n_gpus);
    if (request->n_cpus > (unsigned)config->host_cpus)
        return g_strdup_printf("jobs can book %d CPU%s here, and the job asks for %u; lower -c",
                               config->host_cpus, text_plural((unsigned)config->host_cpus),
                               request->n_cpus);
    if (request->host_mem_bytes > config->host_mem_bytes)
        return g_strdup_printf("jobs can book %s of RAM here, and the job asks for %s; lower --mem",
                               size_format(config->host_mem_bytes).text,
                               size_format(request->host_mem_bytes).text);
    return NULL;
}

bool schedule_check_request(const Daemon *daemon, uid_t uid, const Request *request, GError **error)
{
    g_autofree char *excess = explain_excess(daemon, uid, request);

    return !excess || fail(error, ERROR_USAGE, "%s", excess);
}

static char *explain_no_room(const Demand *demand)
{
    const char *type = demand->types ? demand->types : "", *space = demand->types ? " " : "";
    g_autofree char *gpus = demand->n_gpus == 1
                                ? g_strdup_printf("one %s%sGPU", type, space)
                                : g_strdup_printf("%u %s%sGPUs", demand->n_gpus, type, space);

    if (demand_is_whole(demand))
        return g_strdup_printf("waiting for %s to itself", gpus);
    if (demand->mem_bytes)
        return g_strdup_printf("waiting for %s of memory on %s",
                               size_format(demand->mem_bytes).text, gpus);
    return g_strdup_printf("waiting for %g%% of the memory of %s", 100 * demand->mem_fraction,
                           gpus);
}

static char *explain_barred_room(const Daemon *daemon, const Job *job, const Decision *decision)
{
    g_autofree char *room = explain_no_room(&job->request.demand);
    g_autofree char *rule = house_explain(daemon, job, decision);

    return g_strdup_printf("%s; %s", room, rule);
}

/* Returns @start, followed by words such as "GPU 0,2". */
static char *end_with_gpus(const char *start, GpuSet gpus)
{
    GString *text = g_string_new(start);
    char separator = ' ';

    g_string_append(text, " GPU");
    FOR_EACH_GPU (i, gpus) {
        g_string_append_printf(text, "%c%u", separator, i);
        separator = ',';
    }
    return g_string_free(text, FALSE);
}

/* Whether it is suspended, and waits for the GPUs that it left although the machine has others. */
static bool waits_for_own_gpus(const Daemon *daemon, const Job *job, const Decision *decision)
{
    return job->state == JOB_SUSPENDED && gpu_set_size(job->moves.resumes_on) == job->n_grants &&
           monitor_inventory(daemon->monitor)->n_gpus > job->n_grants &&
           (decision->verdict == VERDICT_NO_ROOM || decision->verdict == VERDICT_UNAVAILABLE);
}

static JobLabel label_ahead(const Daemon *daemon, const Decision *decision)
{
    const Job *job = queue_find(daemon->queue, decision->ahead);

    return job_label(job ? job : &(Job){.id = decision->ahead});
}

static char *explain_quota(const Daemon *daemon, const Job *job, const Decision *decision)
{
    const Account *account = accounts_of(daemon->accounts, job->uid);
    bool is_of_gpus = decision->verdict == VERDICT_GPU_QUOTA;
    unsigned limit = is_of_gpus ? account->max_gpus : account->max_running;
    GString *text = g_string_new(NULL);

    g_string_printf(text, "waiting within %s's quota of %u %s%s", user_name(job->uid), limit,
                    is_of_gpus ? "GPU" : "running job", text_plural(limit));
    if (decision->ahead)
        g_string_append_printf(text, ", after job %s", label_ahead(daemon, decision).text);
    return g_string_free(text, FALSE);
}

char *schedule_explain_decision(const Daemon *daemon, const Job *job, const Decision *decision)
{
    const Request *request = &job->request;

    switch (decision->verdict) {
    case VERDICT_START:
        return g_strdup(proof_is_probing(daemon->proof)
                            ? "waiting a moment, while the driver is probed for moving jobs"
                            : "about to start");
    case VERDICT_BARRED:
        return house_explain(daemon, job, decision);
    case VERDICT_NO_ROOM:
        if (decision->bar != BAR_NONE)
            return explain_barred_room(daemon, job, decision);
        if (gpu_set_is_empty(decision->gpus))
            return explain_no_room(&request->demand);
        return g_strdup("waiting for other room, since a job with --gpu-mem auto shares a GPU only "
                        "with jobs that can be moved");
    case VERDICT_NO_CPUS:
        return g_strdup_printf("waiting for %u CPU%s", request->n_cpus,
                               text_plural(request->n_cpus));
    case VERDICT_NO_HOST_MEM:
        return g_strdup_printf("waiting for %s of RAM", size_format(request->host_mem_bytes).text);
    case VERDICT_BEHIND:
        return g_strdup_printf("waiting behind job %s, for which room is kept",
                               label_ahead(daemon, decision).text);
    case VERDICT_FOREIGN:
        return end_with_gpus("waiting for processes outside fairslice to leave", decision->gpus);
    case VERDICT_UNAVAILABLE:
        if (monitor_problem(daemon->monitor))
            return text_safe(monitor_problem(daemon->monitor));
        return g_strdup("too few working GPUs suit it; see 'fairslice gpus'");
    case VERDICT_GPU_QUOTA:
    case VERDICT_JOB_QUOTA:
        return explain_quota(daemon, job, decision);
    }
    g_assert_not_reached();
}

char *schedule_explain(const Daemon *daemon, const Job *job)
{
    const char *hindrance = queue_hindrance(daemon->queue);

    if (hindrance)
        return g_strdup_printf("no job can start: %s", hindrance);

    char *text = explain_excess(daemon, job->uid, &job->request);
    if (text)
        return text;

    const Decision *decision = plan_decision_of(daemon, job);
    if (!decision)
        return g_strdup_printf("waiting behind %s's other jobs", user_name(job->uid));
    if (!waits_for_own_gpus(daemon, job, decision))
        return schedule_explain_decision(daemon, job, decision);

    g_autofree char *wait = schedule_explain_decision(daemon, job, decision);
    g_autofree char *start = g_strdup_printf("%s; %sit can resume only on", wait,
                                             job->request.no_move ? "with --no-move " : "");
    return end_with_gpus(start, job->moves.resumes_on);
}
