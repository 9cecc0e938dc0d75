/* The plan is passed in memory: arguments and variables of the keeper's own would be public. */
#include "daemon/run/keeper_plan.h"

#include <sys/mman.h>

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

int keeper_plan_write(KeeperPlan head, const Config *config, const Launch *launch,
                      const char *const *strings, char **argv, char **env, GError **error)
{
    head.version = KEEPER_PLAN_VERSION;
    head.gid = launch->gid;
    head.umask = launch->umask;
    head.n_groups = launch->groups->len;
    head.n_args = g_strv_length(argv);
    head.n_variables = g_strv_length(env);
    head.max_log_bytes = config->max_log_bytes;
    head.min_free_bytes = config->min_free_bytes;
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

pid_t keeper_plan_run(int64_t job_id, const int fds[KEEPER_N_FDS], GError **error)
{
    /* The id is only for people who list processes. */
    g_autofree char *program = install_private_path("fairslice-keeper");
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, job_id);

    return helper_spawn((const char *[]){program, id, NULL}, fds, KEEPER_N_FDS, error);
}
