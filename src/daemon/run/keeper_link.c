/* Makes the files of a job's keeper, starts it, and reaches it through them. */
#include "daemon/run/keeper_link.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "daemon/queue/job_files.h"
#include "daemon/queue/log_access.h"
#include "daemon/run/container.h"
#include "daemon/run/job_env.h"
#include "daemon/run/keeper_plan.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/proc.h"

/* Returns the job's arguments, having given it a copy of its script if it has one; or NULL. */
static char **prepare_arguments(const Config *config, const Job *job, const Launch *launch,
                                GError **error)
{
    if (!launch->script)
        return g_strdupv(launch->argv);

    g_autofree char *path = job_file_path(config, job->id, JOB_FILE_SCRIPT);
    auto_fd int fd = job_file_create(config, job->id, JOB_FILE_SCRIPT, job->uid, error);
    if (fd < 0)
        return NULL;
    if (!fd_write_all(fd, launch->script, strlen(launch->script))) {
        error_set_errno(error, "cannot write to %s", path);
        return NULL;
    }

    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    for (char **word = launch->interpreter; *word; word++)
        g_strv_builder_add(argv, *word);
    g_strv_builder_add(argv, path);
    for (char **word = launch->argv + 1; *word; word++)
        g_strv_builder_add(argv, *word);
    return g_strv_builder_end(argv);
}

static int write_job_plan(const Daemon *daemon, const Job *job, const Launch *launch,
                          const Output *output, const char *page, GError **error)
{
    g_auto(GStrv) argv = prepare_arguments(daemon->config, job, launch, error);
    g_auto(GStrv) env = job_env_build(daemon, job, launch->env, page);
    g_autofree char *container = container_name(job, launch);
    double shutdown_grace_s =
        job->request.restartable ? daemon->config->restart_grace_s : daemon->config->kill_grace_s;
    KeeperPlan head = {
        .uid = job->uid,
        .merges_output = !output->paths[1],
        .time_limit_ns = job_time_limit_ns(job),
        .grace_ns = (int64_t)(daemon->config->kill_grace_s * NS_PER_S),
        .shutdown_grace_ns = (int64_t)(shutdown_grace_s * NS_PER_S),
        .appends = {output->appends[0], output->appends[1]},
        .warning_signal = job->request.warning_signal,
        .warning_lead_ns = (int64_t)(job->request.warning_lead_s * NS_PER_S),
        .mem_limit_bytes = job->request.host_mem_bytes,
        .input = launch->input,
        .n_rows = launch->n_rows,
        .n_columns = launch->n_columns,
    };
    const char *strings[KEEPER_N_STRINGS] = {
        [KEEPER_STRING_FOLDER] = launch->folder,
        [KEEPER_STRING_STDOUT] = output->is_log[0] ? NULL : output->paths[0],
        [KEEPER_STRING_STDERR] = output->is_log[1] ? NULL : output->paths[1],
        [KEEPER_STRING_PAGE] = page,
        [KEEPER_STRING_INTERPOSER] = page ? daemon->interposer : NULL,
        [KEEPER_STRING_RUNTIME] = container ? launch->container.runtime : NULL,
        [KEEPER_STRING_CONTAINER] = container,
    };

    if (launch->input == INPUT_TETHER)
        env = g_environ_setenv(env, PAGE_KERNEL_ENV, "1", TRUE);
    if (argv && launch->container.image)
        argv = container_wrap(daemon, job, launch, &env, argv);
    return argv ? keeper_plan_write(head, daemon->config, launch, strings, argv, env, error) : -1;
}

/* The record gets its full size now, so that the keeper can write its result on a full disk. */
static int create_record(const Config *config, const Job *job, GError **error)
{
    const KeeperRecord blank = {.phase = KEEPER_UNSTARTED, .n_restarts = job->n_restarts};
    auto_fd int fd = job_file_create(config, job->id, JOB_FILE_RECORD, geteuid(), error);

    if (fd >= 0 && !fd_write_all(fd, &blank, sizeof blank)) {
        error_set_errno(error, "cannot write to %s", config->state_dir);
        return -1;
    }
    return fd_steal(&fd);
}

static int create_log(const Daemon *daemon, const Job *job, const Output *output, JobFile file,
                      GError **error)
{
    if (output->is_log[file - JOB_FILE_STDOUT])
        return log_access_open(daemon, job, file, job->n_restarts > 0, error);

    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot open /dev/null");
    return fd;
}

