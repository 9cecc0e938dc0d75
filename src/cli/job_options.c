/* Turns options into a request. The daemon checks the ranges, for every client alike. */
#include "cli/job_options.h"

#include <signal.h>
#include <string.h>

#include "job/dependency.h"
#include "job/job_array.h"
#include "util/config.h"
#include "util/error.h"
#include "util/units.h"
#include "util/weight.h"

enum {
    OPTION_GPU_MEM = 0x200,
    OPTION_MIN_GPU_MEM,
    OPTION_WEIGHT,
    OPTION_NICE,
    OPTION_GPU_LIMIT,
    OPTION_OPEN_MODE,
    OPTION_WRAP,
    OPTION_MEM,
    OPTION_PRIORITY,
    OPTION_SIGNAL,
    OPTION_RETRIES,
    OPTION_RESTARTABLE,
    OPTION_ON_END,
    OPTION_NO_MOVE,
    OPTION_MOVE,
    OPTION_CONTAINER,
    OPTION_RUNTIME,
    OPTION_RUNTIME_ARGS,
};

#define DEFAULT_WARNING_LEAD_S 60
#define SHORTEST_ABBREVIATION 3

static const struct argp_option OPTIONS[] = {
    {NULL, 0, NULL, 0, "GPUs:", 1},
    {"gpus", 'G', "[TYPE:]N", 0,
     "N GPUs of one type (default 1; 0 for none). a100,h100:2 accepts either type", 0},
    {"gpu-mem", OPTION_GPU_MEM, "SIZE", 0,
     "Share the GPUs, with this much memory on each: 8G, 512M, 25%, or auto to have it learnt. "
     "With whole, the job has its GPUs to itself. Unless the config differs, the default is whole, "
     "or 25% for a shell or kernel",
     0},
    {"min-gpu-mem", OPTION_MIN_GPU_MEM, "SIZE", 0, "Use only cards at least this large", 0},
    {"no-move", OPTION_NO_MOVE, NULL, 0, "Never suspend or move it, except by hand", 0},
    {"move", OPTION_MOVE, NULL, 0, "Undo --no-move", 0},
    {NULL, 0, NULL, 0, "GPU time:", 2},
    {"weight", OPTION_WEIGHT, "W", 0, "Relative share when jobs compete (default 1)", 0},
    {"nice", OPTION_NICE, "N", 0, "A weight as a nice value, from -20 to 19", 0},
    {"gpu-limit", OPTION_GPU_LIMIT, "PERCENT", 0, "A ceiling, even on an idle GPU", 0},
    {NULL, 0, NULL, 0, "The host:", 3},
    {"cpus-per-task", 'c', "N", 0, "Reserve N CPUs", 0},
    {"mem", OPTION_MEM, "SIZE", 0,
     "Reserve this much host memory, and stop the job if it uses more", 0},
    {"container", OPTION_CONTAINER, "IMAGE", 0,
     "Run in a container: a file for Apptainer, or a name for Podman or Docker", 0},
    {"container-runtime", OPTION_RUNTIME, "NAME", 0,
     "apptainer, singularity, podman or docker (default: the one that has IMAGE)", 0},
    {"container-args", OPTION_RUNTIME_ARGS, "TEXT", 0,
     "The runtime's own options, as in --container-args='-v /data:/data'", 0},
    {NULL, 0, NULL, 0, "When it runs:", 4},
    {"array", 'a', "INDICES", 0,
     "Run once for each index: 0-99, 1,3,7, 0-99:2. With %4, four at a time", 0},
    {"dependency", 'd', "KIND:ID", 0,
     "Wait for other jobs: afterok:12:13, afterany, afternotok, after, aftercorr, singleton", 0},
    {"priority", OPTION_PRIORITY, "N", 0,
     "Among your own jobs, the highest starts first: -1000 to 1000 (default 0)", 0},
    {"hold", 'H', NULL, 0, "Do not start until 'fairslice release'", 0},
    {NULL, 0, NULL, 0, "When it ends:", 5},
    {"signal", OPTION_SIGNAL, "SIG[@S]", 0,
     "Send SIG, such as USR1, S seconds (default 60) before the time limit, and before a restart",
     0},
    {"retries", OPTION_RETRIES, "N", 0,
     "If it fails, or is --restartable and runs out of time, try up to N more times", 0},
    {"restartable", OPTION_RESTARTABLE, NULL, 0,
     "It saves its work on --signal or SIGTERM, so it may be stopped and started again", 0},
    {"on-end", OPTION_ON_END, "TEXT", 0, "Run TEXT with sh when it has ended", 0},
    {NULL, 0, NULL, 0, "As in sbatch:", 6},
    {"job-name", 'J', "NAME", 0, "The job's name (default: the program's)", 0},
    {"time", 't', "TIME", 0, "Stop the job after this long: 90 (minutes), 1:30:00, 2-12, 45s", 0},
    {"chdir", 'D', "DIR", 0, "Run in this folder", 0},
    {"output", 'o', "FILE", 0,
     "Write stdout and stderr to FILE; %j is the job's id, %A its array's, %a its index", 0},
    {"error", 'e', "FILE", 0, "Write stderr to FILE", 0},
    {"open-mode", OPTION_OPEN_MODE, "MODE", 0,
     "Whether to append to those files or to truncate them (the default, except for a rerun)", 0},
    {"wrap", OPTION_WRAP, "TEXT", 0, "Run TEXT with sh, in place of COMMAND", 0},
    {0},
};

