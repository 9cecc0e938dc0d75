/*
 * A job is committed as running before its keeper is started, and the keeper marks its record
 * before it starts the program. So when a running job has no keeper, the record tells what to do:
 *
 *     ended                          take the result
 *     the machine has restarted      fail or restart: the record may not have reached the disk
 *     started                        kill what is left of the job, and fail
 *     unstarted                      queue it again, if it was the daemon that died
 */
#include "daemon/runner.h"

#include "daemon/container_removal.h"
#include "daemon/ending.h"
#include "daemon/job_files.h"
#include "daemon/keeper_link.h"
#include "daemon/move_room.h"
#include "daemon/orphans.h"
#include "daemon/proof.h"
#include "daemon/queue.h"
#include "daemon/schedule.h"
#include "daemon/standby.h"
#include "job/job_moves.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/proc.h"
#include "util/text.h"
#include "util/units.h"

static const struct timeval RECHECK_DELAY = {.tv_usec = 100000};

struct Run {
    Daemon *daemon;
    Job *job;
    KeeperLink keeper;
    struct event *keeper_gone;
    struct event *recheck;
    JobPage *page;
    bool is_arbitrated;
    GArray *orphans;
    ContainerRemoval removal;
    pid_t session; /* the keeper's, once this daemon has seen it die */
};

static void drop_page(Run *run)
{
    if (run->page)
        arbiter_remove(run->daemon->arbiter, run->page);
    g_clear_pointer(&run->page, job_page_free);
}

static void release(Job *job)
{
    Run *run = g_steal_pointer(&job->run);

    drop_page(run);
    g_clear_pointer(&run->keeper_gone, event_free);
    event_free(run->recheck);
    fd_close(&run->keeper.fd);
    g_array_unref(run->orphans);
    container_removal_clear(&run->removal);
    g_free(run);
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

static void finish(Run *run, JobState state, const char *reason)
{
    Daemon *daemon = run->daemon;
    Job *job = run->job;

    runner_read_usage(job);
    release(job);
    if (job->n_grants > 0)
        monitor_refresh(daemon->monitor);
    queue_set_state(daemon->queue, job, state, reason);
}

static void conclude(Run *run, Ending ending)
{
    Daemon *daemon = run->daemon;
    Job *job = run->job;
    const Trip *trip = job->moves.trip;

    runner_read_usage(job);
    ending_blame_cap(job, &ending);
    if (ending_grants_restart(job, &ending)) {
        unsigned n_grants = job->n_grants;
        /* If its target has failed or filled up meanwhile, it waits for any place. */
        bool has_target = ending.again == AGAIN_TO_MOVE && trip && trip->target &&
                          room_check_books(daemon, job, trip->target, NULL, NULL);
        Grant *target = has_target ? g_memdup2(trip->target, n_grants * sizeof *target) : NULL;

        finish(run, JOB_PENDING, NULL);
        if (target)
            schedule_start_on(daemon, job, target);
    } else {
        finish(run, ending.state, ending.reason);
    }
    g_free(ending.reason);
}

/* Decides the fate of a job whose keeper has gone. It keeps its GPUs until then. */
static void settle(evutil_socket_t fd, short events, void *data)
{
    Run *run = data;
    Job *job = run->job;
    bool machine_restarted = g_strcmp0(job->boot_id, run->daemon->boot_id) != 0;
    KeeperRecord record;

    /* A new daemon cannot start a job on its target before it has heard of the GPUs. */
    if ((job->moves.trip && job->moves.trip->kind == TRIP_RESTART &&
         !monitor_has_reported(run->daemon->monitor)) ||
        !keeper_link_read_record(run->daemon->config, job, &record, NULL)) {
        evtimer_add(run->recheck, &RECHECK_DELAY);
        return;
    }
    job->is_unwanted |= record.is_unwanted;
    /* The page may be left from an earlier start, whose usage has been counted. */
    if (record.phase == KEEPER_UNSTARTED)
        drop_page(run);
    if (record.phase == KEEPER_ENDED)
        conclude(run, ending_from_record(job, &record, machine_restarted));
    else if (machine_restarted)
        conclude(run, ending_without_result(&record, true));
    else if (orphans_kill(job, &record, run->session, run->orphans) ||
             (record.phase == KEEPER_STARTED &&
              container_removal_goes_on(&run->removal, run->daemon, job)))
        evtimer_add(run->recheck, &RECHECK_DELAY);
    else if (record.phase == KEEPER_UNSTARTED && !run->session)
        finish(run, job->is_unwanted ? JOB_CANCELLED : JOB_PENDING, NULL);
    else
        conclude(run, ending_without_result(&record, false));
}

static void on_keeper_gone(evutil_socket_t fd, short events, void *data)
{
    Run *run = data;

    run->session = runner_keeper_pid(run->job);
    settle(fd, events, run);
}

static Run *run_new(Daemon *daemon, Job *job)
{
    Run *run = g_new(Run, 1);

    *run = (Run){
        .daemon = daemon,
        .job = job,
        .keeper.fd = -1,
        .recheck = evtimer_new(daemon->base, settle, run),
        .orphans = g_array_new(FALSE, FALSE, sizeof(Proc)),
    };
    job->run = run;
    return run;
}

static void watch_keeper(Run *run)
{
    run->keeper_gone = event_new(run->daemon->base, run->keeper.fd, EV_READ, on_keeper_gone, run);
    event_add(run->keeper_gone, NULL);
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

static bool attach_page(Run *run, const char *path, bool is_new, GError **error)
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

static char *page_path(const Daemon *daemon, const Job *job)
{
    if (job->guest && job->guest->page)
        return g_strdup(job->guest->page);
    return job->n_grants > 0 || job_is_on_standby(job)
               ? job_file_path(daemon->config, job->id, JOB_FILE_PAGE)
               : NULL;
}

void runner_end_guest(Job *job)
{
    if (job->guest->page)
        unlink(job->guest->page);
    finish(job->run, JOB_COMPLETED, "it has left this node; its scheduler knows how it ended");
}

/* A guest that has lost its page ends. If it still runs, it is registered afresh. */
static void take_in_guest(Daemon *daemon, Job *job, bool is_new)
{
    g_autofree char *page = page_path(daemon, job);
    g_autoptr(GError) error = NULL;
    Run *run = run_new(daemon, job);

    if (g_strcmp0(job->boot_id, daemon->boot_id) != 0)
        runner_end_guest(job);
    else if (!attach_page(run, page, is_new, &error))
        finish(run, JOB_FAILED, error->message);
}

static void start_program(Daemon *daemon, Job *job)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Launch) launch = store_load_launch(daemon->store, job_launch_id(job), &error);
    g_autofree char *page = page_path(daemon, job);
    Run *run = run_new(daemon, job);

    if (page && !daemon->interposer) {
        finish(run, JOB_FAILED, "the interposer has no path that LD_PRELOAD can hold");
    } else if (!launch || (job_is_on_standby(job) && !attach_page(run, page, true, &error))) {
        finish(run, JOB_FAILED, error->message);
    } else if ((job->n_grants > 0 && !attach_page(run, page, true, &error)) ||
               !keeper_link_spawn(&run->keeper, daemon, job, launch, page, &error)) {
        /* The fault is the machine's, and would fail every job in the queue in turn. */
        finish(run, JOB_PENDING, NULL);
        job_files_remove_transient(daemon->config, job->id);
        queue_hinder(daemon->queue, error->message);
    } else {
        watch_keeper(run);
    }
}