bool keeper_link_spawn(KeeperLink *link, const Daemon *daemon, const Job *job, const Launch *launch,
                       const char *page, GError **error)
{
    const Config *config = daemon->config;
    g_auto(Output) output = job_output(config, job, launch);

    auto_fd int plan = write_job_plan(daemon, job, launch, &output, page, error);
    if (plan < 0)
        return false;
    auto_fd int record = create_record(config, job, error);
    if (record < 0)
        return false;
    auto_fd int commands = job_file_create(config, job->id, JOB_FILE_COMMANDS, geteuid(), error);
    if (commands < 0)
        return false;
    auto_fd int progress = job_file_create(config, job->id, JOB_FILE_PROGRESS, job->uid, error);
    if (progress < 0)
        return false;
    auto_fd int out = create_log(daemon, job, &output, JOB_FILE_STDOUT, error);
    if (out < 0)
        return false;
    auto_fd int err = create_log(daemon, job, &output, JOB_FILE_STDERR, error);
    if (err < 0 || !keeper_link_find(link, config, job->id, error))
        return false;

    auto_fd int console = launch->input == INPUT_NONE
                              ? -1
                              : job_file_create(config, job->id, JOB_FILE_CONSOLE, job->uid, error);
    if (launch->input != INPUT_NONE && console < 0)
        return false;

    const int fds[KEEPER_N_FDS] = {plan, commands, record, out, err, console < 0 ? plan : console};
    link->pid = keeper_plan_run(job->id, fds, error);
    return link->pid > 0;
}

bool keeper_link_find(KeeperLink *link, const Config *config, int64_t id, GError **error)
{
    g_autofree char *path = job_file_path(config, id, JOB_FILE_COMMANDS);

    link->fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (link->fd < 0 && errno != ENXIO && errno != ENOENT)
        return fail_errno(error, "cannot open %s", path);
    return true;
}

void keeper_link_send(const KeeperLink *link, KeeperCommand command)
{
    bool is_alive = poll(&(struct pollfd){.fd = link->fd}, 1, 0) == 0;

    /* Beforehand, since a keeper that has its command may be gone at once, and its pid with it. */
    if (is_alive && link->pid > 0)
        proc_continue(link->pid);
    /* Any other failure means that the keeper has gone, and then the job is ending anyway. */
    if (!fd_write_all(link->fd, &command, sizeof command) && errno == EAGAIN)
        say("the keeper with pid %d reads no commands, and misses any but a cancel", link->pid);
}

void keeper_link_mark_unwanted(const Config *config, const Job *job)
{
    g_autofree char *path = job_file_path(config, job->id, JOB_FILE_RECORD);
    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
    /* Any other job stays ended after a loss of power, which spares the flush. */
    bool may_run_again = job->request.restartable || job->request.retries > 0;

    if (fd < 0 || pwrite(fd, &(bool){true}, 1, offsetof(KeeperRecord, is_unwanted)) != 1 ||
        (may_run_again && fdatasync(fd) < 0))
        say("cannot note the cancel in %s: %s", path, g_strerror(errno));
}

bool keeper_link_read_record(const Config *config, const Job *job, KeeperRecord *record,
                             GError **error)
{
    g_autofree char *path = job_file_path(config, job->id, JOB_FILE_RECORD);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

    *record = (KeeperRecord){.phase = KEEPER_UNSTARTED};
    if (fd < 0 ? errno != ENOENT : read(fd, record, sizeof *record) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (record->n_restarts != job->n_restarts)
        *record = (KeeperRecord){.phase = KEEPER_UNSTARTED};
    record->message[sizeof record->message - 1] = '\0';
    return true;
}

bool keeper_link_check_reach(const Daemon *daemon, const Job *job, GError **error)
{
    KeeperLink link = {.fd = -1};
    KeeperRecord record;
    Proc program, keeper;

    if (!keeper_link_find(&link, daemon->config, job->id, error))
        return false;

    auto_fd int fd = link.fd;
    if (fd >= 0 || g_strcmp0(job->boot_id, daemon->boot_id) != 0 ||
        !keeper_link_read_record(daemon->config, job, &record, NULL) ||
        !proc_read(record.program_pid, &program) ||
        program.start_ticks != record.program_start_ticks || program.parent != record.keeper_pid ||
        !proc_read(record.keeper_pid, &keeper) || keeper.is_exiting)
        return true;
    return fail(error, ERROR_CONFLICT,
                "job %s still runs from another folder, of which %s is a copy; use that folder, "
                "or wait for its running jobs to end",
                job_label(job).text, daemon->config->state_dir);
}
