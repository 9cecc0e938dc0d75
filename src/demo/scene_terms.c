/* The scenes that show a job being held to its terms: its weight, its limit and its cap. */
#include "demo/scenes.h"

#include "demo/display.h"
#include "demo/runs.h"
#include "util/error.h"
#include "util/units.h"

#define CAP_BYTES (2 * GIB)
#define CAP_OPTION "--gpu-mem 2G"

/* Gets the fraction of the GPU's time that each job turned into finished kernels. */
static bool measure(Batch *batch, Stage *stage, double *fractions, GError **error)
{
    if (!batch_run(batch, stage, error))
        return false;
    for (unsigned i = 0; i < batch->n_runs; i++) {
        g_autoptr(json_t) report = run_report(&batch->runs[i], error);

        if (!report)
            return false;
        if (batch->runs[i].gpu != batch->runs[0].gpu)
            return fail(error, ERROR_FAILED,
                        "the jobs were given different GPUs; try again on an idle machine");
        fractions[i] =
            json_get_number(report, "window_work_s") / json_get_number(report, "window_s");
    }
    return true;
}

static void show_fraction(Ink ink, const char *label, double fraction, const char *of_what)
{
    display(INK_PLAIN, "  %-16s", label);
    display_bar(ink, 0, fraction);
    display(INK_STRONG, " %5.1f%%", 100 * fraction);
    display(INK_PLAIN, " %s\n", of_what);
}

bool scene_weights(Stage *stage, GError **error)
{
    g_auto(Batch) batch = {
        .runs = {{.name = "heavy",
                  .options = "--gpu-mem 1G --weight 7",
                  .command = "spin --kernel-us 100 --batch 50 --warm-up 0.5 --seconds 3"},
                 {.name = "light",
                  .options = "--gpu-mem 1G --weight 3",
                  .command = "spin --kernel-us 5000 --batch 1 --warm-up 0.5 --seconds 3"}},
        .n_runs = 2,
        .in_step = true,
    };
    double used[2] = {0};

    display_heading("GPU time goes by weight",
                    "Two jobs each want all of one GPU. The second has kernels 50 times as long.");
    if (!measure(&batch, stage, used, error))
        return false;

    double total = used[0] + used[1];

    show_fraction(INK_FIRST, "--weight 7", used[0] / total, "of the work");
    show_fraction(INK_SECOND, "--weight 3", used[1] / total, "of the work");
    display(INK_PLAIN, "\n  Together they used %.1f%% of the GPU's time.\n", 100 * total);
    return true;
}

bool scene_limit(Stage *stage, GError **error)
{
    g_auto(Batch) batch = {
        .runs = {{.name = "limited",
                  .options = "--gpu-mem 1G --gpu-limit 25",
                  .command = "spin --warm-up 0.5 --seconds 2"}},
        .n_runs = 1,
    };
    double used = 0;

    display_heading("A limit holds even on an idle GPU", "One job wants all of the GPU.");
    if (!measure(&batch, stage, &used, error))
        return false;
    show_fraction(INK_FIRST, "--gpu-limit 25", used, "of the time");
    return true;
}

bool scene_cap(Stage *stage, GError **error)
{
    g_auto(Batch) batch = {
        .runs = {{.name = "greedy", .options = CAP_OPTION, .command = "spin --fill --kernels 100"}},
        .n_runs = 1,
    };

    display_heading("Memory is capped", "One job allocates until it is refused.");
    if (!batch_run(&batch, stage, error))
        return false;

    g_autoptr(json_t) report = run_report(&batch.runs[0], error);

    if (!report)
        return false;

    uint64_t shown_bytes = json_get_int(report, "mem_total_bytes");
    uint64_t got_bytes = json_get_int(report, "filled_bytes");

    display(INK_PLAIN, "  %-16s", CAP_OPTION);
    display_bar(INK_FIRST, 0, (double)got_bytes / CAP_BYTES);
    display(INK_STRONG, " %s", size_format(got_bytes).text);
    display(INK_PLAIN, " allocated\n\n");
    if (got_bytes > CAP_BYTES || shown_bytes > CAP_BYTES)
        return fail(error, ERROR_FAILED, "the cap did not hold, and CUDA showed the job %s",
                    size_format(shown_bytes).text);
    display(INK_PLAIN, "  CUDA showed it a card of %s, of which its context took a part.\n",
            size_format(shown_bytes).text);
    display(INK_PLAIN, "  It got %s, carried on, and ran %d kernels.\n",
            json_get_string(report, "refusal"), (int)json_get_int(report, "kernels"));
    return true;
}
