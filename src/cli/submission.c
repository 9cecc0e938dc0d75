/* The checks are made here, because only this process sees the files as the job will. */
#include "cli/submission.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/image.h"
#include "cli/script.h"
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
    if (strchr(name, '=') && !strchr(name, ' '))
        return fail(error, ERROR_USAGE,
                    "'%s' is not a program; to set a variable, put it before 'fairslice', or put "
                    "'env' before it",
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

static void put_bytes(json_t *object, const char *key, const char *bytes)
{
    if (bytes)
        json_object_set_new(object, key, json_from_bytes(bytes));
}

static bool add_outputs(json_t *program, const JobOptions *options, const char *folder,
                        GError **error)
{
    const char *mode = options->texts[TEXT_OPEN_MODE];

    if (mode)
        json_object_set_new(program, "append", json_boolean(g_str_equal(mode, "append")));
    put_bytes(program, "on_end", options->texts[TEXT_ON_END]);
    return add_output(program, "stdout", options->texts[TEXT_STDOUT], folder, error) &&
           add_output(program, "stderr", options->texts[TEXT_STDERR], folder, error);
}

static void warn_of_shared_output(const JobOptions *options)
{
    for (JobText which = TEXT_STDOUT; options->texts[TEXT_ARRAY] && which <= TEXT_STDERR; which++) {
        const char *pattern = options->texts[which];

        if (pattern && !g_str_has_prefix(pattern, "/dev/") &&
            !g_regex_match_simple("%[0-9]*[aj]", pattern, G_REGEX_RAW, 0))
            say("warning: all tasks will append to %s; put %%a in its name to keep them apart",
                pattern);
    }
}

/* A job that submits others has the variable from fairslice. */
static void note_chosen_gpus(const JobOptions *options)
{
    const char *devices = g_getenv("CUDA_VISIBLE_DEVICES");
    bool has_gpus =
        !json_has(options->request, "n_gpus") || json_get_int(options->request, "n_gpus") > 0;

    if (devices && has_gpus && !g_getenv("FAIRSLICE_JOB_ID"))
        say("note: CUDA_VISIBLE_DEVICES is ignored; fairslice chooses the job's GPUs, as -G asks");
}

static void warn_of_slurms_habits(const Script *script, const char *path)
{
    if (script->text && g_regex_match_simple("SLURM_JOB_?ID", script->text, G_REGEX_RAW, 0))
        say("%s: warning: SLURM_JOB_ID is not set in a job; use FAIRSLICE_JOB_ID", path);
    if (script->text &&
        g_regex_match_simple("^[ \\t]*srun\\b", script->text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
        say("%s: warning: srun needs Slurm; run the program itself, or use torchrun", path);
}

/* Such a script would look for its files, or make them, in the daemon's state folder. */
static void warn_of_own_folder(const Script *script, const char *path)
{
    static const char OWN_FOLDER[] =
        "^[^#\\n]*((dirname|realpath|readlink)\\b[^\\n;|&]*\\$\\{?(0|BASH_SOURCE)"
        "|\\$\\{(0|BASH_SOURCE(\\[0\\])?)%|__file__)";

    if (script->text &&
        g_regex_match_simple(OWN_FOLDER, script->text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
        say("%s: warning: it looks for its own folder, but the job runs a copy that lies "
            "elsewhere; to run it in place, name its interpreter first, and give its options on "
            "the command line",
            path);
}

static json_t *build_environment(const JobOptions *options, const Script *script,
                                 const char *folder)
{
    g_auto(GStrv) env = g_get_environ();

    if (options->texts[TEXT_FOLDER] && g_getenv("PWD"))
        env = g_environ_setenv(env, "PWD", folder, TRUE);
    if (script->is_for_sbatch) {
        g_autofree char *here = g_get_current_dir();
        g_autofree char *n_cpus =
            g_strdup_printf("%d", (int)json_get_int(options->request, "n_cpus"));

        env = g_environ_setenv(env, "SLURM_SUBMIT_DIR", here, TRUE);
        if (json_has(options->request, "n_cpus"))
            env = g_environ_setenv(env, "SLURM_CPUS_PER_TASK", n_cpus, TRUE);
    }
    return json_from_strv(env);
}

static bool check_interpreter(const Script *script, const char *path, const char *folder,
                              GError **error)
{
    if (check_program(script->interpreter[0], folder, error))
        return true;
    g_prefix_error(error, "%s, line 1: ", path);
    return false;
}

static bool check_command(const JobOptions *options, const Script *script, char *const *argv,
                          const char *folder, GError **error)
{
    /* The image has programs of its own. */
    if (options->texts[TEXT_CONTAINER])
        return true;
    if (options->texts[TEXT_RUNTIME] || options->texts[TEXT_RUNTIME_ARGS])
        return fail(error, ERROR_USAGE, "name the image too, with --container");
    return image_check_escape(options, argv, script->text, error) &&
           (script->text ? check_interpreter(script, argv[0], folder, error)
                         : check_program(argv[0], folder, error));
}

json_t *submission_build(JobOptions *options, bool split_logs, GError **error)
{
    const char *wrap = options->texts[TEXT_WRAP];
    const char *shell_argv[] = {"/bin/sh", "-c", wrap, NULL};
    char *const *argv = wrap ? (char *const *)shell_argv : options->argv;
    g_auto(Script) script = {0};

    if (!wrap && !script_read(&script, argv[0], !options->argv_is_set_apart, error))
        return NULL;
    if (script.text)
        job_options_fill_in(options, &script.options);

    g_autofree char *folder = find_folder(options->texts[TEXT_FOLDER], error);
    g_autoptr(json_t) container = NULL;
    if (!folder || !check_command(options, &script, argv, folder, error) ||
        (options->texts[TEXT_CONTAINER] && !(container = image_describe(options, folder, error))))
        return NULL;

    json_t *program =
        json_pack("{s:o s:o s:o s:i s:b}", "argv", json_from_strv(argv), "env",
                  build_environment(options, &script, folder), "cwd", json_from_bytes(folder),
                  "umask", current_umask(), "split_logs", split_logs);
    g_autoptr(json_t) body = json_pack("{s:O s:o s:b}", "request", options->request, "program",
                                       program, "hold", options->holds);
    put_bytes(body, "name",
              options->texts[TEXT_NAME] || !wrap ? options->texts[TEXT_NAME] : "wrap");
    put_bytes(body, "array", options->texts[TEXT_ARRAY]);
    put_bytes(body, "dependency", options->texts[TEXT_DEPENDENCY]);
    put_bytes(program, "script", script.text);
    if (container)
        json_object_set(program, "container", container);
    if (script.text)
        json_object_set_new(program, "interpreter", json_from_strv(script.interpreter));
    warn_of_shared_output(options);
    warn_of_slurms_habits(&script, argv[0]);
    warn_of_own_folder(&script, argv[0]);
    note_chosen_gpus(options);
    return add_outputs(program, options, folder, error) ? g_steal_pointer(&body) : NULL;
}

/* Returns what update and rerun have in common. */
static json_t *build_changes(const JobOptions *options, GError **error)
{
    const char *given = options->texts[TEXT_FOLDER];
    g_autoptr(json_t) program = json_object();

    if (options->texts[TEXT_WRAP] || options->texts[TEXT_CONTAINER] ||
        options->texts[TEXT_RUNTIME] || options->texts[TEXT_RUNTIME_ARGS]) {
        error_set(error, ERROR_USAGE, "a job's %s cannot change; submit another",
                  options->texts[TEXT_WRAP] ? "command" : "container");
        return NULL;
    }

    g_autofree char *folder = find_folder(given, error);
    if (!folder || !add_outputs(program, options, folder, error))
        return NULL;

    json_t *body = json_object();
    put_bytes(program, "cwd", given ? folder : NULL);
    put_bytes(body, "name", options->texts[TEXT_NAME]);
    put_bytes(body, "dependency", options->texts[TEXT_DEPENDENCY]);
    if (json_object_size(program) > 0)
        json_object_set(body, "program", program);
    if (json_object_size(options->request) > 0)
        json_object_set(body, "request", options->request);
    return body;
}

static bool complete_update(json_t *body, const JobOptions *options, GError **error)
{
    const char *array = options->texts[TEXT_ARRAY];

    if (options->holds)
        return fail(error, ERROR_USAGE, "to hold a job, use 'fairslice hold'");
    if (array && *array != '%')
        return fail(error, ERROR_USAGE, "only an array's limit can change; write -a %%8");
    if (array)
        json_object_set_new(body, "array_limit",
                            json_integer(g_ascii_strtoll(array + 1, NULL, 10)));
    return json_object_size(body) > 0 ||
           fail(error, ERROR_USAGE, "say what to change, as in: fairslice update 12 -t 2h");
}

json_t *submission_build_update(const JobOptions *options, GError **error)
{
    g_autoptr(json_t) body = build_changes(options, error);

    return body && complete_update(body, options, error) ? g_steal_pointer(&body) : NULL;
}

json_t *submission_build_rerun(const JobOptions *options, GError **error)
{
    json_t *body = build_changes(options, error);

    if (body) {
        put_bytes(body, "array", options->texts[TEXT_ARRAY]);
        json_object_set_new(body, "hold", json_boolean(options->holds));
    }
    return body;
}