static bool set(JobOptions *options, const char *key, json_t *value)
{
    json_object_set_new(options->request, key, value);
    return true;
}

static bool set_gpus(JobOptions *options, const char *text, GError **error)
{
    const char *colon = strrchr(text, ':');
    g_autofree char *types = g_strndup(text, colon ? (size_t)(colon - text) : 0);
    int64_t count = 0;

    if (!g_ascii_string_to_signed(colon ? colon + 1 : text, 10, 0, G_MAXINT, &count, NULL) ||
        (colon && (!*types || strchr(types, ':') || !g_utf8_validate(types, -1, NULL))))
        return fail(error, ERROR_USAGE, "'%s' is not a number of GPUs; write 2, or a100:2", text);
    set(options, "gpu_types", json_string(types));
    return set(options, "n_gpus", json_integer(count));
}

static bool set_size(JobOptions *options, const char *key, const char *text, GError **error)
{
    uint64_t bytes = 0;

    return size_parse(text, &bytes, error) && set(options, key, json_from_size(bytes));
}

static bool set_fraction(JobOptions *options, const char *key, const char *text, GError **error)
{
    double fraction = 0;

    return percent_parse(text, &fraction, error) && set(options, key, json_real(fraction));
}

static bool set_gpu_limit(JobOptions *options, const char *text, GError **error)
{
    double percent = 0;

    if (number_parse(text, &percent) && percent > 0 && percent < 1)
        return fail(error, ERROR_USAGE,
                    "'%s' could be a fraction or a percentage; write %g%% or %g%%", text,
                    100 * percent, percent);
    return set_fraction(options, "gpu_limit", text, error);
}

static bool set_gpu_mem(JobOptions *options, const char *text, GError **error)
{
    GpuMemSetting setting;

    if (!gpu_mem_parse(text, &setting, error))
        return false;
    set(options, "gpu_mem_auto", json_boolean(setting.is_auto));
    set(options, "gpu_mem_fraction", json_real(setting.fraction));
    return set(options, "gpu_mem_bytes", json_integer((json_int_t)setting.bytes));
}

static bool set_weight(JobOptions *options, int key, const char *text, GError **error)
{
    double weight = 0;
    int64_t nice = 0;

    if (options->weight_option && options->weight_option != key)
        return fail(error, ERROR_USAGE, "give --weight or --nice, not both");
    options->weight_option = key;
    if (key == OPTION_NICE) {
        if (!g_ascii_string_to_signed(text, 10, NICE_MIN, NICE_MAX, &nice, NULL))
            return fail(error, ERROR_USAGE, "'%s' is not a whole number from %d to %d", text,
                        NICE_MIN, NICE_MAX);
        weight = weight_from_nice((int)nice);
    } else if (!number_parse(text, &weight) || weight < WEIGHT_MIN || weight > WEIGHT_MAX) {
        return fail(error, ERROR_USAGE, "'%s' is not a number from %g to %g", text, WEIGHT_MIN,
                    WEIGHT_MAX);
    }
    return set(options, "weight", json_real(weight));
}

