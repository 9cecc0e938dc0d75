/* The table of settings, and the reader of config files. */
#include "util/config.h"

#include <stddef.h>
#include <string.h>

#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

#define GROUP "daemon"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef enum {
    KIND_TEXT,
    KIND_PATH,
    KIND_SECONDS,
    KIND_VARIABLES,
} Kind;

typedef struct {
    const char *key;
    Kind kind;
    size_t offset;
} Setting;

static const Setting SETTINGS[] = {
    {"socket", KIND_PATH, offsetof(Config, socket)},
    {"state_dir", KIND_PATH, offsetof(Config, state_dir)},
    {"page_dir", KIND_PATH, offsetof(Config, page_dir)},
    {"note", KIND_TEXT, offsetof(Config, note)},
    {"emulate", KIND_TEXT, offsetof(Config, emulate)},
    {"job_env", KIND_VARIABLES, offsetof(Config, job_env)},
    {"job_env_prepend", KIND_VARIABLES, offsetof(Config, job_env_prepend)},
    {"kill_grace", KIND_SECONDS, offsetof(Config, kill_grace_s)},
    {"driver_timeout", KIND_SECONDS, offsetof(Config, driver_timeout_s)},
};

Config *config_new(void)
{
    Config *config = g_new0(Config, 1);

    config->job_env = g_ptr_array_new_with_free_func(g_free);
    config->job_env_prepend = g_ptr_array_new_with_free_func(g_free);
    config->kill_grace_s = 10;
    config->driver_timeout_s = 10;
    return config;
}

void config_free(Config *config)
{
    g_free(config->socket);
    g_free(config->state_dir);
    g_free(config->page_dir);
    g_free(config->note);
    g_free(config->emulate);
    g_ptr_array_unref(config->job_env);
    g_ptr_array_unref(config->job_env_prepend);
    g_free(config);
}

static const Setting *find_setting(const char *key, GError **error)
{
    const char *keys[G_N_ELEMENTS(SETTINGS) + 1] = {NULL};

    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        if (strcmp(SETTINGS[i].key, key) == 0)
            return &SETTINGS[i];
        keys[i] = SETTINGS[i].key;
    }

    const char *closest = text_closest(key, keys);
    g_autofree char *all = g_strjoinv(", ", (char **)keys);
    if (closest)
        error_set(error, ERROR_USAGE, "unknown key '%s'; did you mean '%s'?", key, closest);
    else
        error_set(error, ERROR_USAGE, "unknown key '%s'; the keys are %s", key, all);
    return NULL;
}

static bool set_seconds(double *field, const char *key, const char *value, GError **error)
{
    double seconds = 0;

    /* A bare number would be minutes on the command line, and be taken for seconds here. */
    if (number_parse(value, &seconds) || !duration_parse(value, &seconds, NULL) || seconds <= 0)
        return fail(error, ERROR_USAGE, "%s: '%s' is not a time above 0 with a unit, such as 10s",
                    key, value);
    *field = seconds;
    return true;
}

static bool set_text(char **field, const char *value)
{
    g_free(*field);
    *field = g_strdup(value);
    return true;
}

bool config_set(Config *config, const char *key, const char *value, GError **error)
{
    const Setting *setting = find_setting(key, error);

    if (!setting)
        return false;

    void *field = (char *)config + setting->offset;
    switch (setting->kind) {
    case KIND_TEXT:
        return set_text(field, *value ? value : NULL);
    case KIND_PATH:
        if (!g_path_is_absolute(value))
            return fail(error, ERROR_USAGE, "%s: '%s' is not an absolute path", key, value);
        return set_text(field, value);
    case KIND_SECONDS:
        return set_seconds(field, key, value, error);
    case KIND_VARIABLES:
        if (*value == '=' || value[strcspn(value, "= \t")] != '=')
            return fail(error, ERROR_USAGE, "%s: '%s' is not of the form NAME=VALUE", key, value);
        g_ptr_array_add(*(GPtrArray **)field, g_strdup(value));
        return true;
    }
    g_assert_not_reached();
}

/* GKeyFile tells no line numbers, so it is given one line at a time. */
static bool apply_line(Config *config, const char *line, GError **error)
{
    if (!*line || *line == '#' || strcmp(line, "[" GROUP "]") == 0)
        return true;
    if (*line == '[')
        return fail(error, ERROR_USAGE, "unknown group %s; the only one is [" GROUP "]", line);

    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autofree char *data = g_strconcat("[" GROUP "]\n", line, NULL);
    g_auto(GStrv) keys = NULL;
    if (g_key_file_load_from_data(file, data, strlen(data), G_KEY_FILE_KEEP_TRANSLATIONS, NULL))
        keys = g_key_file_get_keys(file, GROUP, NULL, NULL);
    if (!keys || !keys[0])
        return fail(error, ERROR_USAGE, "'%s' is not of the form key = value", line);

    const Setting *setting = find_setting(keys[0], error);
    if (!setting)
        return false;

    g_autoptr(GError) cause = NULL;
    g_auto(GStrv) values = NULL;
    if (setting->kind == KIND_VARIABLES) {
        values = g_key_file_get_string_list(file, GROUP, keys[0], NULL, &cause);
    } else {
        values = g_new0(char *, 2);
        values[0] = g_key_file_get_string(file, GROUP, keys[0], &cause);
    }
    if (cause)
        return fail(error, ERROR_USAGE, "%s: the value is not UTF-8, or has a stray backslash",
                    keys[0]);
    for (char **value = values; value && *value; value++) {
        if (!config_set(config, keys[0], g_strchug(*value), error))
            return false;
    }
    return true;
}

bool config_load(Config *config, const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = NULL;
    gsize length = 0;

    if (!g_file_get_contents(path, &text, &length, &cause))
        return fail(error, ERROR_USAGE, "cannot read the config file: %s", cause->message);
    if (strlen(text) != length)
        return fail(error, ERROR_USAGE, "%s is not text; save it as UTF-8", path);

    size_t start = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    g_auto(GStrv) lines = g_strsplit(text + start, "\n", -1);
    for (unsigned i = 0; lines[i]; i++) {
        if (!apply_line(config, g_strstrip(lines[i]), error)) {
            g_prefix_error(error, "%s:%u: ", path, i + 1);
            return false;
        }
    }
    return true;
}
