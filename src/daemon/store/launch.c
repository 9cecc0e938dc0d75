/* A launch as JSON: from a client, and to and from the store. */
#include "daemon/store/launch.h"

#include <limits.h>
#include <string.h>

#include "util/error.h"

static bool read_path(const json_t *value, const char *key, char **path, GError **error)
{
    if (!value || json_is_null(value))
        return true;
    g_free(*path);
    *path = json_to_bytes(value);
    if (!*path || !g_path_is_absolute(*path) || strlen(*path) >= PATH_MAX)
        return fail(error, ERROR_USAGE, "\"%s\" must be an absolute path of under %d bytes", key,
                    PATH_MAX);
    return true;
}

static bool read_text(const json_t *value, const char *key, char **text, GError **error)
{
    if (!value || json_is_null(value))
        return true;
    g_free(*text);
    *text = json_to_bytes(value);
    if (!*text)
        return fail(error, ERROR_USAGE, "\"%s\" must be a string", key);
    if (!**text)
        g_clear_pointer(text, g_free);
    return true;
}

static bool read_script(Launch *launch, const json_t *script, const json_t *interpreter,
                        GError **error)
{
    launch->interpreter = json_to_strv(interpreter);
    if (!read_text(script, "script", &launch->script, error))
        return false;
    return !launch->script || (launch->interpreter && launch->interpreter[0]) ||
           fail(error, ERROR_USAGE, "a \"script\" needs an \"interpreter\" of one string or more");
}

static bool read_input(Launch *launch, const char *name, int n_rows, int n_columns, GError **error)
{
    launch->n_rows = (uint16_t)CLAMP(n_rows, 0, UINT16_MAX);
    launch->n_columns = (uint16_t)CLAMP(n_columns, 0, UINT16_MAX);
    for (launch->input = INPUT_NONE; launch->input < N_INPUTS; launch->input++) {
        if (g_strcmp0(name, input_name(launch->input)) == 0)
            return true;
    }
    return fail(error, ERROR_USAGE, "\"input\" must be pipe, terminal or tether");
}

static bool read_container(Container *container, json_t *object, GError **error)
{
    static const char *const KINDS[] = {"apptainer", "podman", "docker", NULL};
    json_t *image = NULL, *runtime = NULL, *args = NULL;
    const char *kind = NULL;

    if (!object)
        return true;
    if (json_unpack(object, "{s:o s:o s:s s?o !}", "image", &image, "runtime", &runtime, "kind",
                    &kind, "args", &args) == 0) {
        container->image = json_to_bytes(image);
        container->kind = g_strdup(kind);
        container->args = args ? json_to_strv(args) : g_new0(char *, 1);
    }
    if (!container->image || !container->args || json_is_null(runtime) ||
        !g_strv_contains(KINDS, kind))
        return fail(error, ERROR_USAGE,
                    "a \"container\" needs an \"image\", the path of a \"runtime\", and that one's "
                    "\"kind\": apptainer, podman or docker");
    return read_path(runtime, "runtime", &container->runtime, error);
}

static bool read_program(Launch *launch, json_t *program, GError **error)
{
    json_t *argv = NULL, *env = NULL, *folder = NULL, *out = NULL, *err = NULL;
    json_t *script = NULL, *interpreter = NULL, *on_end = NULL, *container = NULL;
    const char *input = NULL;
    json_int_t mask = 022;
    int splits_logs = false, appends = false, n_rows = 0, n_columns = 0;
    json_error_t cause;

    if (json_unpack_ex(program, &cause, JSON_STRICT,
                       "{s:o s:o s?o s?I s?o s?o s?b s?o s?o s?o s?s s?i s?i s?o s?b}", "argv",
                       &argv, "cwd", &folder, "env", &env, "umask", &mask, "stdout", &out, "stderr",
                       &err, "split_logs", &splits_logs, "script", &script, "interpreter",
                       &interpreter, "on_end", &on_end, "input", &input, "rows", &n_rows, "columns",
                       &n_columns, "container", &container, "append", &appends) < 0)
        return fail(error, ERROR_USAGE, "malformed \"program\": %s", cause.text);

    launch->argv = json_to_strv(argv);
    launch->env = env ? json_to_strv(env) : g_new0(char *, 1);
    launch->umask = (unsigned)mask;
    launch->splits_logs = splits_logs;
    launch->appends = appends;
    if (!launch->argv || !launch->argv[0])
        return fail(error, ERROR_USAGE, "\"argv\" must be an array of one string or more");
    if (!launch->env)
        return fail(error, ERROR_USAGE, "\"env\" must be an array of NAME=VALUE strings");
    if (mask < 0 || mask > 0777)
        return fail(error, ERROR_USAGE, "\"umask\" must lie between 0 and 511");
    if (json_is_null(folder))
        return fail(error, ERROR_USAGE, "\"cwd\" must be an absolute path");
    return read_path(folder, "cwd", &launch->folder, error) &&
           read_path(out, "stdout", &launch->stdout_path, error) &&
           read_path(err, "stderr", &launch->stderr_path, error) &&
           read_text(on_end, "on_end", &launch->on_end, error) &&
           read_input(launch, input, n_rows, n_columns, error) &&
           read_container(&launch->container, container, error) &&
           read_script(launch, script, interpreter, error);
}