static bool set_time(JobOptions *options, const char *text, GError **error)
{
    double seconds = 0;

    return (g_ascii_strcasecmp(text, "unlimited") == 0 ||
            g_ascii_strcasecmp(text, "forever") == 0 || g_ascii_strcasecmp(text, "infinite") == 0 ||
            duration_parse(text, &seconds, error)) &&
           set(options, "time_limit_s", json_real(seconds));
}

static bool set_integer(JobOptions *options, const char *key, const char *text, int min,
                        GError **error)
{
    int64_t number = 0;

    if (!g_ascii_string_to_signed(text, 10, min, G_MAXINT, &number, NULL))
        return fail(error, ERROR_USAGE, "'%s' is not a whole number%s", text,
                    min ? "" : " from 0 up");
    return set(options, key, json_integer(number));
}

static int64_t signal_number(const char *name)
{
    static const struct {
        const char *name;
        int number;
    } SIGNALS[] = {{"HUP", SIGHUP},   {"INT", SIGINT},   {"QUIT", SIGQUIT}, {"ABRT", SIGABRT},
                   {"KILL", SIGKILL}, {"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"ALRM", SIGALRM},
                   {"TERM", SIGTERM}, {"CONT", SIGCONT}, {"URG", SIGURG},   {"XCPU", SIGXCPU}};
    const char *bare = g_ascii_strncasecmp(name, "SIG", 3) == 0 ? name + 3 : name;
    int64_t number = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        if (g_ascii_strcasecmp(bare, SIGNALS[i].name) == 0)
            return SIGNALS[i].number;
    }
    return g_ascii_string_to_signed(name, 10, 1, NSIG - 1, &number, NULL) ? number : 0;
}

/* sbatch's "B:" asks that the script itself be signalled, which it is if it has a trap. */
static bool set_signal(JobOptions *options, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(g_str_has_prefix(text, "B:") ? text + 2 : text, "@", 2);
    int64_t number = parts[0] ? signal_number(parts[0]) : 0;
    double lead_s = DEFAULT_WARNING_LEAD_S;

    if (number == 0 || (parts[1] && !number_parse(parts[1], &lead_s)))
        return fail(error, ERROR_USAGE, "'%s' is not a signal and seconds; write it like USR1@60",
                    text);
    set(options, "warning_lead_s", json_real(lead_s));
    return set(options, "warning_signal", json_integer(number));
}

static bool set_text(JobOptions *options, JobText which, const char *text, GError **error)
{
    g_free(options->texts[which]);
    options->texts[which] = g_strdup(text);
    return *text || which == TEXT_DEPENDENCY || which == TEXT_ON_END ||
           fail(error, ERROR_USAGE, "the value is empty");
}

static bool set_runtime(JobOptions *options, const char *text, GError **error)
{
    static const char *const NAMES[] = {"apptainer", "singularity", "podman", "docker", NULL};

    if (!g_strv_contains(NAMES, text))
        return fail(error, ERROR_USAGE, "'%s' is not apptainer, singularity, podman or docker",
                    text);
    return set_text(options, TEXT_RUNTIME, text, error);
}

static bool set_open_mode(JobOptions *options, const char *text, GError **error)
{
    if (!g_str_equal(text, "append") && !g_str_equal(text, "truncate"))
        return fail(error, ERROR_USAGE, "'%s' is not append or truncate", text);
    return set_text(options, TEXT_OPEN_MODE, text, error);
}

/* The daemon reads these too. Here, a mistake can be shown with its line in a script. */
static bool set_notation(JobOptions *options, JobText which, const char *text, GError **error)
{
    if (which == TEXT_ARRAY) {
        /* For an update, a limit stands alone. */
        g_autofree char *whole = g_strconcat(*text == '%' ? "0" : "", text, NULL);
        g_autoptr(JobArray) array = job_array_parse(whole, error);

        return array && set_text(options, which, text, error);
    }

    g_autoptr(Dependency) dependency = *text ? dependency_parse(text, error) : NULL;
    return (dependency || !*text) && set_text(options, which, text, error);
}

