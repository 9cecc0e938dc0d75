/* Files are mounted at the paths that they have outside, so every variable holds inside too. */
#include "daemon/run/container.h"

#include <string.h>

#include "daemon/queue/job_files.h"
#include "page/layout.h"
#include "util/environment.h"

/* Both Docker's --mount and Apptainer's take a line of CSV, which can hold any path. */
static char *describe_mount(const char *path, bool is_read_only)
{
    g_autoptr(GString) quoted = g_string_new(path);

    g_string_replace(quoted, "\"", "\"\"", 0);
    return g_strdup_printf("type=bind,\"src=%s\",\"dst=%s\"%s", quoted->str, quoted->str,
                           is_read_only ? ",ro" : "");
}

static unsigned count_fields(const char *line)
{
    unsigned n_fields = 1;

    for (bool is_quoted = false; line && *line && (is_quoted || *line != '\n'); line++) {
        is_quoted ^= *line == '"';
        n_fields += *line == ',' && !is_quoted;
    }
    return n_fields;
}

char **container_prepare_apptainer(char **env, const char *interposer)
{
    const char *files[] = {interposer, g_environ_getenv(env, PAGE_ENV),
                           g_environ_getenv(env, "FAIRSLICE_PROGRESS")};
    unsigned n_fields = MAX(count_fields(g_environ_getenv(env, "APPTAINER_MOUNT")),
                            count_fields(g_environ_getenv(env, "SINGULARITY_MOUNT")));
    g_autoptr(GString) mounts = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *mount = describe_mount(files[i], false);

        g_string_append_printf(mounts, "%s%s", i ? "\n" : "", mount);
        /* Every line must have as many fields as the user's own. */
        for (unsigned field = count_fields(mount); field < n_fields; field++)
            g_string_append(mounts, ",type=bind");
    }

    g_autofree char *page = g_strdup(g_environ_getenv(env, PAGE_ENV));
    return environment_enter_apptainer(env, mounts->str, interposer, page);
}

char *container_name(const Job *job, const Launch *launch)
{
    if (!launch->container.image || g_str_equal(launch->container.kind, "apptainer"))
        return NULL;
    return g_strdup_printf("fairslice-%" G_GINT64_FORMAT "-%.8s", job->id, job->uuid);
}

static void add(GStrvBuilder *argv, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void add(GStrvBuilder *argv, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *word = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add(argv, word);
}

static void add_all(GStrvBuilder *argv, char **words)
{
    for (; words && *words; words++)
        g_strv_builder_add(argv, *words);
}

/* Podman 4 reads --mount without its quotes, and --volume only lacks a way to write a colon. */
static void add_mount(GStrvBuilder *argv, const Launch *launch, const char *path, bool is_read_only)
{
    g_autofree char *mount = path ? describe_mount(path, is_read_only) : NULL;

    if (path && g_str_equal(launch->container.kind, "podman"))
        add(argv, "--volume=%s:%s%s", path, path, is_read_only ? ":ro" : "");
    else if (path)
        add(argv, "--mount=%s", mount);
}

/* The image has its own PATH and so on. Values stay off the command line, which all users see. */
static void pass_variables(GStrvBuilder *argv, const Config *config, char **env)
{
    static const char *const PREFIXES[] = {
        "FAIRSLICE_",   "SLURM_ARRAY_",     "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=",
        "MASTER_PORT=", "PET_MASTER_PORT=", "PYTHONUNBUFFERED=",     "TERM="};

    for (char **variable = env; *variable; variable++) {
        int length = (int)strcspn(*variable, "=");
        bool is_passed = false;

        for (size_t i = 0; i < G_N_ELEMENTS(PREFIXES); i++)
            is_passed |= g_str_has_prefix(*variable, PREFIXES[i]);
        for (unsigned i = 0; i < config->job_env->len; i++)
            is_passed |= strncmp(*variable, config->job_env->pdata[i], (size_t)length + 1) == 0;
        if (is_passed)
            add(argv, "--env=%.*s", length, *variable);
    }
}

static void add_gpus(GStrvBuilder *argv, const Job *job, bool is_docker)
{
    g_autoptr(GString) uuids = g_string_new(NULL);

    for (unsigned i = 0; i < job->n_grants; i++) {
        g_string_append_printf(uuids, "%s%s", i ? "," : "", job->grants[i].uuid);
        if (!is_docker)
            add(argv, "--device=nvidia.com/gpu=%s", job->grants[i].uuid);
    }
    if (is_docker && job->n_grants > 0)
        add(argv, "--gpus=\"device=%s\"", uuids->str);
    /* NVIDIA's images ask for all GPUs, and get them where its runtime is the default. */
    if (!is_docker || job->n_grants == 0)
        add(argv, "--env=NVIDIA_VISIBLE_DEVICES=void");
}

static void add_engine_options(GStrvBuilder *argv, const Daemon *daemon, const Job *job,
                               const Launch *launch, char **env)
{
    static const char *const FIXED[] = {
        "run", "--rm", "--init", "--pull=never", "--ipc=host", "--security-opt=label=disable"};
    bool is_docker = g_str_equal(launch->container.kind, "docker");
    g_autofree char *name = container_name(job, launch);

    for (size_t i = 0; i < G_N_ELEMENTS(FIXED); i++)
        add(argv, "%s", FIXED[i]);
    add(argv, "--name=%s", name);
    /* Or the page could not be written, and files that the job makes would not be its user's. */
    add(argv, "--user=%u:%u", job->uid, launch->gid);
    if (!is_docker && job->uid != 0)
        add(argv, "--userns=keep-id");
    if (launch->input == INPUT_PIPE || launch->input == INPUT_TERMINAL)
        add(argv, "--interactive");
    if (launch->input == INPUT_TERMINAL)
        add(argv, "--tty");
    add(argv, "--workdir=%s", launch->folder);
    add_mount(argv, launch, g_str_equal(launch->folder, "/") ? NULL : launch->folder, false);
    add_mount(argv, launch, g_environ_getenv(env, "FAIRSLICE_PROGRESS"), false);
    add_mount(argv, launch, g_environ_getenv(env, PAGE_ENV), false);
    add_gpus(argv, job, is_docker);
    pass_variables(argv, daemon->config, env);
    if (job->n_grants > 0) {
        add_mount(argv, launch, daemon->interposer, true);
        add(argv, "--env=LD_PRELOAD=%s", daemon->interposer);
    }
}

char **container_wrap(const Daemon *daemon, const Job *job, const Launch *launch, char ***env,
                      char **argv)
{
    g_autofree char *script =
        launch->script ? job_file_path(daemon->config, job->id, JOB_FILE_SCRIPT) : NULL;
    g_autoptr(GStrvBuilder) wrapped = g_strv_builder_new();
    g_auto(GStrv) command = argv;

    add(wrapped, "%s", launch->container.runtime);
    if (g_str_equal(launch->container.kind, "apptainer")) {
        add(wrapped, "exec");
        if (job->request.demand.n_gpus > 0)
            add(wrapped, "--nv");
    } else {
        /* Its own GPUs are all that there are in there, so it cannot be migrated. */
        *env = g_environ_setenv(*env, "FAIRSLICE_WIDEN", "0", TRUE);
        add_engine_options(wrapped, daemon, job, launch, *env);
    }
    add_mount(wrapped, launch, script, true);
    add_all(wrapped, launch->container.args);
    add(wrapped, "%s", launch->container.image);
    add_all(wrapped, command);
    return g_strv_builder_end(wrapped);
}
