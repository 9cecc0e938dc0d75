/* The scene that runs a mix of jobs one per GPU and then shared, and compares time and results. */
#include "demo/scenes.h"

#include "demo/display.h"
#include "demo/runs.h"
#include "util/error.h"

#define RUNS_PER_GPU 4

/*
 * Alone, each takes about two seconds and leaves its GPU idle for most of them, as small training
 * runs and inference servers do. Jobs that saturate a GPU would gain nothing from sharing it.
 */
static const Run mix[RUNS_PER_GPU * MAX_DEMO_GPUS] = {
    {.name = "train-1", .command = "train --seed 1 --steps 600 --pause-us 3000 --hold-mib 256"},
    {.name = "train-2", .command = "train --seed 2 --steps 600 --pause-us 3000 --hold-mib 256"},
    {.name = "serve-1", .command = "spin --batch 2 --queue 1 --pause-us 8000 --kernels 400"},
    {.name = "serve-2", .command = "spin --batch 3 --queue 1 --pause-us 7000 --kernels 600"},
    {.name = "train-3", .command = "train --seed 3 --steps 600 --pause-us 3000 --hold-mib 256"},
    {.name = "train-4", .command = "train --seed 4 --steps 600 --pause-us 3000 --hold-mib 256"},
    {.name = "serve-3", .command = "spin --batch 2 --queue 1 --pause-us 8000 --kernels 400"},
    {.name = "serve-4", .command = "spin --batch 3 --queue 1 --pause-us 7000 --kernels 600"},
};

G_STATIC_ASSERT(G_N_ELEMENTS(mix) <= MAX_RUNS);

static bool run_mix(Batch *batch, Stage *stage, unsigned n_gpus, const char *options,
                    GError **error)
{
    batch->n_runs = RUNS_PER_GPU * n_gpus;
    for (unsigned i = 0; i < batch->n_runs; i++) {
        batch->runs[i] = mix[i];
        batch->runs[i].options = options;
    }
    return batch_run(batch, stage, error);
}

static void show_timeline(const Batch *batch, double scale_s)
{
    for (unsigned i = 0; i < batch->n_runs; i++) {
        const Run *run = &batch->runs[i];

        display(INK_PLAIN, "  %-9sGPU %-3d", run->name, (int)run->gpu);
        display_bar(run->gpu == batch->runs[0].gpu ? INK_FIRST : INK_SECOND, run->start_s / scale_s,
                    run->end_s / scale_s);
        display(INK_PLAIN, " %5.1f s\n", run->end_s);
    }
}

static bool compare_trainer(const Run *alone, const Run *shared, GError **error)
{
    g_autofree char *accuracy = run_value(shared, "accuracy", error);
    g_autofree char *before = accuracy ? run_value(alone, "checksum", error) : NULL;
    g_autofree char *after = before ? run_value(shared, "checksum", error) : NULL;

    if (!after)
        return false;
    if (!g_str_equal(before, after))
        return fail(error, ERROR_FAILED, "sharing changed the checksum of %s from %s to %s",
                    alone->name, before, after);
    display(INK_PLAIN, "  %-9saccuracy %s   %s alone ", alone->name, accuracy, before);
    display(INK_GOOD, "=");
    display(INK_PLAIN, " %s shared\n", after);
    return true;
}

static void show_saving(double alone_s, double shared_s)
{
    display(INK_PLAIN, "\n  All done in %.1f s instead of %.1f s: ", shared_s, alone_s);
    if (shared_s < alone_s)
        display(INK_GOOD, "%.0f%% of the time saved.\n", 100 * (1 - shared_s / alone_s));
    else
        display(INK_STRONG, "no time saved.\n");
}

bool scene_mix(Stage *stage, unsigned n_gpus, GError **error)
{
    g_auto(Batch) alone = {0};
    g_auto(Batch) shared = {0};

    display_heading("One job per GPU",
                    "Small trainers, and loads like a server's. Each leaves its GPU mostly idle.");
    if (!run_mix(&alone, stage, n_gpus, "--gpus 1", error))
        return false;
    show_timeline(&alone, batch_seconds(&alone));

    display_heading("The same jobs, sharing", "All that changes is --gpu-mem 1G.");
    if (!run_mix(&shared, stage, n_gpus, "--gpu-mem 1G", error))
        return false;
    show_timeline(&shared, MAX(batch_seconds(&alone), batch_seconds(&shared)));
    show_saving(batch_seconds(&alone), batch_seconds(&shared));

    display_heading("Sharing changes no result", "Checksums of the weights that were learnt.");
    for (unsigned i = 0; i < alone.n_runs; i++) {
        if (g_str_has_prefix(mix[i].command, "train") &&
            !compare_trainer(&alone.runs[i], &shared.runs[i], error))
            return false;
    }
    return true;
}