static bool set_option(JobOptions *options, int key, const char *value, GError **error)
{
    switch (key) {
    case 'G':
        return set_gpus(options, value, error);
    case OPTION_GPU_MEM:
        return set_gpu_mem(options, value, error);
    case OPTION_MIN_GPU_MEM:
        return set_size(options, "min_gpu_mem_bytes", value, error);
    case OPTION_WEIGHT:
    case OPTION_NICE:
        return set_weight(options, key, value, error);
    case OPTION_GPU_LIMIT:
        return set_gpu_limit(options, value, error);
    case 'J':
        return set_text(options, TEXT_NAME, value, error);
    case 't':
        return set_time(options, value, error);
    case 'D':
        return set_text(options, TEXT_FOLDER, value, error);
    case 'o':
        return set_text(options, TEXT_STDOUT, value, error);
    case 'e':
        return set_text(options, TEXT_STDERR, value, error);
    case OPTION_OPEN_MODE:
        return set_open_mode(options, value, error);
    case OPTION_WRAP:
        return set_text(options, TEXT_WRAP, value, error);
    case OPTION_CONTAINER:
        return set_text(options, TEXT_CONTAINER, value, error);
    case OPTION_RUNTIME:
        return set_runtime(options, value, error);
    case OPTION_RUNTIME_ARGS:
        return set_text(options, TEXT_RUNTIME_ARGS, value, error);
    case OPTION_ON_END:
        return set_text(options, TEXT_ON_END, value, error);
    case 'a':
        return set_notation(options, TEXT_ARRAY, value, error);
    case 'd':
        return set_notation(options, TEXT_DEPENDENCY, value, error);
    case 'c':
        return set_integer(options, "n_cpus", value, 0, error);
    case OPTION_MEM:
        return set_size(options, "host_mem_bytes", value, error);
    case OPTION_PRIORITY:
        return set_integer(options, "priority", value, G_MININT, error);
    case OPTION_RETRIES:
        return set_integer(options, "retries", value, 0, error);
    case OPTION_SIGNAL:
        return set_signal(options, value, error);
    case OPTION_RESTARTABLE:
        return set(options, "restartable", json_true());
    case OPTION_NO_MOVE:
    case OPTION_MOVE:
        return set(options, "no_move", json_boolean(key == OPTION_NO_MOVE));
    case 'H':
        options->holds = true;
        return true;
    default:
        g_assert_not_reached();
    }
}

bool job_options_set(JobOptions *options, const struct argp_option *option, const char *value,
                     GError **error)
{
    if (set_option(options, option->key, value, error))
        return true;
    g_prefix_error(error, "--%s: ", option->name);
    return false;
}

const struct argp_option *job_option_find(const char *name, char letter)
{
    const struct argp_option *abbreviated = NULL;
    unsigned n_abbreviated = 0;

    for (const struct argp_option *option = OPTIONS; option->doc; option++) {
        if (!option->name)
            continue;
        if (name ? strcmp(option->name, name) == 0 : option->key == letter)
            return option;
        if (name && strlen(name) >= SHORTEST_ABBREVIATION && g_str_has_prefix(option->name, name)) {
            abbreviated = option;
            n_abbreviated++;
        }
    }
    return n_abbreviated == 1 ? abbreviated : NULL;
}

const struct argp_option *job_options_table(void)
{
    return OPTIONS;
}

struct argp_option *job_options_hiding(const char *const *unfit)
{
    struct argp_option *options = g_memdup2(OPTIONS, sizeof OPTIONS);

    for (struct argp_option *option = options; unfit && option->doc; option++) {
        if (option->name && g_strv_contains(unfit, option->name))
            option->flags |= OPTION_HIDDEN;
    }
    return options;
}

void job_options_fill_in(JobOptions *options, const JobOptions *defaults)
{
    static const char *const GPU_KEYS[] = {"min_gpu_mem_bytes", "gpu_mem_bytes", "gpu_mem_fraction",
                                           "gpu_mem_auto", "gpu_limit"};
    g_autoptr(json_t) request = json_copy(defaults->request);

    for (size_t i = 0; i < G_N_ELEMENTS(GPU_KEYS); i++) {
        if (json_has(options->request, "n_gpus") && json_get_int(options->request, "n_gpus") == 0)
            json_object_del(request, GPU_KEYS[i]);
    }
    json_object_update_missing(options->request, request);
    for (JobText which = 0; which < N_TEXTS; which++) {
        if (!options->texts[which])
            options->texts[which] = g_strdup(defaults->texts[which]);
    }
    options->holds |= defaults->holds;
}

JobOptions job_options_make(void)
{
    return (JobOptions){.request = json_object()};
}

void job_options_clear(JobOptions *options)
{
    json_decref(options->request);
    for (JobText which = 0; which < N_TEXTS; which++)
        g_free(options->texts[which]);
}
