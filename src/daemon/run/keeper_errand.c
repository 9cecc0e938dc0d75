/* An errand's keeper has no files but its log, so it leaves nothing to clear away. */
#include "daemon/run/keeper_errand.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "daemon/queue/job_files.h"
#include "daemon/queue/log_access.h"
#include "daemon/run/job_env.h"
#include "daemon/run/keeper_plan.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"

#define ERRAND_GRACE_NS NS_PER_S

bool keeper_errand_start(KeeperErrand *errand, const Daemon *daemon, const Job *job,
                         const Launch *launch, const char *text, GError **error)
{
    const char *argv[] = {"/bin/sh", "-c", text, NULL};
    const char *strings[KEEPER_N_STRINGS] = {[KEEPER_STRING_FOLDER] = launch->folder};
    g_auto(GStrv) env = job_env_build_for_end(daemon, job, launch);
    KeeperPlan head = {
        .uid = job->uid,
        .merges_output = true,
        /* The job's own command was written for its folder, and elsewhere could do harm. */
        .folder_is_optional = text != launch->on_end,
        .time_limit_ns = (int64_t)(daemon->config->end_command_timeout_s * NS_PER_S),
        .grace_ns = ERRAND_GRACE_NS,
        .shutdown_grace_ns = ERRAND_GRACE_NS,
    };
    int ends[2];

    auto_fd int plan =
        keeper_plan_write(head, daemon->config, launch, strings, (char **)argv, env, error);
    if (plan < 0)
        return false;
    auto_fd int log = log_access_open(daemon, job, JOB_FILE_END_LOG, true, error);
    if (log < 0)
        return false;
    auto_fd int silence = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    auto_fd int record = memfd_create("fairslice-record", MFD_CLOEXEC);
    if (silence < 0 || record < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make the keeper's descriptors");

    /* Errors go where output goes, so the second log's place is free for a sign of life. */
    auto_fd int gone = ends[0];
    auto_fd int alive = ends[1];
    const int fds[KEEPER_N_FDS] = {plan, silence, record, log, alive, silence};
    if (keeper_plan_run(job->id, fds, error) < 0)
        return false;
    *errand = (KeeperErrand){fd_steal(&gone), fd_steal(&record)};
    return true;
}

KeeperRecord keeper_errand_result(const KeeperErrand *errand)
{
    KeeperRecord record = {0};

    /* It is short unless it has a message. */
    if (pread(errand->record_fd, &record, sizeof record, 0) < 0)
        record = (KeeperRecord){.phase = KEEPER_UNSTARTED};
    record.message[sizeof record.message - 1] = '\0';
    return record;
}

void keeper_errand_clear(KeeperErrand *errand)
{
    fd_close(&errand->gone_fd);
    fd_close(&errand->record_fd);
}