bool launch_update(Launch *launch, json_t *changes, GError **error)
{
    json_t *folder = NULL, *out = NULL, *err = NULL, *on_end = NULL;
    int appends = launch->appends;
    json_error_t cause;

    if (json_unpack_ex(changes, &cause, JSON_STRICT, "{s?o s?o s?o s?o s?b}", "cwd", &folder,
                       "stdout", &out, "stderr", &err, "on_end", &on_end, "append", &appends) < 0)
        return fail(error, ERROR_USAGE, "malformed \"program\": %s", cause.text);
    launch->appends = appends;
    if (!read_path(folder, "cwd", &launch->folder, error))
        return false;
    if (folder && g_environ_getenv(launch->env, "PWD"))
        launch->env = g_environ_setenv(launch->env, "PWD", launch->folder, TRUE);
    return read_path(out, "stdout", &launch->stdout_path, error) &&
           read_path(err, "stderr", &launch->stderr_path, error) &&
           read_text(on_end, "on_end", &launch->on_end, error);
}

Launch *launch_from_program(json_t *program, GError **error)
{
    g_autoptr(Launch) launch = g_new0(Launch, 1);

    launch->groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
    return read_program(launch, program, error) ? g_steal_pointer(&launch) : NULL;
}

void launch_free(Launch *launch)
{
    g_strfreev(launch->argv);
    g_strfreev(launch->env);
    g_strfreev(launch->interpreter);
    g_free(launch->container.image);
    g_free(launch->container.runtime);
    g_free(launch->container.kind);
    g_strfreev(launch->container.args);
    g_free(launch->script);
    g_free(launch->on_end);
    g_free(launch->folder);
    g_free(launch->stdout_path);
    g_free(launch->stderr_path);
    g_array_unref(launch->groups);
    g_free(launch);
}

static json_t *container_to_json(const Container *container)
{
    return json_pack("{s:o s:o s:s s:o}", "image", json_from_bytes(container->image), "runtime",
                     json_from_bytes(container->runtime), "kind", container->kind, "args",
                     json_from_strv(container->args));
}

char *launch_to_text(const Launch *launch)
{
    json_t *groups = json_array(), *limits = json_array();
    json_t *program =
        json_pack("{s:o s:o s:o s:i s:o s:o s:b}", "argv", json_from_strv(launch->argv), "env",
                  json_from_strv(launch->env), "cwd", json_from_bytes(launch->folder), "umask",
                  launch->umask, "stdout", json_from_bytes(launch->stdout_path), "stderr",
                  json_from_bytes(launch->stderr_path), "split_logs", launch->splits_logs);

    if (launch->script) {
        json_object_set_new(program, "script", json_from_bytes(launch->script));
        json_object_set_new(program, "interpreter", json_from_strv(launch->interpreter));
    }
    if (launch->input != INPUT_NONE)
        json_object_update_new(program,
                               json_pack("{s:s s:i s:i}", "input", input_name(launch->input),
                                         "rows", launch->n_rows, "columns", launch->n_columns));
    if (launch->container.image)
        json_object_set_new(program, "container", container_to_json(&launch->container));
    if (launch->appends)
        json_object_set_new(program, "append", json_true());
    if (launch->on_end)
        json_object_set_new(program, "on_end", json_from_bytes(launch->on_end));
    for (unsigned i = 0; i < launch->groups->len; i++)
        json_array_append_new(groups, json_integer(g_array_index(launch->groups, gid_t, i)));
    for (unsigned i = 0; i < launch->limits.n_limits; i++) {
        const struct rlimit *limit = &launch->limits.limits[i];

        json_array_append_new(
            limits, json_pack("[I I]", (json_int_t)limit->rlim_cur, (json_int_t)limit->rlim_max));
    }

    g_autoptr(json_t) root = json_pack("{s:o s:I s:o s:o}", "program", program, "gid",
                                       (json_int_t)launch->gid, "groups", groups, "limits", limits);
    return json_to_text(root, false);
}

Launch *launch_from_text(const char *text, GError **error)
{
    g_autoptr(json_t) root = json_loads(text, 0, NULL);
    json_t *program = NULL, *groups = NULL, *limits = NULL;
    json_int_t gid = 0;

    if (json_unpack(root, "{s:o s:I s:o s:o}", "program", &program, "gid", &gid, "groups", &groups,
                    "limits", &limits) < 0) {
        error_set(error, ERROR_FAILED, "the job's stored command is damaged; submit it again");
        return NULL;
    }

    Launch *launch = launch_from_program(program, error);
    if (!launch)
        return NULL;
    launch->gid = (gid_t)gid;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        gid_t group = (gid_t)json_integer_value(json_array_get(groups, i));

        g_array_append_val(launch->groups, group);
    }
    launch->limits.n_limits = MIN(json_array_size(limits), KEEPER_N_LIMITS);
    for (unsigned i = 0; i < launch->limits.n_limits; i++) {
        const json_t *pair = json_array_get(limits, i);

        launch->limits.limits[i] = (struct rlimit){
            .rlim_cur = (rlim_t)json_integer_value(json_array_get(pair, 0)),
            .rlim_max = (rlim_t)json_integer_value(json_array_get(pair, 1)),
        };
    }
    return launch;
}
