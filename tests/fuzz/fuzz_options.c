/* What users type: values, command lines and scripts, and the parts of a submission. */
#include "allocate/command/gpus_option.h"
#include "cli/commands.h"
#include "cli/image.h"
#include "cli/script.h"
#include "command.h"
#include "daemon/store/launch.h"
#include "harness.h"
#include "job/dependency.h"
#include "job/job_array.h"
#include "simulate/cluster.h"
#include "util/command_line.h"
#include "util/text.h"
#include "util/units.h"

static void read_units(const char *text, size_t size)
{
    GError *error = NULL;
    uint64_t bytes = 0, bytes_again = 0;
    double number = 0, again = 0;
    int64_t time = 0;

    if (check_outcome(size_parse(text, &bytes, &error), &error)) {
        g_assert_true(bytes > 0 && bytes <= MAX_SIZE_BYTES);
        /* What is shown can be asked for, and is never more than there is. */
        g_assert_true(bytes < KIB || size_parse(size_format(bytes).text, &bytes_again, NULL));
        g_assert_true(bytes_again <= bytes);
    }
    if (check_outcome(duration_parse(text, &number, &error), &error)) {
        g_assert_true(duration_parse(duration_format(number).text, &again, NULL));
        g_assert_true(again == floor(number));
    }
    if (check_outcome(percent_parse(text, &number, &error), &error))
        g_assert_true(number > 0 && number <= 1);
    if (date_parse(text, &time))
        g_assert_true(*date_format((double)time).text);
}

static void read_text(const char *text, size_t size)
{
    g_autofree char *safe = text_safe(text), *again = text_safe(safe);
    g_autofree char *cut = text_shorten(safe, 10), *cell = text_csv_cell(text);
    g_autoptr(json_t) value = json_from_bytes(text);
    g_autofree char *bytes = json_to_bytes(value);

    check_printable(safe);
    check_printable(cut);
    check_printable(cell);
    g_assert_cmpstr(again, ==, safe);
    g_assert_cmpuint(text_width(cut), <=, 10);
    g_assert_null(strchr("=+-@", cell[1]));
    g_assert_cmpstr(bytes, ==, text);
}

static void read_gpus(const char *text, size_t size)
{
    GError *error = NULL;
    g_autoptr(Cluster) cluster = cluster_parse(text, 64, &error);
    Supply supply = {0};

    if (check_outcome(cluster, &error))
        g_assert_true(cluster->gpus[cluster->n_gpus - 1].type == cluster->n_types - 1);
    check_outcome(gpus_option_parse(&supply, text, &error), &error);
}

static void read_array(const char *text, size_t size)
{
    GError *error = NULL;
    g_autoptr(JobArray) array = job_array_parse(text, &error);

    if (!check_outcome(array, &error))
        return;

    g_autoptr(json_t) stored = job_array_to_json(array);
    g_autoptr(JobArray) again = job_array_from_json(stored);
    unsigned n_tasks = array->indices->len;
    g_assert_true(n_tasks > 0 && n_tasks <= ARRAY_MAX_TASKS);
    g_assert_true(again && again->limit == array->limit && again->indices->len == n_tasks);
    g_assert_true(job_array_task_id(0, again->indices,
                                    g_array_index(array->indices, unsigned, n_tasks - 1)) ==
                  n_tasks);
}

static void read_dependency(const char *text, size_t size)
{
    GError *error = NULL;
    g_autoptr(Dependency) dependency = dependency_parse(text, &error);

    if (!check_outcome(dependency, &error))
        return;

    g_autofree char *stored = dependency_to_text(dependency);
    g_autoptr(Dependency) again = dependency_parse(stored, NULL);
    g_autofree char *stored_again = dependency_to_text(again);
    g_assert_cmpstr(stored_again, ==, stored);
}

/* A request that is accepted must come back from the store. */
static void check_request(json_t *object)
{
    GError *error = NULL;
    Request request, again;

    if (check_outcome(request_from_json(&request, object, &error), &error)) {
        g_autoptr(json_t) written = request_to_json(&request);
        g_autofree char *text = json_to_text(written, false);
        g_autoptr(json_t) stored = fuzz_json(text, strlen(text));

        g_assert_true(stored && request_from_json(&again, stored, NULL));
        g_assert_true(again.demand.n_gpus == request.demand.n_gpus);
        g_assert_true(demand_is_whole(&again.demand) == demand_is_whole(&request.demand));
        request_clear(&again);
    }
    request_clear(&request);
}

static void read_request(const char *text, size_t size)
{
    g_autoptr(json_t) object = fuzz_json(text, size);

    check_request(object);
}

static void read_program(const char *text, size_t size)
{
    GError *error = NULL;
    g_autoptr(json_t) program = fuzz_json(text, size);
    g_autoptr(Launch) launch = launch_from_program(program, &error);

    if (!check_outcome(launch, &error))
        return;

    g_autofree char *stored = launch_to_text(launch);
    g_autoptr(Launch) again = launch_from_text(stored, &error);
    g_assert_no_error(error);

    g_autofree char *stored_again = launch_to_text(again);
    g_assert_cmpstr(stored_again, ==, stored);
}

static void read_script(const char *text, size_t size)
{
    GError *error = NULL;
    g_auto(Script) script = {0};

    if (!check_outcome(script_read(&script, fuzz_file(text, size), false, &error), &error) ||
        !script.text)
        return;
    g_assert_true(*script.interpreter[0]);
    check_request(script.options.request);
    check_outcome(image_check_escape(&script.options, script.interpreter, script.text, &error),
                  &error);
}

/* The other commands share these ones' parsers. */
static void read_command_line(const char *text, size_t size)
{
    static const NamedCommand COMMANDS[] = {
        {"submit", command_submit},
        {"update", command_update},
        {"cancel", command_cancel},
        {"ps", command_ps},
        {"usage", command_usage},
        {"reserve", command_reserve},
        {"clean", command_clean},
        {"drain", command_drain},
        {"exec", command_exec},
        {"kernel", command_kernel},
        {"migrate", command_migrate},
        {"daemon", command_daemon},
        {0},
    };

    try_command_line(COMMANDS, text);
}

const Parser PARSERS[] = {
    {"units", read_units},
    {"text", read_text},
    {"gpus", read_gpus},
    {"array", read_array},
    {"dependency", read_dependency},
    {"request", read_request},
    {"program", read_program},
    {"script", read_script},
    {"command", read_command_line},
    {0},
};
