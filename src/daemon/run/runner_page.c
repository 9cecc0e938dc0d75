/* A running job's page: the terms that it is given, and the usage that it reports. */
#include "daemon/moves/proof.h"
#include "daemon/run/runner_parts.h"
#include "daemon/run/standby.h"
#include "daemon/schedule/schedule.h"
#include "job/job_moves.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

const JobPage *runner_page(const Job *job)
{
    return job->run ? job->run->page : NULL;
}

static void set_arbitrated(Run *run, bool is_arbitrated)
{
    if (!run->page || run->job->n_grants == 0 || run->job->grants[0].cap_bytes == 0 ||
        is_arbitrated == run->is_arbitrated)
        return;
    run->is_arbitrated = is_arbitrated;
    if (is_arbitrated)
        arbiter_add(run->daemon->arbiter, run->page, schedule_share_of(run->daemon, run->job));
    else
        arbiter_remove(run->daemon->arbiter, run->page);
}

/* With no @grants, a page goes on showing the GPUs that it does. */
static PageTerms terms_of(const Run *run, const Grant *grants)
{
    const Job *job = run->job;
    PageTerms terms = {.n_gpus =
                           job_is_on_standby(job) ? job->request.demand.n_gpus : job->n_grants,
                       .is_vacant = job_is_on_standby(job),
                       .gpu_limit = job->request.gpu_limit,
                       .may_widen = !proof_obstacle(run->daemon->proof, PROBE_MIGRATE)};

    for (unsigned i = 0; i < terms.n_gpus; i++) {
        static const Grant UNKNOWN = {0};
        const Grant *grant = grants ? &grants[i] : &UNKNOWN;

        terms.gpus[i] =
            (PageGpu){grant->uuid, grant->index, grant->cap_bytes, grant->max_cap_bytes};
    }
    return terms;
}

bool run_attach_page(Run *run, const char *path, bool is_new, GError **error)
{
    const Job *job = run->job;
    g_autofree Grant *guess =
        is_new && job_is_on_standby(job) ? standby_guess_grants(run->daemon, job) : NULL;
    PageTerms terms = terms_of(run, job->n_grants > 0 ? job->grants : guess);

    if (is_new && terms.is_vacant && !guess)
        return fail(error, ERROR_UNAVAILABLE, "no GPU suits it any more");
    run->page = is_new ? job_page_create(path, &terms, job->uid, error)
                       : job_page_open(path, &terms, error);
    set_arbitrated(run, job->moves.paused_at == 0);
    return run->page != NULL;
}

void run_drop_page(Run *run)
{
    if (run->page)
        arbiter_remove(run->daemon->arbiter, run->page);
    g_clear_pointer(&run->page, job_page_free);
}

void runner_read_usage(Job *job)
{
    if (!runner_page(job))
        return;

    PageUsage usage = job_page_usage(job->run->page);
    for (unsigned i = 0; i < job->n_grants; i++) {
        job->grants[i].page_bytes = MIN(usage.mem_bytes[i], MAX_SIZE_BYTES);
        job->peak_bytes = MAX(job->peak_bytes, grant_used_bytes(&job->grants[i]));
    }
    job->peak_bytes = MAX(job->peak_bytes, MIN(usage.peak_bytes, MAX_SIZE_BYTES));
    job->needed_bytes = MIN(usage.needed_bytes, MAX_SIZE_BYTES);
    if (job->earlier_gpu_time_s + usage.gpu_time_s > job->gpu_time_s)
        job->gpu_time_s = job->earlier_gpu_time_s + usage.gpu_time_s;
    if (job->n_grants == 0)
        return;
    if (usage.n_refusals > 0 && job->grants[0].max_cap_bytes)
        job_warn(job, WARNING_CAP_REACHED,
                 "%" G_GUINT64_FORMAT " allocation%s refused, since its GPU had no more room",
                 usage.n_refusals, text_plural(usage.n_refusals));
    else if (usage.n_refusals > 0 && job->grants[0].cap_bytes)
        job_warn(job, WARNING_CAP_REACHED,
                 "%" G_GUINT64_FORMAT " allocation%s refused at the cap of %s; raise --gpu-mem if "
                 "the job needs more",
                 usage.n_refusals, text_plural(usage.n_refusals),
                 size_format(job->grants[0].cap_bytes).text);
    if (usage.n_unknown_entries > 0)
        job_warn(job, WARNING_UNKNOWN_ENTRIES,
                 "it asked for driver functions that are newer than this fairslice, so some of "
                 "its memory or GPU time may go uncounted; upgrade fairslice");
}

static void tell_pause(const Job *job, bool is_paused)
{
    runner_tell(job, (KeeperCommand){.verb = is_paused ? KEEPER_PAUSE : KEEPER_GO_ON,
                                     .image_bytes = is_paused ? job_image_bytes(job) : 0});
}

void runner_hold(const Job *job, PageHold hold)
{
    Run *run = job->run;

    tell_pause(job, hold != PAGE_RUN);
    if (!run->page)
        return;
    set_arbitrated(run, hold == PAGE_RUN);
    if (hold == PAGE_RUN)
        job_page_release(run->page);
    else if (hold == PAGE_SLEEP)
        job_page_sleep(run->page);
    else
        job_page_hold(run->page);
}

void runner_retarget(const Job *job)
{
    PageTerms terms = terms_of(job->run, job->grants);

    g_assert(!job->run->is_arbitrated);
    if (job->run->page)
        job_page_retarget(job->run->page, terms.gpus);
}

void runner_occupy(const Job *job)
{
    if (!runner_page(job) || !job_page_terms(job->run->page)->is_vacant)
        return;
    runner_retarget(job);
    job_page_occupy(job->run->page, terms_of(job->run, job->grants).may_widen);
    set_arbitrated(job->run, true);
}

bool runner_vacate(Job *job)
{
    if (!job_page_vacate(job->run->page))
        return false;
    runner_read_usage(job);
    set_arbitrated(job->run, false);
    return true;
}
