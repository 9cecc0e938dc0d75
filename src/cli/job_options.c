/* Turns options into a request. The daemon checks the ranges, for every client alike. */
#include "cli/job_options.h"

#include <string.h>

#include "cli/args.h"
#include "policy/weight.h"
#include "util/error.h"
#include "util/units.h"

enum {
    OPTION_GPU_MEM = 0x200,
    OPTION_MIN_GPU_MEM,
    OPTION_WEIGHT,
    OPTION_NICE,
    OPTION_GPU_LIMIT,
    OPTION_WRAP,
};

static const struct argp_option OPTIONS[] = {
    {NULL, 0, NULL, 0, "GPUs:", 1},
    {"gpus", 'G', "[TYPE:]N", 0,
     "N GPUs of one type (default 1; 0 for none). a100,h100:2 accepts either type", 0},
    {"gpu-mem", OPTION_GPU_MEM, "SIZE", 0,
     "Share the GPUs, with this much memory on each: 8G, 512M, 25%. Without it the job has its "
     "GPUs to itself",
     0},
    {"min-gpu-mem", OPTION_MIN_GPU_MEM, "SIZE", 0, "Use only cards at least this large", 0},
    {NULL, 0, NULL, 0, "GPU time:", 2},
    {"weight", OPTION_WEIGHT, "W", 0, "Relative share when jobs compete (default 1)", 0},
    {"nice", OPTION_NICE, "N", 0, "A weight as a nice value, from -20 to 19", 0},
    {"gpu-limit", OPTION_GPU_LIMIT, "PERCENT", 0, "A ceiling, even on an idle GPU", 0},
    {NULL, 0, NULL, 0, "As in sbatch:", 3},
    {"job-name", 'J', "NAME", 0, "The job's name (default: the program's)", 0},
    {"time", 't', "TIME", 0, "Stop the job after this long: 90 (minutes), 1:30:00, 2-12, 45s", 0},
    {"chdir", 'D', "DIR", 0, "Run in this folder", 0},
    {"output", 'o', "FILE", 0, "Write stdout and stderr to FILE; %j is the job's id", 0},
    {"error", 'e', "FILE", 0, "Write stderr to FILE", 0},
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

static bool set_gpu_mem(JobOptions *options, const char *text, GError **error)
{
    json_object_del(options->request, "gpu_mem_bytes");
    json_object_del(options->request, "gpu_mem_fraction");
    if (g_str_has_suffix(text, "%"))
        return set_fraction(options, "gpu_mem_fraction", text, error);
    return set_size(options, "gpu_mem_bytes", text, error);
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

    return duration_parse(text, &seconds, error) &&
           set(options, "time_limit_s", json_real(seconds));
}

static bool set_text(const char **field, const char *text, GError **error)
{
    *field = text;
    return *text || fail(error, ERROR_USAGE, "the value is empty");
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
        return set_fraction(options, "gpu_limit", value, error);
    case 'J':
        return set_text(&options->name, value, error);
    case 't':
        return set_time(options, value, error);
    case 'D':
        return set_text(&options->folder, value, error);
    case 'o':
        return set_text(&options->stdout_path, value, error);
    case 'e':
        return set_text(&options->stderr_path, value, error);
    case OPTION_WRAP:
        return set_text(&options->wrap, value, error);
    default:
        g_assert_not_reached();
    }
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    JobOptions *options = state->input;
    g_autoptr(GError) error = NULL;

    if (key == ARGP_KEY_ARG) {
        /* The rest is the job's, options and all. */
        options->argv = state->argv + state->next - 1;
        state->next = state->argc;
        return 0;
    }
    if (key == ARGP_KEY_END && options->argv && options->wrap)
        args_refuse(state, "give a command or --wrap, not both");
    if (key == ARGP_KEY_END && !options->argv && !options->wrap)
        args_refuse(state, "give a command, as in: %s -- python train.py", state->name);

    for (size_t i = 0; i < G_N_ELEMENTS(OPTIONS); i++) {
        if (!OPTIONS[i].name || OPTIONS[i].key != key)
            continue;
        if (!set_option(options, key, value, &error))
            args_refuse(state, "--%s: %s", OPTIONS[i].name, error->message);
        return 0;
    }
    return ARGP_ERR_UNKNOWN;
}

JobOptions job_options_parse(int argc, char **argv, const char *doc)
{
    struct argp argp = {
        .options = OPTIONS,
        .parser = parse_option,
        .args_doc = "-- COMMAND [ARG...]",
        .doc = doc,
    };
    JobOptions options = {.request = json_object()};

    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
    return options;
}

void job_options_clear(JobOptions *options)
{
    json_decref(options->request);
}
