/* fairslice show */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/print.h"
#include "util/error.h"
#include "util/text.h"

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%"

static const char DOC[] = "Describe one job: its state and why, what it asked for, what it used.";

static const struct argp_option OPTIONS[] = {ARGP_JSON, {0}};

static void line(const char *label, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void line(const char *label, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *safe = text_safe(text);
    printf("%-12s %s\n", label, safe);
}

static void text_line(const char *label, const json_t *value)
{
    g_autofree char *text = json_to_bytes(value);

    if (text)
        line(label, "%s", text);
}

static void time_line(const char *label, const json_t *job, const char *key)
{
    time_t when = (time_t)json_get_number(job, key);
    struct tm local;
    char text[32];

    if (when && localtime_r(&when, &local) && strftime(text, sizeof text, "%F %T", &local))
        line(label, "%s", text);
}

static UnitText size_of(const json_t *job, const char *key)
{
    return size_format((uint64_t)json_get_int(job, key));
}

static void show_command(const json_t *job)
{
    g_auto(GStrv) argv = json_to_strv(json_object_get(job, "argv"));
    g_autoptr(GString) command = g_string_new(NULL);

    if (!argv)
        return;
    for (char **word = argv; *word; word++) {
        bool is_plain = **word && !(*word)[strspn(*word, PLAIN_CHARACTERS)];
        g_autofree char *quoted = is_plain ? g_strdup(*word) : g_shell_quote(*word);

        g_string_append_printf(command, "%s%s", word == argv ? "" : " ", quoted);
    }
    line("Command", "%s", command->str);
    text_line("Folder", json_object_get(job, "cwd"));
    text_line("Output", json_object_get(job, "stdout_path"));
    if (!json_equal(json_object_get(job, "stdout_path"), json_object_get(job, "stderr_path")))
        text_line("Errors", json_object_get(job, "stderr_path"));
}

static void show_request(const json_t *job)
{
    int n_gpus = (int)json_get_int(job, "n_gpus");
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%d GPU%s", n_gpus, text_plural((unsigned)n_gpus));
    if (json_has(job, "gpu_types"))
        g_string_append_printf(text, " of type %s", json_get_string(job, "gpu_types"));
    if (json_has(job, "min_gpu_mem_bytes"))
        g_string_append_printf(text, " of at least %s", size_of(job, "min_gpu_mem_bytes").text);
    if (json_has(job, "gpu_mem_bytes"))
        g_string_append_printf(text, ", capped at %s", size_of(job, "gpu_mem_bytes").text);
    else if (json_has(job, "gpu_mem_fraction"))
        g_string_append_printf(text, ", capped at %g%%",
                               100 * json_get_number(job, "gpu_mem_fraction"));
    else if (n_gpus > 0)
        g_string_append(text, ", not shared");
    if (n_gpus > 0)
        g_string_append_printf(text, ", weight %.4g", json_get_number(job, "weight"));
    if (json_has(job, "gpu_limit"))
        g_string_append_printf(text, ", at most %g%% of the time",
                               100 * json_get_number(job, "gpu_limit"));
    line("Request", "%s", text->str);
    if (json_has(job, "time_limit_s"))
        line("Time limit", "%s", duration_format(json_get_number(job, "time_limit_s")).text);
}

static void show_usage(const json_t *job)
{
    g_autofree char *gpus = join_numbers(json_object_get(job, "gpus"));

    if (!json_has(job, "started_at"))
        return;
    line("Run time", "%s", duration_format(json_get_number(job, "run_time_s")).text);
    if (json_get_int(job, "n_gpus") == 0)
        return;
    line("GPUs", "%s", gpus);
    line("GPU time", "%.1f s", json_get_number(job, "gpu_time_s"));
    if (!job_is_over(job))
        line("GPU memory", "%s", size_of(job, "gpu_mem_used_bytes").text);
    line("Peak memory", "%s", size_of(job, "gpu_mem_peak_bytes").text);
}

static void show_prediction(const json_t *job)
{
    UnitText total = duration_format(json_get_number(job, "predicted_run_time_s"));
    const char *basis = json_get_string(job, "prediction_basis");

    if (json_has(job, "progress"))
        line("Progress", "%d%%, from %s", (int)(100 * json_get_number(job, "progress")),
             json_get_string(job, "progress_source"));
    if (json_has(job, "predicted_remaining_s"))
        line("Predicted", "%s left of %s, from %s",
             duration_format(json_get_number(job, "predicted_remaining_s")).text, total.text,
             basis);
    else if (json_has(job, "prediction_error_s"))
        line("Predicted", "%s, from %s; the error was %+.1f s", total.text, basis,
             json_get_number(job, "prediction_error_s"));
    else if (basis)
        line("Predicted", "%s, from %s", total.text, basis);
}

static void show_job(const json_t *job)
{
    const json_t *warnings = json_object_get(job, "warnings");

    line("Job", "%" G_GINT64_FORMAT, json_get_int(job, "id"));
    text_line("Name", json_object_get(job, "name"));
    text_line("User", json_object_get(job, "user"));
    text_line("State", json_object_get(job, "state"));
    text_line("Reason", json_object_get(job, "reason"));
    if (json_has(job, "exit_code"))
        line("Exit code", "%d", (int)json_get_int(job, "exit_code"));
    show_command(job);
    show_request(job);
    time_line("Submitted", job, "submitted_at");
    time_line("Started", job, "started_at");
    time_line("Ended", job, "ended_at");
    show_usage(job);
    show_prediction(job);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        text_line("Warning", json_array_get(warnings, i));
}

int command_show(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_ONE, OPTIONS, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);
    g_autoptr(json_t) job = endpoint ? client_get_job(endpoint, args_id(&args, 0), &error) : NULL;

    if (!job)
        return error_report(error);
    if (args.json)
        print_json(job);
    else
        show_job(job);
    return EXIT_SUCCESS;
}
