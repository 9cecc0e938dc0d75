/* The command line of spin. */
#include "options.h"

#include <ctype.h>
#include <string.h>

#include "support.h"
#include "util/clock.h"

enum {
    KEY_KERNEL_US = 256,
    KEY_SPEED,
    KEY_PROGRESS,
    KEY_BATCH,
    KEY_QUEUE,
    KEY_PAUSE_US,
    KEY_PHASE,
    KEY_LAUNCH,
    KEY_STREAM,
    KEY_HOLD_MIB,
    KEY_FILL,
    KEY_GPUS,
    KEY_RANKS,
    KEY_COLLECTIVE,
    KEY_KERNELS,
    KEY_SECONDS,
    KEY_WARM_UP,
    KEY_START_FILE,
};

static const struct argp_option table[] = {
    {NULL, 0, NULL, 0, "The load:", 1},
    {"kernel-us", KEY_KERNEL_US, "US", 0, "Length of a kernel (1000)", 0},
    {"speed", KEY_SPEED, "MODEL=FACTOR", 0,
     "On that model of GPU, such as v100, kernels are FACTOR times shorter, and count as the same "
     "work. Repeat it for other models",
     0},
    {"batch", KEY_BATCH, "N", 0, "Kernels launched between two waits (4)", 0},
    {"queue", KEY_QUEUE, "N", 0,
     "Batches in flight (4). 1 synchronises after each; more keep the GPU fed across the waits", 0},
    {"pause-us", KEY_PAUSE_US, "US", 0, "Sleep after each wait (0)", 0},
    {"phase", KEY_PHASE, "PERCENT:S", 0,
     "Do the work that keeps an idle GPU PERCENT busy for S seconds. Repeat it for a demand that "
     "changes. It sets --queue, --pause-us and --kernels, and each phase prints when it begins",
     0},
    {"launch", KEY_LAUNCH, "WAY", 0, "plain, ex, cooperative, or graph: a captured batch", 0},
    {"stream", KEY_STREAM, "KIND", 0, "own, legacy or per-thread", 0},
    {NULL, 0, NULL, 0, "Memory:", 2},
    {"hold-mib", KEY_HOLD_MIB, "N", 0, "Hold this much on each GPU", 0},
    {"fill", KEY_FILL, NULL, 0, "First allocate until refused, then free that and carry on", 0},
    {NULL, 0, NULL, 0, "Several GPUs:", 3},
    {"gpus", KEY_GPUS, "N", 0, "Put the load on each of N GPUs, from one thread", 0},
    {"ranks", KEY_RANKS, NULL, 0, "Use one process for each GPU instead", 0},
    {"collective", KEY_COLLECTIVE, NULL, 0, "End each batch with a wait for all the other GPUs", 0},
    {NULL, 0, NULL, 0, "Start and end (SIGTERM and SIGINT end it too):", 4},
    {"kernels", KEY_KERNELS, "N", 0, "Stop after N kernels, rounded up to whole batches", 0},
    {"progress", KEY_PROGRESS, NULL, 0, "With --kernels, print 'step DONE/ALL' up to 100 times", 0},
    {"seconds", KEY_SECONDS, "S", 0, "Stop after a measuring window of this length", 0},
    {"warm-up", KEY_WARM_UP, "S", 0, "Run for this long before the window opens (0)", 0},
    {"start-file", KEY_START_FILE, "FILE", 0,
     "Once set up, create FILE.PID, wait for FILE, and start at the time in it "
     "(nanoseconds of CLOCK_MONOTONIC)",
     0},
    {0},
};

typedef struct {
    Options options;
    uint64_t n_kernels;
    double phase_s[MAX_PHASES];
} Parse;

static int choice(const struct argp_state *state, const char *text, const char *const *names)
{
    for (int i = 0; names[i]; i++) {
        if (strcmp(text, names[i]) == 0)
            return i;
    }
    argp_error(state, "'%s' is not one of the choices", text);
    return 0;
}

static void add_phase(const struct argp_state *state, Parse *parse, char *text)
{
    Options *options = &parse->options;
    char *seconds = strchr(text, ':');

    if (!seconds || options->n_phases == MAX_PHASES) {
        argp_error(state, "--phase takes PERCENT:S, at most %d times", MAX_PHASES);
        return;
    }
    *seconds = '\0';
    options->phases[options->n_phases].demand = option_number(state, text, 0.01, 100) / 100;
    parse->phase_s[options->n_phases++] = option_number(state, seconds + 1, 1e-3, 1e7);
    *seconds = ':';
}

static void add_speed(const struct argp_state *state, Options *options, const char *text)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text || options->n_speeds == MAX_SPEEDS) {
        argp_error(state, "--speed takes MODEL=FACTOR, at most %d times", MAX_SPEEDS);
        return;
    }
    options->speeds[options->n_speeds++] =
        (Speed){text, option_number(state, equals + 1, 1e-3, 1e3)};
}

