/*
 * infer: serves several models from one process, a thread for each, on the slices of fairslice.h.
 * serve() is the part to copy. Outside a job the same code runs with each model on one GPU.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "fairslice.h"
#include "network.h"
#include "util/clock.h"

#define MAX_MODELS 64
/* A small copy between two GPUs. */
#define MOVE_S 20e-6

typedef struct {
    int nice;
    unsigned n_layers;
    uint64_t mean_layer_ns;
    uint64_t n_requests;

    Network network;
    FairsliceModel slices;
    double profile_s[MAX_LAYERS];
    int64_t deadline_ns;
    pthread_t thread;

    double work_s; /* the stated lengths of the layers that it finished in time */
    int64_t ended_ns;
} Model;

typedef struct {
    Model models[MAX_MODELS];
    unsigned n_models;
    uint64_t seed;
    double seconds;
} Options;

enum {
    KEY_MODEL = 256,
    KEY_SEED,
    KEY_SECONDS,
};

static const struct argp_option option_table[] = {
    {"model", KEY_MODEL, "NICE:LAYERS:US:N", 0,
     "Serve N requests with a model of so many layers, of about US each. Repeat it for each model "
     "(-5:20:1000:50, 0:20:1000:50 and 5:20:1000:50)",
     0},
    {"seed", KEY_SEED, "N", 0, "Seed of the weights, inputs and layers' lengths (1)", 0},
    {"seconds", KEY_SECONDS, "S", 0, "Stop after this long, finished or not", 0},
    {0},
};

static void add_model(const struct argp_state *state, Options *options, const char *text)
{
    char copy[128], *rest = copy, *fields[4];

    snprintf(copy, sizeof copy, "%s", text);
    for (int i = 0; i < 4; i++)
        fields[i] = strsep(&rest, ":");
    if (!fields[3] || rest || strlen(text) >= sizeof copy || options->n_models == MAX_MODELS) {
        argp_error(state, "--model takes NICE:LAYERS:US:N, at most %d times", MAX_MODELS);
        return;
    }

    Model *model = &options->models[options->n_models++];
    double nice = option_number(state, fields[0], -20, 19);

    model->nice = (int)nice;
    if (model->nice != nice)
        argp_error(state, "'%s' is not a whole number", fields[0]);
    model->n_layers = option_count(state, fields[1], 1, MAX_LAYERS);
    model->mean_layer_ns = option_number(state, fields[2], 0, 1e7) * NS_PER_US;
    model->n_requests = option_count(state, fields[3], 1, 1e12);
}

static error_t on_option(int key, char *arg, struct argp_state *state)
{
    Options *options = state->input;

    switch (key) {
    case KEY_MODEL:
        add_model(state, options, arg);
        break;
    case KEY_SEED:
        options->seed = option_count(state, arg, 0, 1e15);
        break;
    case KEY_SECONDS:
        options->seconds = option_number(state, arg, 1e-3, 1e7);
        break;
    case ARGP_KEY_END:
        if (options->n_models == 0) {
            add_model(state, options, "-5:20:1000:50");
            add_model(state, options, "0:20:1000:50");
            add_model(state, options, "5:20:1000:50");
        }
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

/* Times each layer once. A job's GPUs are of one type, so one of them speaks for all. */
static void profile(Model *model)
{
    Network *network = &model->network;

    for (unsigned layer = 0; layer < network->n_layers; layer++) {
        network_begin(network, network->gpu);
        network_launch_layer(network);
        model->profile_s[layer] = network_end(network);
    }
    network_reset(network);
}

static void *serve(void *data)
{
    Model *model = data;
    Network *network = &model->network;
    const uint64_t n_to_run = model->n_requests * network->n_layers;
    double gpu_s = 0;

    while (network->n_run < n_to_run && model->ended_ns < model->deadline_ns) {
        FairsliceSlice slice = fairslice_slice_next(&model->slices, gpu_s);
        uint64_t work_ns = 0;

        network_begin(network, (unsigned)slice.gpu);
        while (network->n_run < n_to_run) {
            unsigned layer = network->n_run % network->n_layers;

            if (!fairslice_slice_take(&model->slices, model->profile_s[layer]))
                break;
            network_launch_layer(network);
            work_ns += network->layer_ns[layer];
        }
        gpu_s = network_end(network);
        model->ended_ns = clock_now_ns();
        if (model->ended_ns <= model->deadline_ns)
            model->work_s += (double)work_ns / NS_PER_S;
    }
    fairslice_slice_rest(&model->slices, gpu_s);
    return NULL;
}

static void report(const Options *options, unsigned n_gpus, bool is_scheduled, int64_t began_ns)
{
    printf("{\"gpus\": %u, \"scheduled\": %s, \"models\": [", n_gpus,
           is_scheduled ? "true" : "false");
    for (unsigned i = 0; i < options->n_models; i++) {
        const Model *model = &options->models[i];

        printf("%s{\"nice\": %d, \"work_s\": %.6f, \"completion_s\": %.6f, \"moves\": %" PRIu64
               ", \"checksum\": \"%016" PRIx64 "\"}",
               i > 0 ? ", " : "", model->nice, model->work_s,
               (double)(model->ended_ns - began_ns) / NS_PER_S, model->network.n_moves,
               network_checksum(&model->network));
    }
    printf("]}\n");
}

static unsigned load_gpus(Gpu gpus[MAX_GPUS])
{
    int n_gpus;

    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&n_gpus));
    if (n_gpus < 1 || n_gpus > MAX_GPUS) {
        fprintf(stderr, "infer: it runs on 1 to %d GPUs, and sees %d\n", MAX_GPUS, n_gpus);
        exit(1);
    }
    for (int i = 0; i < n_gpus; i++)
        gpus[i] = gpu_load((unsigned)i);
    return (unsigned)n_gpus;
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = option_table,
        .parser = on_option,
        .doc = "Serve several models on all visible GPUs, sharing them by nice value, and print "
               "what each got as one line of JSON.",
    };
    static Options options = {.seed = 1};
    static Gpu gpus[MAX_GPUS];
    bool is_scheduled = true;

    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &options);

    const unsigned n_gpus = load_gpus(gpus);

    for (unsigned i = 0; i < options.n_models; i++) {
        Model *model = &options.models[i];

        network_build(&model->network, gpus, n_gpus, i % n_gpus, model->n_layers,
                      model->mean_layer_ns, options.seed * MAX_MODELS + i);
        profile(model);
        is_scheduled &=
            fairslice_model_open(&model->slices, model->nice, (int)(i % n_gpus), MOVE_S) == 1;
    }

    const int64_t began_ns = clock_now_ns();

    for (Model *model = options.models; model < options.models + options.n_models; model++) {
        model->deadline_ns =
            options.seconds > 0 ? began_ns + (int64_t)(options.seconds * NS_PER_S) : INT64_MAX;
        if (pthread_create(&model->thread, NULL, serve, model) != 0) {
            fprintf(stderr, "infer: cannot start a thread\n");
            return 1;
        }
    }
    for (Model *model = options.models; model < options.models + options.n_models; model++) {
        pthread_join(model->thread, NULL);
        fairslice_model_close(&model->slices);
    }
    report(&options, n_gpus, is_scheduled, began_ns);
    return 0;
}
