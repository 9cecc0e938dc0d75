/* The variables that docs/usage.md lists, and nothing else. */
#include "daemon/job_env.h"

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/job_files.h"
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

static char **add_port(char **env, unsigned number)
{
    g_autofree char *port = g_strdup_printf("%u", number);

    env = g_environ_setenv(env, "FAIRSLICE_JOB_PORT", port, TRUE);
    env = g_environ_setenv(env, "MASTER_PORT", port, FALSE);
    return g_environ_setenv(env, "PET_MASTER_PORT", port, FALSE);
}

char **job_env_build(const Daemon *daemon, const Job *job, char **env, const char *page)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, job->id);
    g_autofree char *progress = job_file_path(daemon->config, job->id, JOB_FILE_PROGRESS);
    g_autoptr(GString) devices = g_string_new(NULL);

    for (unsigned i = 0; i < job->n_grants; i++)
        g_string_append_printf(devices, "%s%u", i ? "," : "", job->grants[i].index);

    env = environment_leave_job(g_strdupv(env));
    env = apply_settings(env, daemon->config->job_env, false);
    env = apply_settings(env, daemon->config->job_env_prepend, true);
    env = g_environ_setenv(env, "FAIRSLICE_JOB_ID", id, TRUE);
    env = g_environ_setenv(env, "FAIRSLICE_JOB_NAME", job->name, TRUE);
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
    }
    return env;
}
