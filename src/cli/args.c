/* One argp parser for all the simple commands. */
#include "cli/args.h"

#include <string.h>

#include "client/client.h"
#include "util/command_line.h"
#include "util/error.h"
#include "util/text.h"

void args_refuse(const struct argp_state *state, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *safe = text_safe(message);
    argp_error(state, "%s", safe);
}

static bool read_index(const char *text, int64_t *index)
{
    return g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, index, NULL);
}

/* Takes "4", or "[4-99]" as ps prints it. */
static bool read_tasks(const char *text, TaskRange *tasks)
{
    if (*text != '[' || !g_str_has_suffix(text, "]"))
        return read_index(text, &tasks->first);

    g_autofree char *inside = g_strndup(text + 1, strlen(text) - 2);
    g_auto(GStrv) ends = g_strsplit(inside, "-", 2);
    return g_strv_length(ends) == 2 && read_index(ends[0], &tasks->first) &&
           read_index(ends[1], &tasks->last) && tasks->first <= tasks->last;
}

static void add_id(Args *args, const char *text, const struct argp_state *state)
{
    g_auto(GStrv) parts = g_strsplit(text, "_", 2);
    TaskRange tasks = {-1, -1};
    int64_t id = 0;

    if (args->id_count == IDS_NONE || (args->id_count == IDS_ONE && args->ids->len == 1))
        args_refuse(state, "unexpected argument '%s'", text);
    if (!*text || !g_ascii_string_to_signed(parts[0], 10, 1, G_MAXINT64, &id, NULL) ||
        (parts[1] && !read_tasks(parts[1], &tasks)))
        args_refuse(state, "'%s' is not a job id; 'fairslice ps' lists them", text);
    if (args->id_count == IDS_ONE && tasks.last >= 0)
        args_refuse(state, "this takes one job; give the array's id, or a task's such as %s_%d",
                    parts[0], (int)tasks.first);
    g_array_append_val(args->ids, id);
    g_array_append_val(args->tasks, tasks);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    Args *args = state->input;

    switch (key) {
    case OPTION_JSON:
        args->json = true;
        return 0;
    case OPTION_TO:
        args->to = value;
        return 0;
    case OPTION_RESET:
        args->reset = true;
        return 0;
    case OPTION_ME:
        args->me = true;
        return 0;
    case 'a':
        args->all = true;
        return 0;
    case 'f':
        args->follow = true;
        return 0;
    case ARGP_KEY_ARG:
        add_id(args, value, state);
        return 0;
    case ARGP_KEY_END:
        if (args->me && args->ids->len > 0)
            args_refuse(state, "give job ids or --me, not both");
        if (args->id_count != IDS_NONE && !args->me && args->ids->len == 0)
            args_refuse(state, "give a job id; 'fairslice ps' lists them");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

Args args_parse(int argc, char **argv, IdCount id_count, const struct argp_option *options,
                const char *doc)
{
    static const char *const USAGE[] = {[IDS_NONE] = NULL, [IDS_ONE] = "ID", [IDS_SOME] = "ID..."};
    struct argp argp = {
        .options = options, .parser = parse_option, .args_doc = USAGE[id_count], .doc = doc};
    Args args = {.id_count = id_count,
                 .ids = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                 .tasks = g_array_new(FALSE, FALSE, sizeof(TaskRange))};

    command_line_parse(&argp, argc, argv, 0, &args);
    return args;
}

static bool add_task(GArray *ids, const Endpoint *endpoint, int64_t array, int64_t index,
                     GError **error)
{
    g_autofree char *path =
        g_strdup_printf("/v1/jobs/%" G_GINT64_FORMAT "?task=%" G_GINT64_FORMAT, array, index);
    g_autoptr(json_t) task = client_get(endpoint, path, error);
    int64_t id = json_get_int(task, "id");

    if (task)
        g_array_append_val(ids, id);
    return task != NULL;
}

static bool add_tasks(GArray *ids, const Endpoint *endpoint, int64_t array, TaskRange range,
                      GError **error)
{
    g_autofree char *path = g_strdup_printf("/v1/jobs?brief=1&array=%" G_GINT64_FORMAT, array);
    g_autoptr(json_t) tasks = client_get(endpoint, path, error);
    unsigned n_before = ids->len;

    if (!tasks)
        return false;
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        int64_t id = json_get_int(json_array_get(tasks, i), "id");
        int64_t index = json_get_int(json_array_get(tasks, i), "array_index");

        if (index >= range.first && index <= range.last)
            g_array_append_val(ids, id);
    }
    return ids->len > n_before ||
           fail(error, ERROR_NOT_FOUND, "array %" G_GINT64_FORMAT " has no task from %d to %d",
                array, (int)range.first, (int)range.last);
}

/* An array's tasks are neighbours in the list, and the array stands for them. */
static bool add_own_jobs(GArray *ids, const Endpoint *endpoint, GError **error)
{
    g_autoptr(json_t) jobs = client_get(endpoint, "/v1/jobs?brief=1&me=1", error);

    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        int64_t id = json_get_int(job, json_has(job, "array_id") ? "array_id" : "id");

        if (ids->len == 0 || g_array_index(ids, int64_t, ids->len - 1) != id)
            g_array_append_val(ids, id);
    }
    return jobs != NULL;
}

bool args_resolve(Args *args, const Endpoint *endpoint, GError **error)
{
    g_autoptr(GArray) given = g_steal_pointer(&args->ids);

    args->ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (unsigned i = 0; i < given->len; i++) {
        int64_t id = g_array_index(given, int64_t, i);
        TaskRange tasks = g_array_index(args->tasks, TaskRange, i);

        if (tasks.first < 0)
            g_array_append_val(args->ids, id);
        else if (tasks.last < 0 ? !add_task(args->ids, endpoint, id, tasks.first, error)
                                : !add_tasks(args->ids, endpoint, id, tasks, error))
            return false;
    }
    return !args->me || add_own_jobs(args->ids, endpoint, error);
}

void args_clear(Args *args)
{
    g_array_unref(args->tasks);
    g_array_unref(args->ids);
}