void runner_start(Daemon *daemon, Job *job)
{
    if (job->guest)
        take_in_guest(daemon, job, true);
    else
        start_program(daemon, job);
}

static bool adopt(Daemon *daemon, Job *job, GError **error)
{
    g_autoptr(GError) page_error = NULL;
    g_autofree char *page = page_path(daemon, job);
    Run *run = run_new(daemon, job);

    if (!keeper_link_find(&run->keeper, daemon->config, job->id, error))
        return false;
    if (page && !attach_page(run, page, false, &page_error) && run->keeper.fd >= 0)
        job_warn(job, WARNING_LOST_PAGE, "its GPU time is no longer scheduled or counted: %s",
                 page_error->message);
    /* An update reaches the keeper before the store, so the last daemon may have lost one. */
    runner_apply_request(job);
    if (run->keeper.fd >= 0)
        watch_keeper(run);
    else
        settle(-1, 0, run);
    return true;
}

bool runner_adopt_all(Daemon *daemon, GError **error)
{
    g_autoptr(GPtrArray) active = queue_list_active(daemon->queue);
    g_autoptr(GArray) ids = job_files_list_transient(daemon->config);

    for (unsigned i = 0; i < active->len; i++) {
        if (!keeper_link_check_reach(daemon, active->pdata[i], error))
            return false;
    }
    for (unsigned i = 0; i < ids->len; i++) {
        const Job *job = queue_find(daemon->queue, g_array_index(ids, int64_t, i));

        if (!job || !job_is_active(job))
            job_files_remove_transient(daemon->config, g_array_index(ids, int64_t, i));
    }
    for (unsigned i = active->len; i-- > 0;) {
        if (((Job *)active->pdata[i])->guest)
            take_in_guest(daemon, active->pdata[i], false);
        else if (!adopt(daemon, active->pdata[i], error))
            return false;
    }
    return true;
}

void runner_release_all(Daemon *daemon)
{
    g_autoptr(GPtrArray) active = queue_list_active(daemon->queue);

    for (unsigned i = 0; i < active->len; i++) {
        Job *job = active->pdata[i];

        if (job->run) {
            runner_read_usage(job);
            queue_save_later(daemon->queue, job);
            release(job);
        }
    }
}

void runner_tell(const Job *job, KeeperCommand command)
{
    if (!job->run || job->run->keeper.fd < 0)
        return;
    /* The link needs the pid of an adopted keeper. */
    runner_keeper_pid(job);
    keeper_link_send(&job->run->keeper, command);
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

void runner_stop(Job *job, KeeperVerb verb)
{
    const Run *run = job->run;
    bool has_keeper = run->keeper.fd >= 0 && !evtimer_pending(run->recheck, NULL);

    /* Only a keeper can tell what came of an interrupt. */
    if (verb == KEEPER_CANCEL || !has_keeper) {
        job->is_unwanted = true;
        keeper_link_mark_unwanted(run->daemon->config, job);
        queue_review(run->daemon->queue, job);
    }
    /* After the mark, which the keeper also goes by. */
    if (has_keeper)
        runner_tell(job, (KeeperCommand){.verb = verb});
}

void runner_apply_request(const Job *job)
{
    const Run *run = job->run;

    if (run && run->page)
        arbiter_reweigh(run->daemon->arbiter, run->page, schedule_share_of(run->daemon, job));
    runner_tell(job, (KeeperCommand){.verb = KEEPER_SET_TIME_LIMIT,
                                     .time_limit_ns = job_time_limit_ns(job)});
}

const JobPage *runner_page(const Job *job)
{
    return job->run ? job->run->page : NULL;
}

pid_t runner_keeper_pid(const Job *job)
{
    Run *run = job->run;
    KeeperRecord record;

    if (!run || run->keeper.fd < 0)
        return 0;
    if (!run->keeper.pid && keeper_link_read_record(run->daemon->config, job, &record, NULL))
        run->keeper.pid = record.keeper_pid;
    return run->keeper.pid;
}
