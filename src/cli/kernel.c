/* fairslice kernel: a Jupyter kernel that is an interactive job. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "util/command_line.h"
#include "util/error.h"

enum {
    OPTION_NAME = 0x300,
    OPTION_DISPLAY_NAME,
    OPTION_PYTHON,
    OPTION_PREFIX,
};

static const char DOC[] =
    "Install a kernel for Jupyter and VS Code. It starts at once and without a GPU, and waits for "
    "a slice of one at its first CUDA call.\v"
    "The kernel runs the Python that is active now, which needs ipykernel. Job options are as for "
    "'fairslice run'. 'jupyter kernelspec remove NAME' removes it.\n\n"
    "Example:\n"
    "  fairslice kernel install --gpu-mem 8G";
static const char RUN_DOC[] =
    "Run a kernel. Jupyter calls this, once 'fairslice kernel install' has told it to.";
static const char *const UNFIT[] = {"array", "dependency", "hold",        "output",    "error",
                                    "wrap",  "retries",    "restartable", "open-mode", NULL};

static const struct argp_option OPTIONS[] = {
    {NULL, 0, NULL, 0, "The kernel:", -2},
    {"name", OPTION_NAME, "NAME", 0,
     "Its name (default: fairslice, and that of the active environment)", 0},
    {"display-name", OPTION_DISPLAY_NAME, "TEXT", 0, "What menus call it", 0},
    {"python", OPTION_PYTHON, "PATH", 0, "Its Python (default: the first in PATH)", 0},
    {"prefix", OPTION_PREFIX, "DIR", 0,
     "Install under DIR/share/jupyter; /usr/local is for all users", 0},
    {0},
};

typedef struct {
    const char *name;
    const char *display_name;
    const char *python;
    const char *prefix;
    JobOptions job;
    json_t *job_words; /* the job options, as they are to be given again */
} Wishes;

static void take_job_option(Wishes *wishes, const struct argp_option *option, const char *value,
                            struct argp_state *state)
{
    g_autoptr(GError) error = NULL;

    if (g_strv_contains(UNFIT, option->name))
        args_refuse(state, "a kernel cannot have --%s", option->name);
    if (!job_options_set(&wishes->job, option, value, &error))
        args_refuse(state, "%s", error->message);

    /* The kernel starts in the notebook's folder. */
    bool is_file =
        value && g_str_equal(option->name, "container") && g_file_test(value, G_FILE_TEST_EXISTS);
    g_autofree char *full = is_file ? g_canonicalize_filename(value, NULL) : g_strdup(value);
    g_autofree char *word = g_strconcat("--", option->name, value ? "=" : NULL, full, NULL);
    json_array_append_new(wishes->job_words, json_from_bytes(word));
}

static error_t parse_job_option(int key, char *value, struct argp_state *state)
{
    for (const struct argp_option *option = job_options_table(); option->doc; option++) {
        if (option->name && option->key == key) {
            take_job_option(state->input, option, value, state);
            return 0;
        }
    }
    return ARGP_ERR_UNKNOWN;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    Wishes *wishes = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = wishes;
    else if (key == ARGP_KEY_NO_ARGS ||
             (key == ARGP_KEY_ARG && (state->arg_num > 0 || strcmp(value, "install") != 0)))
        args_refuse(state, "write: %s install [OPTION...]", state->name);
    else if (key == OPTION_NAME &&
             !g_regex_match_simple("^[a-z0-9][a-z0-9._-]*\\z", value, G_REGEX_RAW, 0))
        args_refuse(state, "a kernel's name has only small letters, digits and . _ -");
    else if (key == OPTION_NAME)
        wishes->name = value;
    else if (key == OPTION_DISPLAY_NAME)
        wishes->display_name = value;
    else if (key == OPTION_PYTHON)
        wishes->python = value;
    else if (key == OPTION_PREFIX)
        wishes->prefix = value;
    else if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* Links are not followed, since that would leave a virtual environment. */
static char *find_python(const Wishes *wishes, GError **error)
{
    const char *name = wishes->python ? wishes->python : "python3";

    if (wishes->job.texts[TEXT_CONTAINER])
        return g_strdup(name);

    g_autofree char *path = g_find_program_in_path(name);
    const char *argv[] = {path, "-c", "import ipykernel", NULL};
    int status = 0;
    if (!path)
        error_set(error, ERROR_USAGE,
                  "there is no program '%s'; activate your environment, or give --python", name);
    else if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL,
                           NULL, &status, NULL) ||
             status != 0)
        error_set(error, ERROR_USAGE, "%s lacks ipykernel; run: %s -m pip install ipykernel", path,
                  path);
    else
        return g_steal_pointer(&path);
    return NULL;
}

