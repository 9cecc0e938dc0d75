/* fairslice ps */
#include <stdlib.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/print.h"
#include "util/error.h"

#define NAME_WIDTH 16
#define USER_WIDTH 8

static const char DOC[] =
    "List the jobs that are running or waiting.\v"
    "MEMORY is the GPU memory in use (for a job that has ended, its peak) and its cap. A '!' marks "
    "a job with warnings, which 'fairslice show' prints. DONE is its progress, and LEFT the "
    "predicted time until it ends.";

static const struct argp_option OPTIONS[] = {
    {"all", 'a', NULL, 0, "Include jobs that have ended", 0},
    ARGP_JSON,
    {0},
};

static void add_memory(Table *table, const json_t *job)
{
    UnitText used = brief_size(job, job_is_over(job) ? "gpu_mem_peak_bytes" : "gpu_mem_used_bytes");
    int64_t n_gpus = json_get_int(job, "n_gpus");

    if (n_gpus == 0)
        table_add(table, 0, "-");
    else if (!json_has(job, "gpu_mem_bytes"))
        table_add(table, 0, "%s/all", used.text);
    else if (n_gpus == 1 || job_is_over(job))
        table_add(table, 0, "%s/%s", used.text, brief_size(job, "gpu_mem_bytes").text);
    else
        table_add(table, 0, "%s/%dx%s", used.text, (int)n_gpus,
                  brief_size(job, "gpu_mem_bytes").text);
}

static void add_job(Table *table, const json_t *job)
{
    const char *mark = json_array_size(json_object_get(job, "warnings")) > 0 ? "!" : "";
    g_autofree char *gpus = join_numbers(json_object_get(job, "gpus"));

    table_start_row(table);
    table_add(table, 0, "%" G_GINT64_FORMAT, json_get_int(job, "id"));
    table_add(table, NAME_WIDTH, "%s", json_get_string(job, "name"));
    table_add(table, USER_WIDTH, "%s", json_get_string(job, "user"));
    if (job_is_in_state(job, "failed") && json_has(job, "exit_code"))
        table_add(table, 0, "failed:%d%s", (int)json_get_int(job, "exit_code"), mark);
    else
        table_add(table, 0, "%s%s", json_get_string(job, "state"), mark);
    if (!json_has(job, "started_at") && json_has(job, "reason")) {
        table_add(table, 0, "%s", json_get_string(job, "reason"));
        return;
    }
    table_add(table, 0, "%s", gpus);
    add_memory(table, job);
    table_add(table, 0, "%s", duration_format(json_get_number(job, "run_time_s")).text);
    table_add(table, 0, "%s", duration_format(json_get_number(job, "gpu_time_s")).text);
    if (json_has(job, "progress"))
        table_add(table, 0, "%d%%", (int)(100 * json_get_number(job, "progress")));
    else
        table_add(table, 0, "-");
    if (json_has(job, "predicted_remaining_s"))
        table_add(table, 0, "%s",
                  duration_format(json_get_number(job, "predicted_remaining_s")).text);
    else
        table_add(table, 0, "-");
}

int command_ps(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_NONE, OPTIONS, DOC);
    g_autoptr(GError) error = NULL;
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);
    g_autoptr(json_t) jobs =
        endpoint ? client_get(endpoint, args.all ? "/v1/jobs?all=1" : "/v1/jobs", &error) : NULL;

    if (error_is(error, ERROR_NOT_FOUND))
        jobs = json_array();
    if (!jobs)
        return error_report(error);
    if (args.json) {
        print_json(jobs);
        return EXIT_SUCCESS;
    }

    g_autoptr(Table) table = table_new("ID NAME USER STATE GPUS MEMORY TIME GPU-TIME DONE LEFT");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        add_job(table, json_array_get(jobs, i));
    table_print(table);
    return EXIT_SUCCESS;
}
