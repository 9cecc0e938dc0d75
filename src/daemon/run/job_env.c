/* The variables that docs/usage.md lists, and nothing else. */
#include "daemon/run/job_env.h"

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/queue/job_files.h"
#include "daemon/run/container.h"
#include "daemon/run/runner.h"
#include "job/job_array.h"
#include "util/environment.h"
#include "util/fd.h"
#include "util/install.h"

/* Below the ports that the kernel hands to outgoing connections, and torchrun's own 29400. */
#define FIRST_PORT 20000
#define END_PORT 29000
#define PORT_ATTEMPTS 100
#define PRELOAD_SEPARATORS " :"

char *job_env_find_interposer(const Config *config)
{
    g_autofree char *installed = install_private_path(INTERPOSER_NAME);
    g_autofree char *link = g_build_filename(config->page_dir, INTERPOSER_NAME, NULL);
    g_autofree char *draft = g_strconcat(link, ".new", NULL);

    if (!strpbrk(installed, PRELOAD_SEPARATORS))
        return g_steal_pointer(&installed);

    /* Running jobs may use the link at any moment, so it is replaced in one step. */
    unlink(draft);
    if (strpbrk(link, PRELOAD_SEPARATORS) || symlink(installed, draft) < 0 ||
        rename(draft, link) < 0)
        return NULL;
    return g_steal_pointer(&link);
}

static bool is_free(unsigned port, const GPtrArray *running)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };

    for (unsigned i = 0; i < running->len; i++) {
        if (((const Job *)running->pdata[i])->port == port)
            return false;
    }

    auto_fd int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) == 0 ||
           errno != EADDRINUSE;
}

unsigned job_env_pick_port(const GPtrArray *running)
{
    /* At random, since other users' daemons may be choosing too. */
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
        unsigned port = (unsigned)g_random_int_range(FIRST_PORT, END_PORT);

        if (is_free(port, running))
            return port;
    }
    return 0;
}

static char **apply_settings(char **env, const GPtrArray *settings, bool prepend)
{
    for (unsigned i = 0; i < settings->len; i++) {
        g_auto(GStrv) pair = g_strsplit(settings->pdata[i], "=", 2);

        env = prepend ? environment_prepend(env, pair[0], pair[1])
                      : g_environ_setenv(env, pair[0], pair[1], TRUE);
    }
    return env;
}

/* Returns a copy of @env with the administrator's settings, and nothing of an outer job's. */
static char **apply_config(const Config *config, char **env)
{
    env = apply_settings(environment_leave_job(g_strdupv(env)), config->job_env, false);
    return apply_settings(env, config->job_env_prepend, true);
}

static char **add_port(char **env, unsigned number)
{
    g_autofree char *port = g_strdup_printf("%u", number);

    env = g_environ_setenv(env, "FAIRSLICE_JOB_PORT", port, TRUE);
    env = g_environ_setenv(env, "MASTER_PORT", port, FALSE);
    return g_environ_setenv(env, "PET_MASTER_PORT", port, FALSE);
}

/* Sets the variable if it @applies. Else it removes one that a submitting job has passed down. */
static char **set_number(char **env, const char *name, bool applies, int64_t number)
{
    char text[24];

    if (!applies)
        return g_environ_unsetenv(env, name);
    g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, number);
    return g_environ_setenv(env, name, text, TRUE);
}