/* Returns the name of the conda or virtual environment that @python belongs to, or NULL. */
static char *name_environment(const char *python)
{
    g_autofree char *bin = g_path_get_dirname(python), *root = g_path_get_dirname(bin);
    g_autofree char *venv = g_build_filename(root, "pyvenv.cfg", NULL);
    g_autofree char *conda = g_build_filename(root, "conda-meta", NULL);
    g_autofree char *name = g_path_get_basename(root);

    if (!g_path_is_absolute(python) ||
        (!g_file_test(venv, G_FILE_TEST_EXISTS) && !g_file_test(conda, G_FILE_TEST_EXISTS)))
        return NULL;
    return g_strcanon(g_ascii_strdown(name + (*name == '.'), -1), G_CSET_a_2_z G_CSET_DIGITS "._-",
                      '-');
}

static char *find_folder(const Wishes *wishes, const char *name)
{
    const char *data = g_getenv("JUPYTER_DATA_DIR");

    if (wishes->prefix)
        return g_build_filename(wishes->prefix, "share", "jupyter", "kernels", name, NULL);
    if (data && *data)
        return g_build_filename(data, "kernels", name, NULL);
    return g_build_filename(g_get_user_data_dir(), "jupyter", "kernels", name, NULL);
}

static json_t *describe(const Wishes *wishes, const char *python, const char *display_name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autoptr(json_t) command = json_pack("[s s s s s s]", "--", python, "-m", "ipykernel_launcher",
                                          "-f", "{connection_file}");
    json_t *argv = json_pack("[s s s]", self, "kernel", "run");

    if (json_array_extend(argv, wishes->job_words) < 0 || json_array_extend(argv, command) < 0)
        g_clear_pointer(&argv, json_decref);
    return json_pack("{s:o s:s s:s s:s s:{s:b}}", "argv", argv, "display_name", display_name,
                     "language", "python", "interrupt_mode", "signal", "metadata", "debugger",
                     true);
}

static bool install(const Wishes *wishes, GError **error)
{
    g_autofree char *python = find_python(wishes, error);

    if (!python)
        return false;

    g_autofree char *environment = name_environment(python);
    g_autofree char *name =
        wishes->name ? g_strdup(wishes->name)
                     : g_strconcat("fairslice", environment ? "-" : NULL, environment, NULL);
    g_autofree char *display_name = wishes->display_name ? g_strdup(wishes->display_name)
                                                         : g_strdup_printf("Python (%s)", name);
    g_autofree char *folder = find_folder(wishes, name),
                    *path = g_build_filename(folder, "kernel.json", NULL);
    g_autoptr(json_t) spec = describe(wishes, python, display_name);
    if (!spec)
        return fail(error, ERROR_USAGE, "Jupyter needs paths and names in UTF-8");

    g_autofree char *text = json_to_text(spec, true);
    if (g_mkdir_with_parents(folder, 0755) < 0)
        return fail_errno(error, "cannot make %s", folder);
    if (!g_file_set_contents(path, text, -1, error))
        return false;
    say("installed the kernel '%s' in %s; choose it in Jupyter or VS Code", display_name, folder);
    return true;
}

static int run_kernel(int argc, char **argv)
{
    g_auto(JobOptions) options = job_options_parse(argc, argv, RUN_DOC, UNFIT);

    if (!options.texts[TEXT_NAME])
        options.texts[TEXT_NAME] = g_strdup("kernel");
    json_object_set_new(options.request, "interactive", json_true());
    return session_run(&options, true);
}

int command_kernel(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "run") == 0) {
        argv[1] = argv[0];
        return run_kernel(argc - 1, argv + 1);
    }

    g_autofree struct argp_option *job_table = job_options_hiding(UNFIT);
    const struct argp job_argp = {.options = job_table, .parser = parse_job_option};
    const struct argp_child children[] = {{&job_argp, 0, NULL, 0}, {0}};
    const struct argp argp = {.options = OPTIONS,
                              .parser = parse_option,
                              .args_doc = "install",
                              .doc = DOC,
                              .children = children};
    g_autoptr(json_t) job_words = json_array();
    g_autoptr(GError) error = NULL;
    Wishes wishes = {.job = job_options_make(), .job_words = job_words};

    command_line_parse(&argp, argc, argv, 0, &wishes);
    install(&wishes, &error);
    job_options_clear(&wishes.job);
    return error ? error_report(error) : EXIT_SUCCESS;
}
