/*
 * A job is committed as running before its keeper is started, and the keeper marks its record
 * before it starts the program. So when a running job has no keeper, the record tells what to do:
 *
 *     ended                          take the result
 *     the machine has restarted      fail or restart: the record may not have reached the disk
 *     started                        kill what is left of the job, and fail
 *     unstarted                      queue it again, if it was the daemon that died
 */
#include "daemon/run/runner.h"

#include "daemon/moves/move_room.h"
#include "daemon/queue/job_files.h"
#include "daemon/queue/queue.h"
#include "daemon/run/ending.h"
#include "daemon/run/orphans.h"
#include "daemon/run/runner_parts.h"
#include "daemon/schedule/schedule.h"
#include "job/job_moves.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/proc.h"

static const struct timeval RECHECK_DELAY = {.tv_usec = 100000};

static void release(Job *job)
{
    Run *run = g_steal_pointer(&job->run);

    run_drop_page(run);
    g_clear_pointer(&run->keeper_gone, event_free);
    event_free(run->recheck);
    fd_close(&run->keeper.fd);
    g_array_unref(run->orphans);
    container_removal_clear(&run->removal);
    g_free(run);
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
        run_drop_page(run);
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
    else if (!run_attach_page(run, page, is_new, &error))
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
    } else if (!launch || (job_is_on_standby(job) && !run_attach_page(run, page, true, &error))) {
        finish(run, JOB_FAILED, error->message);
    } else if ((job->n_grants > 0 && !run_attach_page(run, page, true, &error)) ||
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
    if (page && !run_attach_page(run, page, false, &page_error) && run->keeper.fd >= 0)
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
