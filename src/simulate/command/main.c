/* fairslice simulate: reads the cluster and the jobs, runs each policy, and writes the results. */
#include <argp.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/print.h"
#include "simulate/command/csv.h"
#include "simulate/command/output.h"
#include "simulate/command/report.h"
#include "simulate/command/results.h"
#include "simulate/command/summary.h"
#include "simulate/read/load.h"
#include "simulate/read/profiles.h"
#include "util/clock.h"
#include "util/error.h"

#define FIRST_PROGRESS_NS (2 * NS_PER_S)
#define TERMINAL_PROGRESS_NS (NS_PER_S / 4)
#define LOG_PROGRESS_NS (10 * NS_PER_S)

typedef struct {
    const char *policy;
    size_t n_jobs;
    bool is_terminal, is_shown;
    int64_t next_ns;
} Meter;

typedef struct {
    Output csv, report, trace;
} Outputs;

static void outputs_clear(Outputs *outputs)
{
    output_clear(&outputs->csv);
    output_clear(&outputs->report);
    output_clear(&outputs->trace);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outputs, outputs_clear)

static void on_progress(size_t n_ended, void *data)
{
    Meter *meter = data;
    int64_t now_ns = clock_now_ns();

    if (now_ns < meter->next_ns)
        return;
    meter->next_ns = now_ns + (meter->is_terminal ? TERMINAL_PROGRESS_NS : LOG_PROGRESS_NS);
    meter->is_shown = meter->is_terminal;
    fprintf(stderr, "fairslice: simulating %s: %zu of %zu jobs have ended (%zu%%)%c", meter->policy,
            n_ended, meter->n_jobs, 100 * n_ended / meter->n_jobs,
            meter->is_terminal ? '\r' : '\n');
}

static Outcome *run_policy(const Options *options, Policy policy, const Trace *trace, Meter *meter,
                           GError **error)
{
    g_autoptr(Outcome) outcome = outcome_new(trace, options->setting.cluster, options->report_path);

    meter->policy = policy_name(policy);
    outcome->on_progress = options->is_quiet ? NULL : on_progress;
    outcome->progress_data = meter;

    bool has_run = engine_run(policy, &options->engine, outcome, error);
    if (meter->is_shown)
        fputs("\033[K", stderr);
    if (!has_run)
        return NULL;
    outcome_finish(outcome);
    return g_steal_pointer(&outcome);
}

static bool compare_policies(const Options *options, const Trace *trace, Outputs *outputs,
                             GError **error)
{
    Meter meter = {.n_jobs = trace->n_jobs,
                   .is_terminal = isatty(STDERR_FILENO),
                   .next_ns = clock_now_ns() + FIRST_PROGRESS_NS};
    FILE *csv = outputs->csv.file, *report = outputs->report.file;
    g_autoptr(json_t) results = json_array();
    g_autoptr(json_t) runs = json_array();

    if (csv)
        csv_write_header(csv);
    for (unsigned i = 0; i < options->n_policies; i++) {
        g_autoptr(Outcome) outcome =
            run_policy(options, options->policies[i], trace, &meter, error);
        g_autoptr(json_t) result = summary_new_result(options->policies[i]);
        g_autoptr(json_t) curves = report ? json_object() : NULL;

        if (!outcome)
            return false;
        results_add(outcome, result, curves);
        summary_add_setting(result, options, trace);
        json_array_append(results, result);
        if (csv)
            csv_write_jobs(csv, meter.policy, outcome);
        if (report)
            json_array_append_new(runs, report_describe_run(outcome, result, curves));
    }
    if (options->json)
        print_json(results);
    else if (csv != stdout && report != stdout)
        summary_print(options, trace, results);

    g_autoptr(json_t) sentences = summary_sentences(options, trace);
    return output_commit(&outputs->csv, error) &&
           (!report || report_write(report, sentences, runs, error)) &&
           output_commit(&outputs->report, error);
}

static bool open_outputs(const Options *options, Outputs *outputs, GError **error)
{
    const char *paths[] = {options->csv_path, options->report_path, options->write_trace_path};
    const char *inputs[] = {options->speeds_path, options->profiles_path, options->nodes_path};
    Output *each[] = {&outputs->csv, &outputs->report, &outputs->trace};
    g_autoptr(GPtrArray) taken = g_ptr_array_copy(options->traces, NULL, NULL);
    unsigned n_on_stdout = options->json;

    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        if (inputs[i])
            g_ptr_array_insert(taken, 0, (char *)inputs[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (!output_open(each[i], paths[i], (const char *const *)taken->pdata, error))
            return false;
        if (paths[i])
            g_ptr_array_insert(taken, 0, (char *)paths[i]);
        n_on_stdout += each[i]->file == stdout;
    }
    return n_on_stdout <= 1 ||
           fail(error, ERROR_USAGE, "only one of --json, --csv and --report can go to stdout");
}

static bool write_trace(const Options *options, const Trace *trace, Output *output, GError **error)
{
    g_autofree char *skipped = trace_describe_skipped(trace);

    if (*skipped)
        say("skipped: %s", skipped);
    csv_write_trace(output->file, trace, options->setting.cluster);
    return output_commit(output, error);
}

static bool simulate(Options *options, GError **error)
{
    TraceSetting *setting = &options->setting;
    g_autoptr(Cluster) cluster = options->gpus
                                     ? cluster_parse(options->gpus, options->gpus_per_node, error)
                                     : cluster_read_nodes(options->nodes_path, error);
    g_auto(Outputs) outputs = {0};
    g_autoptr(SpeedTable) speeds = NULL;
    g_autoptr(GHashTable) profiles = NULL;

    if (!cluster && options->gpus)
        g_prefix_error(error, "--gpus: ");
    if (!cluster || !open_outputs(options, &outputs, error) ||
        (options->speeds_path &&
         !(speeds = speed_table_read(options->speeds_path, cluster, error))) ||
        (options->profiles_path && !(profiles = profiles_read(options->profiles_path, error))))
        return false;
    setting->cluster = cluster;
    setting->speeds = speeds;
    setting->profiles = profiles;

    g_autoptr(Trace) trace =
        options->recipe.n_jobs
            ? trace_generate(&options->recipe, setting, error)
            : trace_load((const char *const *)options->traces->pdata, setting, error);
    if (!trace)
        return false;
    return outputs.trace.file ? write_trace(options, trace, &outputs.trace, error)
                              : compare_policies(options, trace, &outputs, error);
}

int main(int argc, char **argv)
{
    static char title[] = "fairslice simulate";
    g_autoptr(GError) error = NULL;

    argp_err_exit_status = EXIT_USAGE;
    argv[0] = title;

    g_auto(Options) options = options_parse(argc, argv);
    if (simulate(&options, &error) && (fflush(stdout) != 0 || ferror(stdout)))
        error_set_errno(&error, "cannot write to stdout");
    return error ? error_report(error) : EXIT_SUCCESS;
}
