/* The checks are made here, because only this process sees the files as the job will. */
#include "cli/submission.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"

/* What execvp() searches when PATH is unset. */
#define DEFAULT_PATH "/bin:/usr/bin"

/* Unlike g_canonicalize_filename(), it leaves ".." for the kernel, which knows about links. */
static char *resolve(const char *path, const char *folder)
{
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
}

/* Returns 0 if @path is a folder (or not one, as asked) that allows @mode; else the errno. */
static int probe(const char *path, bool is_folder, int mode)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return errno;
    if (S_ISDIR(status.st_mode) != is_folder)
        return is_folder ? ENOTDIR : EISDIR;
    return access(path, mode) < 0 ? errno : 0;
}

static char *find_folder(const char *given, GError **error)
{
    const char *wanted = given ? given : ".";
    int cause = probe(wanted, true, X_OK);
    char *folder = cause ? NULL : realpath(wanted, NULL);

    if (!folder)
        error_set(error, ERROR_USAGE, "cannot run in %s%s: %s; name a folder with -D",
                  given ? "the folder " : "the current folder", given ? given : "",
                  g_strerror(cause ? cause : errno));
    return folder;
}

static int search_path(const char *name, const char *folder)
{
    const char *path = g_getenv("PATH");
    g_auto(GStrv) entries = g_strsplit(!path ? DEFAULT_PATH : *path ? path : ".", ":", -1);
    int result = ENOENT;

    for (char **entry = entries; *entry && result != 0; entry++) {
        g_autofree char *base = resolve(*entry, folder);
        g_autofree char *candidate = g_build_filename(base, name, NULL);
        int cause = probe(candidate, false, X_OK);

        if (cause == 0 || (cause == EACCES && access(candidate, F_OK) == 0))
            result = cause;
    }
    return result;
}

static bool check_program(const char *name, const char *folder, GError **error)
{
    g_autofree char *local = resolve(name, folder);
    bool is_path = strchr(name, '/') != NULL;
    int cause = is_path ? probe(local, false, X_OK) : search_path(name, folder);

    if (cause == 0)
        return true;
    if (cause == EACCES)
        return fail(error, ERROR_USAGE,
                    "'%s' is not executable; use chmod +x, or name its interpreter first", name);
    if (is_path)
        return fail(error, ERROR_USAGE, "cannot run '%s': %s; check the path", local,
                    g_strerror(cause));
    if (probe(local, false, F_OK) == 0)
        return fail(error, ERROR_USAGE, "'%s' was not found in PATH; did you mean ./%s?", name,
                    name);
    if (strchr(name, ' '))
        return fail(error, ERROR_USAGE,
                    "'%s' was not found in PATH; to run it as a shell command, use --wrap", name);
    return fail(error, ERROR_USAGE,
                "'%s' was not found in PATH; check the name, or activate its environment first",
                name);
}

static bool add_output(json_t *program, const char *key, const char *given, const char *folder,
                       GError **error)
{
    if (!given)
        return true;

    /* Only what the user typed is a pattern. */
    g_autoptr(GString) literal_folder = g_string_new(folder);
    g_string_replace(literal_folder, "%", "%%", 0);
    g_autofree char *pattern = resolve(given, literal_folder->str);
    json_object_set_new(program, key, json_from_bytes(pattern));

    g_autofree char *path = resolve(given, folder);
    g_autofree char *parent = g_path_get_dirname(path);
    const char *percent = strchr(given, '%');
    if (percent && strchr(percent, '/'))
        return true;

    int cause = probe(path, false, W_OK);
    if (cause == ENOENT)
        cause = probe(parent, true, W_OK | X_OK);
    if (cause != 0)
        return fail(error, ERROR_USAGE,
                    "cannot write to %s: %s; name a file in a folder that exists and is yours",
                    path, g_strerror(cause));
    return true;
}

static mode_t current_umask(void)
{
    mode_t mask = umask(0);

    umask(mask);
    return mask;
}

json_t *submission_build(const JobOptions *options, bool split_logs, GError **error)
{
    const char *shell_argv[] = {"/bin/sh", "-c", options->wrap, NULL};
    char *const *argv = options->wrap ? (char *const *)shell_argv : options->argv;
    const char *name = options->name ? options->name : options->wrap ? "wrap" : NULL;
    g_autofree char *folder = find_folder(options->folder, error);

    if (!folder || !check_program(argv[0], folder, error))
        return NULL;

    g_auto(GStrv) env = g_get_environ();
    if (options->folder && g_getenv("PWD"))
        env = g_environ_setenv(env, "PWD", folder, TRUE);

    json_t *program = json_pack("{s:o s:o s:o s:i s:b}", "argv", json_from_strv(argv), "env",
                                json_from_strv(env), "cwd", json_from_bytes(folder), "umask",
                                current_umask(), "split_logs", split_logs);
    g_autoptr(json_t) body =
        json_pack("{s:O s:o}", "request", options->request, "program", program);
    if (name)
        json_object_set_new(body, "name", json_from_bytes(name));
    if (!add_output(program, "stdout", options->stdout_path, folder, error) ||
        !add_output(program, "stderr", options->stderr_path, folder, error))
        return NULL;
    return g_steal_pointer(&body);
}
