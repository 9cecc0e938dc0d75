/*
 * The SPANK plugin. In plugstack.conf:
 *
 *     required /usr/local/lib/fairslice/spank-fairslice.so [SOCKET]
 *
 * It runs "fairslice slurm prolog" for each task, as a TaskProlog would, and so leaves that setting
 * to the site. It needs libc alone, since it lives inside slurmstepd.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <slurm/spank.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORT "export "

SPANK_PLUGIN(fairslice, 1)

/* Returns the path of fairslice-slurm, which lies beside this plugin. The caller frees it. */
static char *find_helper(void)
{
    char *helper = NULL;
    Dl_info self;

    if (!dladdr(plugin_name, &self))
        return NULL;

    char *path = realpath(self.dli_fname, NULL);
    if (path &&
        asprintf(&helper, "%.*s/fairslice-slurm", (int)(strrchr(path, '/') - path), path) < 0)
        helper = NULL;
    free(path);
    return helper;
}

static bool take_exports(spank_t spank, int fd)
{
    FILE *lines = fdopen(fd, "r");
    bool has_worked = lines != NULL;
    char *line = NULL;
    size_t size = 0;

    while (lines && getline(&line, &size, lines) > 0) {
        char *equals = strchr(line, '=');

        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, EXPORT, strlen(EXPORT)) != 0 || !equals)
            continue;
        *equals = '\0';
        has_worked &= spank_setenv(spank, line + strlen(EXPORT), equals + 1, 1) == ESPANK_SUCCESS;
    }
    free(line);
    if (lines)
        fclose(lines);
    return has_worked;
}

static bool run_prolog(spank_t spank, char *helper, char *socket, char **env)
{
    static char prolog[] = "prolog";
    posix_spawn_file_actions_t actions;
    int ends[2], status = 1;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);

    bool has_begun = posix_spawn(&pid, helper, &actions, NULL,
                                 (char *[]){helper, prolog, socket, NULL}, env) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    bool has_exports = take_exports(spank, ends[0]);
    return has_begun && waitpid(pid, &status, 0) == pid && status == 0 && has_exports;
}

/* This runs in the task, as the job's user. */
int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    char *helper = find_helper(), **env = NULL;
    bool has_joined = helper && spank_get_item(spank, S_JOB_ENV, &env) == ESPANK_SUCCESS &&
                      run_prolog(spank, helper, argc > 0 ? argv[0] : NULL, env);

    free(helper);
    if (!has_joined)
        slurm_error("fairslice: the task could not be registered with this node's daemon");
    return has_joined ? 0 : -1;
}
