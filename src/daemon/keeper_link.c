/* Writes a keeper's plan, makes its files, and starts it. */
#include "daemon/keeper_link.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/job_env.h"
#include "daemon/job_files.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/install.h"

G_STATIC_ASSERT(KEEPER_FD_PLAN == HELPER_FIRST_FD);

static void append_string(GString *plan, const char *string)
{
    if (string)
        g_string_append(plan, string);
    g_string_append_c(plan, '\0');
}

/* The plan is passed in memory: arguments and variables of the keeper's own would be public. */
static int write_plan(const Daemon *daemon, const Job *job, const Launch *launch,
                      const Output *output, const char *page, GError **error)
{
    g_auto(GStrv) env = job_env_build(daemon, job, launch->env, page);
    KeeperPlan head = {
        .version = KEEPER_PLAN_VERSION,
        .uid = job->uid,
        .gid = launch->gid,
        .umask = launch->umask,
        .n_groups = launch->groups->len,
        .n_args = g_strv_length(launch->argv),
        .n_variables = g_strv_length(env),
        .merges_output = !output->paths[1],
        .time_limit_ns = (int64_t)(job->request.time_limit_s * NS_PER_S),
        .grace_ns = (int64_t)(daemon->config->kill_grace_s * NS_PER_S),
        .limits = launch->limits,
    };
    const char *strings[KEEPER_N_STRINGS] = {
        [KEEPER_STRING_FOLDER] = launch->folder,
        [KEEPER_STRING_STDOUT] = output->is_log[0] ? NULL : output->paths[0],
        [KEEPER_STRING_STDERR] = output->is_log[1] ? NULL : output->paths[1],
        [KEEPER_STRING_PAGE] = page,
        [KEEPER_STRING_INTERPOSER] = page ? daemon->interposer : NULL,
    };
    g_autoptr(GString) plan = g_string_new_len((const char *)&head, sizeof head);

    g_string_append_len(plan, launch->groups->data, (gssize)(head.n_groups * sizeof(gid_t)));
    for (int i = 0; i < KEEPER_N_STRINGS; i++)
        append_string(plan, strings[i]);
    for (char **argument = launch->argv; *argument; argument++)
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

/* The record gets its full size now, so that the keeper can write its result on a full disk. */
static int create_record(const Config *config, int64_t id, GError **error)
{
    const KeeperRecord blank = {.phase = KEEPER_UNSTARTED};
    auto_fd int fd = job_file_create(config, id, JOB_FILE_RECORD, geteuid(), error);

    if (fd >= 0 && !fd_write_all(fd, &blank, sizeof blank)) {
        error_set_errno(error, "cannot write to %s", config->state_dir);
        return -1;
    }
    return fd_steal(&fd);
}

static int create_log(const Config *config, const Job *job, const Output *output, JobFile file,
                      GError **error)
{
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

    auto_fd int plan = write_plan(daemon, job, launch, &output, page, error);
    if (plan < 0)
        return false;
    auto_fd int record = create_record(config, job->id, error);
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

    /* The id is only for people who list processes. */
    g_autofree char *program = install_private_path("fairslice-keeper");
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, job->id);
    const int fds[] = {plan, commands, record, out, err};
    link->pid = helper_spawn((const char *[]){program, id, NULL}, fds, G_N_ELEMENTS(fds), error);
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

void keeper_link_send(const KeeperLink *link, KeeperVerb verb)
{
    KeeperCommand command = {.verb = verb};

    /* It fails only if the keeper has gone, and then the job is ending anyway. */
    fd_write_all(link->fd, &command, sizeof command);
}

bool keeper_link_read_record(const Config *config, int64_t id, KeeperRecord *record, GError **error)
{
    g_autofree char *path = job_file_path(config, id, JOB_FILE_RECORD);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

    *record = (KeeperRecord){.phase = KEEPER_UNSTARTED};
    if (fd < 0 ? errno != ENOENT : read(fd, record, sizeof *record) < 0)
        return fail_errno(error, "cannot read %s", path);
    record->message[sizeof record->message - 1] = '\0';
    return true;
}