static char **add_array(char **env, const Job *job)
{
    const GArray *indices = job->head ? job->head->array->indices : NULL;

    if (!indices && !g_environ_getenv(env, "FAIRSLICE_ARRAY_JOB_ID"))
        return env;

    const struct {
        const char *name;
        int64_t value;
    } variables[] = {
        {"JOB_ID", job->array_id},
        {"TASK_ID", job->array_index},
        {"TASK_COUNT", indices ? indices->len : 0},
        {"TASK_MIN", indices ? g_array_index(indices, unsigned, 0) : 0},
        {"TASK_MAX", indices ? g_array_index(indices, unsigned, indices->len - 1) : 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        g_autofree char *own = g_strconcat("FAIRSLICE_ARRAY_", variables[i].name, NULL);
        /* Or the tasks of a script that was written for sbatch would all do the same. */
        g_autofree char *slurms = g_strconcat("SLURM_ARRAY_", variables[i].name, NULL);

        env = set_number(env, own, indices, variables[i].value);
        env = set_number(env, slurms, indices, variables[i].value);
    }
    return env;
}

/* Returns a copy of @env with what a job and its end commands both get. */
static char **build_common(const Daemon *daemon, const Job *job, char **env)
{
    env = apply_config(daemon->config, env);
    env = set_number(env, "FAIRSLICE_JOB_ID", true, job->id);
    env = set_number(env, "FAIRSLICE_RESTART_COUNT", true, job->n_restarts);
    env = g_environ_setenv(env, "FAIRSLICE_JOB_NAME", job->name, TRUE);
    return add_array(env, job);
}

char **job_env_build_for_end(const Daemon *daemon, const Job *job, const Launch *launch)
{
    g_auto(Output) output = job_output(daemon->config, job, launch);
    char **env = build_common(daemon, job, launch->env);

    env = g_environ_setenv(env, "CUDA_VISIBLE_DEVICES", "", TRUE);
    env = g_environ_setenv(env, "FAIRSLICE_JOB_STATE", job_state_name(job->state), TRUE);
    env = g_environ_setenv(env, "FAIRSLICE_JOB_REASON", job->reason ? job->reason : "", TRUE);
    env = g_environ_setenv(env, "FAIRSLICE_JOB_OUTPUT", job->array ? "" : output.paths[0], TRUE);
    env = set_number(env, "FAIRSLICE_JOB_RUN_TIME", true, (int64_t)job_run_time_s(job));
    env = set_number(env, "FAIRSLICE_JOB_GPU_MEM_PEAK", job->peak_bytes > 0,
                     (int64_t)job->peak_bytes);
    return set_number(env, "FAIRSLICE_JOB_EXIT_CODE", job->exit_code != JOB_NO_EXIT_CODE,
                      job->exit_code);
}

char **job_env_build_for_guest(const Daemon *daemon, const Job *job, char **env)
{
    g_autofree char *page = job_file_path(daemon->config, job->id, JOB_FILE_PAGE);

    env = apply_config(daemon->config, env);
    env = set_number(env, "FAIRSLICE_JOB_ID", true, job->id);
    env = g_environ_setenv(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID", TRUE);
    env = g_environ_setenv(env, PAGE_ENV, page, TRUE);
    return daemon->interposer ? environment_prepend(env, "LD_PRELOAD", daemon->interposer) : env;
}

char **job_env_build(const Daemon *daemon, const Job *job, char **env, const char *page)
{
    g_autofree char *progress = job_file_path(daemon->config, job->id, JOB_FILE_PROGRESS);
    g_autoptr(GString) devices = g_string_new(NULL);

    /* The page has the indices by which the job began, whatever GPUs it has now. */
    for (unsigned i = 0; page && i < job_page_terms(runner_page(job))->n_gpus; i++)
        g_string_append_printf(devices, "%s%u", i ? "," : "",
                               job_page_shared(runner_page(job))->devices[i].index);

    env = build_common(daemon, job, env);
    env = set_number(env, "FAIRSLICE_CPUS", job->request.n_cpus > 0, job->request.n_cpus);
    env = g_environ_setenv(env, "FAIRSLICE_JOB_UUID", job->uuid, TRUE);
    env = g_environ_setenv(env, "FAIRSLICE_PROGRESS", progress, TRUE);
    env = g_environ_setenv(env, "CUDA_VISIBLE_DEVICES", devices->str, TRUE);
    env = g_environ_setenv(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID", TRUE);
    env = g_environ_setenv(env, "PYTHONUNBUFFERED", "1", FALSE);
    if (job->port)
        env = add_port(env, job->port);
    if (page) {
        env = g_environ_setenv(env, PAGE_ENV, page, TRUE);
        env = environment_prepend(env, "LD_PRELOAD", daemon->interposer);
        env = container_prepare_apptainer(env, daemon->interposer);
    }
    return env;
}
