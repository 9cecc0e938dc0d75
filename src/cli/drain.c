/* fairslice drain and undrain */
#include <stdlib.h>
#include <string.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "client/client.h"
#include "util/command_line.h"
#include "util/error.h"

static const char DRAIN_DOC[] =
    "Start no more jobs on these GPUs, until 'fairslice undrain'. Jobs that are running go on.\v"
    "A GPU is an index or a UUID; put blanks or commas between them. This is for administrators.";
static const char UNDRAIN_DOC[] =
    "Let jobs start on these drained GPUs again.\v"
    "A GPU is an index or a UUID; put blanks or commas between them. This is for administrators.";

static const struct argp_option DRAIN_OPTIONS[] = {
    {"reason", 'r', "TEXT", 0, "Why, for 'fairslice gpus' to show to everyone", 0},
    {0},
};

typedef struct {
    GPtrArray *gpus;
    const char *reason;
} Options;

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    Options *options = state->input;

    if (key == ARGP_KEY_NO_ARGS)
        args_refuse(state, "name a GPU, by its index in 'fairslice gpus'");
    if (key != 'r' && key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    if (!g_utf8_validate(value, -1, NULL))
        args_refuse(state, "'%s' is not UTF-8", value);
    if (key == 'r') {
        options->reason = value;
        return 0;
    }
    for (char *name; (name = strsep(&value, ","));) {
        if (!*name)
            args_refuse(state, "the name of a GPU is empty; write them as in 0,2");
        g_ptr_array_add(options->gpus, name);
    }
    return 0;
}

static int send_for_each_gpu(const struct argp *argp, int argc, char **argv, const char *path)
{
    g_autoptr(GPtrArray) gpus = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    Options options = {.gpus = gpus};

    command_line_parse(argp, argc, argv, 0, &options);

    g_autoptr(Endpoint) endpoint = endpoint_find(START_ALWAYS, &error);
    for (unsigned i = 0; !error && i < gpus->len; i++) {
        g_autoptr(json_t) body =
            json_pack("{s:s s:s*}", "gpu", gpus->pdata[i], "reason", options.reason);

        json_decref(client_post(endpoint, path, body, &error));
        if (error && i > 0)
            g_prefix_error(&error, "done as far as GPU %s, but ", (char *)gpus->pdata[i - 1]);
    }
    return error ? error_report(error) : EXIT_SUCCESS;
}

int command_drain(int argc, char **argv)
{
    const struct argp argp = {
        .options = DRAIN_OPTIONS, .parser = parse_option, .args_doc = "GPU...", .doc = DRAIN_DOC};

    return send_for_each_gpu(&argp, argc, argv, "/v1/drain");
}

int command_undrain(int argc, char **argv)
{
    const struct argp argp = {.parser = parse_option, .args_doc = "GPU...", .doc = UNDRAIN_DOC};

    return send_for_each_gpu(&argp, argc, argv, "/v1/undrain");
}