/* Whether whole words at the start of @text spell @model, as "RTX 3090" does "rtx3090". */
static bool spells(const char *text, const char *model)
{
    for (; *text && *model != '='; text++) {
        if (isalnum((unsigned char)*text) &&
            tolower((unsigned char)*text) != tolower((unsigned char)*model++))
            return false;
    }
    return *model == '=' && !isalnum((unsigned char)*text);
}

uint64_t options_kernel_ns(const Options *options, const char *name)
{
    for (const char *word = name; *word; word += strspn(word, " -")) {
        for (unsigned i = 0; i < options->n_speeds; i++) {
            if (spells(word, options->speeds[i].model))
                return (uint64_t)((double)options->kernel_ns / options->speeds[i].factor);
        }
        word += strcspn(word, " -");
    }
    return options->kernel_ns;
}

static void lay_out_phases(const struct argp_state *state, Parse *parse)
{
    Options *options = &parse->options;
    double batch_ns = (double)options->kernel_ns * options->batch;

    if (batch_ns < NS_PER_US || batch_ns > 1000.0 * NS_PER_S) {
        argp_error(state, "--phase needs batches of 1 microsecond to 1000 seconds");
        return;
    }
    options->queue = 1;
    options->n_batches = 0;
    for (unsigned i = 0; i < options->n_phases; i++) {
        Phase *phase = &options->phases[i];
        double work_ns = parse->phase_s[i] * NS_PER_S * phase->demand;
        uint64_t n_batches = (uint64_t)((work_ns + batch_ns / 2) / batch_ns);

        phase->pause_ns = batch_ns / phase->demand - batch_ns;
        options->n_batches += n_batches > 0 ? n_batches : 1;
        phase->until_batch = options->n_batches;
    }
}

static void finish(const struct argp_state *state, Parse *parse)
{
    Options *options = &parse->options;

    if (options->launch == LAUNCH_GRAPH && options->stream == STREAM_LEGACY)
        argp_error(state, "the legacy stream cannot be captured; choose another --stream");
    if (options->collective && options->n_gpus < 2)
        argp_error(state, "--collective needs --gpus 2 or more");
    options->n_batches = (parse->n_kernels + options->batch - 1) / options->batch;
    if (options->n_phases > 0)
        lay_out_phases(state, parse);
    if (options->shows_progress && options->n_batches == 0)
        argp_error(state, "--progress needs --kernels or --phase");
}

static error_t on_option(int key, char *arg, struct argp_state *state)
{
    static const char *const ways[] = {"plain", "ex", "cooperative", "graph", NULL};
    static const char *const streams[] = {"own", "legacy", "per-thread", NULL};
    Parse *parse = state->input;
    Options *options = &parse->options;

    switch (key) {
    case KEY_KERNEL_US:
        options->kernel_ns = option_number(state, arg, 0, 1e10) * NS_PER_US;
        break;
    case KEY_SPEED:
        add_speed(state, options, arg);
        break;
    case KEY_PROGRESS:
        options->shows_progress = true;
        break;
    case KEY_BATCH:
        options->batch = option_count(state, arg, 1, 1e6);
        break;
    case KEY_QUEUE:
        options->queue = option_count(state, arg, 1, MAX_QUEUE);
        break;
    case KEY_PAUSE_US:
        options->pause_ns = option_number(state, arg, 0, 1e10) * NS_PER_US;
        break;
    case KEY_PHASE:
        add_phase(state, parse, arg);
        break;
    case KEY_LAUNCH:
        options->launch = choice(state, arg, ways);
        break;
    case KEY_STREAM:
        options->stream = choice(state, arg, streams);
        break;
    case KEY_HOLD_MIB:
        options->hold_mib = option_count(state, arg, 0, 1e9);
        break;
    case KEY_FILL:
        options->fill = true;
        break;
    case KEY_GPUS:
        options->n_gpus = option_count(state, arg, 1, MAX_GPUS);
        break;
    case KEY_RANKS:
        options->ranks = true;
        break;
    case KEY_COLLECTIVE:
        options->collective = true;
        break;
    case KEY_KERNELS:
        parse->n_kernels = option_count(state, arg, 1, 1e15);
        break;
    case KEY_SECONDS:
        options->window_ns = option_number(state, arg, 1e-3, 1e7) * NS_PER_S;
        break;
    case KEY_WARM_UP:
        options->warm_up_ns = option_number(state, arg, 0, 1e7) * NS_PER_S;
        break;
    case KEY_START_FILE:
        options->start_file = arg;
        break;
    case ARGP_KEY_END:
        finish(state, parse);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

Options options_parse(int argc, char **argv)
{
    static const struct argp parser = {
        .options = table,
        .parser = on_option,
        .doc = "Put a known load on a GPU, and print the work finished as one line of JSON.",
    };
    Parse parse = {.options = {.kernel_ns = NS_PER_MS, .batch = 4, .queue = 4, .n_gpus = 1}};

    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &parse);
    return parse.options;
}
