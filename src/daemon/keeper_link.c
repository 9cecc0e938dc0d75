/* Writes a keeper's plan, makes its files, and starts it. */
#include "daemon/keeper_link.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "daemon/job_env.h"
#include "daemon/job_files.h"
#include "daemon/log_access.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/install.h"

#define ERRAND_GRACE_NS NS_PER_S

G_STATIC_ASSERT(KEEPER_FD_PLAN == HELPER_FIRST_FD);

static void append_string(GString *plan, const char *string)
{
    if (string)
        g_string_append(plan, string);
    g_string_append_c(plan, '\0');
}

/*
 * Completes @head. The plan is passed in memory: arguments and variables of the keeper's own would
 * be public.
 */
static int write_plan(KeeperPlan head, const Launch *launch, const char *const *strings,
                      char **argv, char **env, GError **error)
{
    head.version = KEEPER_PLAN_VERSION;
    head.gid = launch->gid;
    head.umask = launch->umask;
    head.n_groups = launch->groups->len;
    head.n_args = g_strv_length(argv);
    head.n_variables = g_strv_length(env);
    head.limits = launch->limits;

    g_autoptr(GString) plan = g_string_new_len((const char *)&head, sizeof head);
    g_string_append_len(plan, launch->groups->data, (gssize)(head.n_groups * sizeof(gid_t)));
    for (int i = 0; i < KEEPER_N_STRINGS; i++)
        append_string(plan, strings[i]);
    for (char **argument = argv; *argument; argument++)
        append_string(plan, *argument);
    for (char **variable = env; *variable; variable++)
        append_string(plan, *variable);

    auto_fd int fd = memfd_create("fairslice-plan", MFD_CLOEXEC);
    if (fd < 0 || !fd_write_all(fd, plan->str, plan->len)) {
        error_set_errno(error, "cannot write the keeper's plan");
        return -1;
    }
    return fd_steal(&fd);
}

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
    KeeperPlan head = {
        .uid = job->uid,
        .merges_output = !output->paths[1],
        .time_limit_ns = (int64_t)(job->request.time_limit_s * NS_PER_S),
        .grace_ns = (int64_t)(daemon->config->kill_grace_s * NS_PER_S),
        .appends = {output->appends[0], output->appends[1]},
        .warning_signal = job->request.warning_signal,
        .warning_lead_ns = (int64_t)(job->request.warning_lead_s * NS_PER_S),
        .mem_limit_bytes = job->request.host_mem_bytes,
    };
    const char *strings[KEEPER_N_STRINGS] = {
        [KEEPER_STRING_FOLDER] = launch->folder,
        [KEEPER_STRING_STDOUT] = output->is_log[0] ? NULL : output->paths[0],
        [KEEPER_STRING_STDERR] = output->is_log[1] ? NULL : output->paths[1],
        [KEEPER_STRING_PAGE] = page,
        [KEEPER_STRING_INTERPOSER] = page ? daemon->interposer : NULL,
    };

    return argv ? write_plan(head, launch, strings, argv, env, error) : -1;
}

static pid_t spawn_keeper(const Job *job, const int *fds, int n_fds, GError **error)
{
    /* The id is only for people who list processes. */
    g_autofree char *program = install_private_path("fairslice-keeper");
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, job->id);

    return helper_spawn((const char *[]){program, id, NULL}, fds, n_fds, error);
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

static int create_log(const Config *config, const Job *job, const Output *output, JobFile file,
                      GError **error)
{
    if (output->is_log[file - JOB_FILE_STDOUT] && job->n_restarts > 0)
        return job_file_append(config, job->id, file, job->uid, error);
    if (output->is_log[file - JOB_FILE_STDOUT])
        return job_file_create(config, job->id, file, job->uid, error);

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
    auto_fd int out = create_log(config, job, &output, JOB_FILE_STDOUT, error);
    if (out < 0)
        return false;
    auto_fd int err = create_log(config, job, &output, JOB_FILE_STDERR, error);
    if (err < 0 || !keeper_link_find(link, config, job->id, error))
        return false;
    if (output.is_log[0])
        log_access_grant(daemon, out);
    if (output.is_log[1])
        log_access_grant(daemon, err);

    const int fds[] = {plan, commands, record, out, err};
    link->pid = spawn_keeper(job, fds, G_N_ELEMENTS(fds), error);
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
    /* It fails only if the keeper has gone, and then the job is ending anyway. */
    fd_write_all(link->fd, &command, sizeof command);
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

bool keeper_errand_start(KeeperErrand *errand, const Daemon *daemon, const Job *job,
                         const Launch *launch, const char *text, GError **error)
{
    const char *argv[] = {"/bin/sh", "-c", text, NULL};
    const char *strings[KEEPER_N_STRINGS] = {[KEEPER_STRING_FOLDER] = launch->folder};
    g_auto(GStrv) env = job_env_build_for_end(daemon, job, launch);
    KeeperPlan head = {
        .uid = job->uid,
        .merges_output = true,
        .time_limit_ns = (int64_t)(daemon->config->end_command_timeout_s * NS_PER_S),
        .grace_ns = ERRAND_GRACE_NS,
    };
    int ends[2];

    auto_fd int plan = write_plan(head, launch, strings, (char **)argv, env, error);
    if (plan < 0)
        return false;
    auto_fd int log = job_file_append(daemon->config, job->id, JOB_FILE_END_LOG, job->uid, error);
    if (log < 0)
        return false;
    log_access_grant(daemon, log);
    auto_fd int silence = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    auto_fd int record = memfd_create("fairslice-record", MFD_CLOEXEC);
    if (silence < 0 || record < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make the keeper's descriptors");

    /* Errors go where output goes, so the second log's place is free for a sign of life. */
    auto_fd int gone = ends[0];
    auto_fd int alive = ends[1];
    const int fds[] = {plan, silence, record, log, alive};
    if (spawn_keeper(job, fds, G_N_ELEMENTS(fds), error) < 0)
        return false;
    *errand = (KeeperErrand){fd_steal(&gone), fd_steal(&record)};
    return true;
}

KeeperRecord keeper_errand_result(const KeeperErrand *errand)
{
    KeeperRecord record;

    if (pread(errand->record_fd, &record, sizeof record, 0) != sizeof record)
        record = (KeeperRecord){.phase = KEEPER_UNSTARTED};
    record.message[sizeof record.message - 1] = '\0';
    return record;
}

void keeper_errand_clear(KeeperErrand *errand)
{
    fd_close(&errand->gone_fd);
    fd_close(&errand->record_fd);
}
