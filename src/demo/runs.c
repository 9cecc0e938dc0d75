/* Runs the examples as jobs, with the commands that a user would type. */
#include "demo/runs.h"

#include <inttypes.h>
#include <math.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/install.h"

#define BATCH_PATIENCE_NS (90 * NS_PER_S)
/* Should the demo be killed outright, a GPU that it has reserved comes free after this long. */
#define RESERVATION_S "180"

static void add_words(GStrvBuilder *args, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);

    for (char **word = words; *word; word++)
        g_strv_builder_add(args, *word);
}

static int64_t submit(Stage *stage, const char *const *args, GError **error)
{
    g_autofree char *output = stage_call(stage, args, error);
    int64_t id = 0;

    if (output && g_ascii_string_to_signed(g_strchomp(output), 10, 1, INT64_MAX, &id, error))
        g_array_append_val(stage->job_ids, id);
    return id;
}

int64_t reserve_gpu(Stage *stage, GError **error)
{
    return submit(stage, ARGS("submit", "-J", "demo-spare", "--", "sleep", RESERVATION_S), error);
}

static bool submit_run(Run *run, Stage *stage, const char *start_file, GError **error)
{
    g_auto(GStrv) command = g_strsplit(run->command, " ", 2);
    g_autofree char *examples = install_private_path("examples");
    g_autofree char *program = g_build_filename(examples, command[0], NULL);
    g_autofree char *naming = g_strdup_printf("submit -J demo-%s", run->name);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    add_words(builder, naming);
    add_words(builder, run->options);
    g_strv_builder_add(builder, "--");
    g_strv_builder_add(builder, program);
    add_words(builder, command[1]);
    if (start_file) {
        g_strv_builder_add(builder, "--start-file");
        g_strv_builder_add(builder, start_file);
    }
    g_auto(GStrv) args = g_strv_builder_end(builder);

    run->start_s = run->end_s = NAN;
    run->id = submit(stage, (const char *const *)args, error);
    return run->id != 0;
}

/* Each spin creates a file beside @start_file once it is set up. Starts them when all have. */
static bool start_if_ready(const Batch *batch, const char *start_file, GError **error)
{
    g_autofree char *folder_path = g_path_get_dirname(start_file);
    g_autoptr(GDir) folder = g_dir_open(folder_path, 0, error);
    unsigned n_files = 0;

    if (!folder)
        return false;
    while (g_dir_read_name(folder))
        n_files++;
    if (n_files != batch->n_runs || g_file_test(start_file, G_FILE_TEST_EXISTS))
        return true;

    g_autofree char *start = g_strdup_printf("%" PRId64 "\n", clock_now_ns() + 100 * NS_PER_MS);

    return g_file_set_contents_full(start_file, start, -1, G_FILE_SET_CONTENTS_NONE, 0644, error);
}

static const json_t *find_job(const json_t *jobs, int64_t id)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        if (json_get_int(json_array_get(jobs, i), "id") == id)
            return json_array_get(jobs, i);
    }
    return NULL;
}

static bool collect(Run *run, Stage *stage, GError **error)
{
    g_autofree char *id = g_strdup_printf("%" PRId64, run->id);
    g_autoptr(json_t) job = stage_ask(stage, ARGS("show", "--json", id), error);

    if (!job || !(run->output = stage_call(stage, ARGS("logs", id), error)))
        return false;
    if (g_strcmp0(json_get_string(job, "state"), "completed") != 0)
        return fail(error, ERROR_FAILED, "the job '%s' ended as %s: %s", run->command,
                    json_get_string(job, "state"), g_strchomp(run->output));
    run->gpu = json_integer_value(json_array_get(json_object_get(job, "gpus"), 0));
    for (unsigned i = 0; i < stage->job_ids->len; i++) {
        if (g_array_index(stage->job_ids, int64_t, i) == run->id)
            g_array_remove_index(stage->job_ids, i);
    }
    return true;
}

/* Notes which jobs have started or ended since the last look. */
static bool look(Batch *batch, Stage *stage, int64_t submitted_ns, GError **error)
{
    g_autoptr(json_t) jobs = stage_ask(stage, ARGS("ps", "--json"), error);
    double now_s = (double)(clock_now_ns() - submitted_ns) / NS_PER_S;

    for (unsigned i = 0; jobs && i < batch->n_runs; i++) {
        Run *run = &batch->runs[i];
        const json_t *job = find_job(jobs, run->id);

        if (isnan(run->start_s) && g_strcmp0(json_get_string(job, "state"), "pending") != 0)
            run->start_s = now_s;
        if (!job && !run->output) {
            run->end_s = now_s;
            if (!collect(run, stage, error))
                return false;
        }
    }
    return jobs != NULL;
}

static bool has_ended(const Batch *batch)
{
    for (unsigned i = 0; i < batch->n_runs; i++) {
        if (!batch->runs[i].output)
            return false;
    }
    return true;
}

bool batch_run(Batch *batch, Stage *stage, GError **error)
{
    g_autofree char *start_file = NULL;
    const int64_t submitted_ns = clock_now_ns();

    if (batch->in_step) {
        g_autofree char *folder = g_build_filename(stage->folder, "start-XXXXXX", NULL);

        if (!g_mkdtemp(folder))
            return fail_errno(error, "cannot write in %s", stage->folder);
        start_file = g_build_filename(folder, "start", NULL);
    }
    for (unsigned i = 0; i < batch->n_runs; i++) {
        if (!submit_run(&batch->runs[i], stage, start_file, error))
            return false;
    }
    while (look(batch, stage, submitted_ns, error)) {
        if (has_ended(batch))
            return true;
        if (start_file && !start_if_ready(batch, start_file, error))
            return false;
        if (!stage_pause(submitted_ns + BATCH_PATIENCE_NS, "the jobs to end", error))
            return false;
    }
    return false;
}

double batch_seconds(const Batch *batch)
{
    double seconds = 0;

    for (unsigned i = 0; i < batch->n_runs; i++)
        seconds = MAX(seconds, batch->runs[i].end_s);
    return seconds;
}

void batch_clear(Batch *batch)
{
    for (unsigned i = 0; i < batch->n_runs; i++)
        g_clear_pointer(&batch->runs[i].output, g_free);
}

json_t *run_report(const Run *run, GError **error)
{
    const char *start = strrchr(run->output, '{');
    json_t *report = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;

    if (!report)
        error_set(error, ERROR_FAILED, "the job '%s' printed no report", run->command);
    return report;
}

char *run_value(const Run *run, const char *key, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(run->output, "\n", -1);

    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, key))
            return g_strchug(g_strdup(*line + strlen(key)));
    }
    error_set(error, ERROR_FAILED, "the job '%s' printed no %s", run->command, key);
    return NULL;
}
