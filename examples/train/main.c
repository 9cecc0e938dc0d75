/*
 * train: teaches a small network to classify points, and prints a checksum of its weights.
 *
 * A point's class says whether its first two coordinates have the same sign, and whether the next
 * two have; the rest is noise. No linear model does better than guessing, which is right one time
 * in four. The checksum depends on the seed and the number of steps, and on nothing else.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "state.h"
#include "util/clock.h"

#define LEARNING_RATE 0.2F
#define N_REPORTS 50
#define N_TEST_BATCHES 32

typedef struct {
    uint64_t n_steps;
    uint64_t seed;
    uint64_t hold_mib;
    int64_t pause_ns;
    const char *state_path; /* or NULL */
} Options;

enum {
    KEY_STEPS = 256,
    KEY_SEED,
    KEY_HOLD_MIB,
    KEY_PAUSE_US,
    KEY_STATE,
};

static const struct argp_option option_table[] = {
    {"steps", KEY_STEPS, "N", 0, "Batches to learn from (2000)", 0},
    {"seed", KEY_SEED, "N", 0, "Seed of the first weights and of the data (1)", 0},
    {"hold-mib", KEY_HOLD_MIB, "N", 0, "Hold this much GPU memory besides the model", 0},
    {"pause-us", KEY_PAUSE_US, "US", 0, "Sleep before each step, as if loading its data", 0},
    {"state", KEY_STATE, "FILE", 0,
     "Go on from FILE if it is there, and save to it and exit on SIGTERM or SIGUSR1", 0},
    {0},
};

static volatile sig_atomic_t stop_signal;

static void on_stop_signal(int number)
{
    stop_signal = number;
}

static error_t on_option(int key, char *arg, struct argp_state *state)
{
    Options *options = state->input;

    switch (key) {
    case KEY_STEPS:
        options->n_steps = option_count(state, arg, 0, 1e15);
        break;
    case KEY_SEED:
        options->seed = option_count(state, arg, 0, 1e15);
        break;
    case KEY_HOLD_MIB:
        options->hold_mib = option_count(state, arg, 0, 1e9);
        break;
    case KEY_PAUSE_US:
        options->pause_ns = option_number(state, arg, 0, 1e10) * NS_PER_US;
        break;
    case KEY_STATE:
        options->state_path = arg;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static Weights draw_weights(uint64_t *random)
{
    Weights weights;

    for (int unit = 0; unit < N_HIDDEN; unit++) {
        for (int input = 0; input < N_INPUTS; input++)
            weights.first[input][unit] = draw(random) / 4;
        for (int label = 0; label < N_CLASSES; label++)
            weights.second[unit][label] = draw(random) / 4;
    }
    return weights;
}

static Batch draw_batch(uint64_t *random)
{
    Batch batch = {0};

    for (int i = 0; i < BATCH; i++) {
        float *x = batch.inputs[i];

        for (int input = 0; input < N_INPUTS - 1; input++)
            x[input] = draw(random);
        /* A constant input gives each hidden unit its bias. */
        x[N_INPUTS - 1] = 1;
        batch.targets.of[i][(x[0] * x[1] > 0) + 2 * (x[2] * x[3] > 0)] = 1;
    }
    return batch;
}

static double mean_loss(const Scores *scores, const Scores *targets)
{
    double sum = 0;

    for (int i = 0; i < BATCH; i++) {
        for (int label = 0; label < N_CLASSES; label++) {
            double error = scores->of[i][label] - targets->of[i][label];

            sum += error * error / 2;
        }
    }
    return sum / BATCH;
}

static void train(const Model *model, const Options *options, State *state)
{
    const uint64_t report_every = (options->n_steps + N_REPORTS - 1) / N_REPORTS;
    uint64_t reported = state->n_steps_done;
    double loss = 0;

    while (state->n_steps_done < options->n_steps && !stop_signal) {
        uint64_t step = ++state->n_steps_done;

        if (options->pause_ns > 0)
            clock_sleep_ns(options->pause_ns);
        Batch batch = draw_batch(&state->random);
        Scores scores = model_forward(model, &batch);

        model_learn(model, LEARNING_RATE);
        loss += mean_loss(&scores, &batch.targets);
        if (step - reported == report_every || step == options->n_steps) {
            printf("step %" PRIu64 "/%" PRIu64 " loss %.4f\n", step, options->n_steps,
                   loss / (double)(step - reported));
            reported = step;
            loss = 0;
        }
    }
}

/* Returns the fraction of new points that the model classifies correctly. */
static double accuracy(const Model *model, uint64_t *random)
{
    int n_right = 0;

    for (int round = 0; round < N_TEST_BATCHES; round++) {
        Batch batch = draw_batch(random);
        Scores scores = model_forward(model, &batch);

        for (int i = 0; i < BATCH; i++) {
            int best = 0;

            for (int label = 1; label < N_CLASSES; label++) {
                if (scores.of[i][label] > scores.of[i][best])
                    best = label;
            }
            n_right += batch.targets.of[i][best] == 1;
        }
    }
    return (double)n_right / (N_TEST_BATCHES * BATCH);
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = option_table,
        .parser = on_option,
        .doc = "Train a small network on a GPU, and print a checksum of its weights.",
    };
    Options options = {.n_steps = 2000, .seed = 1};

    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    setvbuf(stdout, NULL, _IOLBF, 0);

    State state = {.seed = options.seed, .random = options.seed};
    state.weights = draw_weights(&state.random);
    if (options.state_path) {
        signal(SIGTERM, on_stop_signal);
        signal(SIGUSR1, on_stop_signal);
        if (state_load(options.state_path, &state))
            printf("going on after %" PRIu64 " steps\n", state.n_steps_done);
    }

    gpu_open(0);
    gpu_hold(options.hold_mib);
    const Model model = model_new(&state.weights);

    train(&model, &options, &state);
    state.weights = model_weights(&model);
    /* At the end too, since a signal that comes just then starts a restartable job once more. */
    if (options.state_path)
        state_save(options.state_path, &state);
    if (state.n_steps_done < options.n_steps)
        return 128 + stop_signal;
    printf("accuracy %.3f\n", accuracy(&model, &state.random));
    printf("checksum %016" PRIx64 "\n", checksum(&state.weights, sizeof state.weights));
    return 0;
}
