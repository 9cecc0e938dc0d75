/* The tables of settings, their defaults, and the forms of their values. */
#include "util/config.h"

#include <math.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"
#include "util/gpu_list.h"
#include "util/text.h"
#include "util/units.h"
#include "util/weight.h"

#define DAY_S 86400.0
/* The rest is for the system and for what runs outside the queue. */
#define BOOKABLE_MEM_PERCENT 95
#define MIN_BUFFER_BYTES (64 * KIB)

typedef enum {
    KIND_TEXT,
    KIND_PATH,
    KIND_SECONDS,
    KIND_PERIOD, /* seconds, or for ever */
    KIND_SIZE,
    KIND_COUNT, /* above 0 */
    KIND_QUOTA, /* from 0, or unlimited */
    KIND_WEIGHT,
    KIND_SWITCH,
    KIND_VARIABLES,
    KIND_MOVES,
    KIND_CLUSTER,
    KIND_GPU_MEM,
    KIND_GPUS,
    KIND_SHARE,
} Kind;

typedef struct {
    const char *key; /* NULL ends a table */
    Kind kind;
    size_t offset;
} Setting;

static const char *const MOVES_WORDS[] = {"off", "manual", "earned", "trusted", NULL};
static const char *const CLUSTER_WORDS[] = {"none", "slurm", "kubernetes", NULL};

static const Setting DAEMON_SETTINGS[] = {
    {"socket", KIND_PATH, offsetof(Config, socket)},
    {"state_dir", KIND_PATH, offsetof(Config, state_dir)},
    {"page_dir", KIND_PATH, offsetof(Config, page_dir)},
    {"note", KIND_TEXT, offsetof(Config, note)},
    {"emulate", KIND_TEXT, offsetof(Config, emulate)},
    {"admin_group", KIND_TEXT, offsetof(Config, admin_group)},
    {"on_job_end", KIND_TEXT, offsetof(Config, on_job_end)},
    {"job_env", KIND_VARIABLES, offsetof(Config, job_env)},
    {"job_env_prepend", KIND_VARIABLES, offsetof(Config, job_env_prepend)},
    {"end_command_timeout", KIND_SECONDS, offsetof(Config, end_command_timeout_s)},
    {"kill_grace", KIND_SECONDS, offsetof(Config, kill_grace_s)},
    {"cluster", KIND_CLUSTER, offsetof(Config, cluster)},
    {"node_name", KIND_TEXT, offsetof(Config, node_name)},
    {"moves", KIND_MOVES, offsetof(Config, moves)},
    {"restart_grace", KIND_SECONDS, offsetof(Config, restart_grace_s)},
    {"restart_cost", KIND_SECONDS, offsetof(Config, restart_cost_s)},
    {"driver_timeout", KIND_SECONDS, offsetof(Config, driver_timeout_s)},
    {"client_timeout", KIND_SECONDS, offsetof(Config, client_timeout_s)},
    {"usage_half_life", KIND_SECONDS, offsetof(Config, usage_half_life_s)},
    {"keep_jobs", KIND_PERIOD, offsetof(Config, keep_jobs_s)},
    {"keep_logs", KIND_PERIOD, offsetof(Config, keep_logs_s)},
    {"host_cpus", KIND_COUNT, offsetof(Config, host_cpus)},
    {"host_mem", KIND_SIZE, offsetof(Config, host_mem_bytes)},
    {"max_log", KIND_SIZE, offsetof(Config, max_log_bytes)},
    {"min_free", KIND_SIZE, offsetof(Config, min_free_bytes)},
    {"max_request", KIND_SIZE, offsetof(Config, max_request_bytes)},
    {"max_buffered", KIND_SIZE, offsetof(Config, max_buffered_bytes)},
    {"balance", KIND_SWITCH, offsetof(Config, balances)},
    {"gather", KIND_SWITCH, offsetof(Config, gathers)},
    {"rotate", KIND_SWITCH, offsetof(Config, rotates)},
    {"preempt", KIND_SWITCH, offsetof(Config, preempts)},
    {"cool_down", KIND_SECONDS, offsetof(Config, cool_down_s)},
    {"sample", KIND_SECONDS, offsetof(Config, sample_s)},
    {"turn", KIND_SECONDS, offsetof(Config, turn_s)},
    {"idle", KIND_PERIOD, offsetof(Config, idle_s)},
    {"settle", KIND_SECONDS, offsetof(Config, settle_s)},
    {"round", KIND_SECONDS, offsetof(Config, round_s)},
    {"share_policy", KIND_TEXT, offsetof(Config, share_policy)},
    {"default_gpu_mem", KIND_GPU_MEM, offsetof(Config, default_gpu_mem)},
    {"interactive_gpu_mem", KIND_GPU_MEM, offsetof(Config, interactive_gpu_mem)},
    {"interactive_time", KIND_PERIOD, offsetof(Config, interactive_time_s)},
    {"short_time", KIND_SECONDS, offsetof(Config, short_time_s)},
    {"managed_gpus", KIND_GPUS, offsetof(Config, managed_gpus)},
    {"kept_gpus", KIND_GPUS, offsetof(Config, kept_gpus)},
    {"on_bypass", KIND_TEXT, offsetof(Config, on_bypass)},
    {0},
};

static const Setting SECTION_SETTINGS[] = {
    {"weight", KIND_WEIGHT, offsetof(ConfigSection, weight)},
    {"max_gpus", KIND_QUOTA, offsetof(ConfigSection, max_gpus)},
    {"max_running", KIND_QUOTA, offsetof(ConfigSection, max_running)},
    {"max_queued", KIND_QUOTA, offsetof(ConfigSection, max_queued)},
    {"max_connections", KIND_COUNT, offsetof(ConfigSection, max_connections)},
    {"default_time", KIND_PERIOD, offsetof(ConfigSection, default_time_s)},
    {"max_time", KIND_PERIOD, offsetof(ConfigSection, max_time_s)},
    {"share_gpus", KIND_SHARE, offsetof(ConfigSection, share_gpus)},
    {0},
};

static int count_cpus(void)
{
    cpu_set_t cpus;

    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        return CPU_COUNT(&cpus);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void section_free(void *data)
{
    ConfigSection *section = data;

    g_free(section->name);
    g_free(section);
}

Config *config_new(void)
{
    uint64_t ram_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    Config *config = g_new(Config, 1);

    *config = (Config){
        .job_env = g_ptr_array_new_with_free_func(g_free),
        .job_env_prepend = g_ptr_array_new_with_free_func(g_free),
        .end_command_timeout_s = 60,
        .moves = MOVES_EARNED,
        .restart_grace_s = 120,
        .restart_cost_s = 30,
        .kill_grace_s = 10,
        .driver_timeout_s = 10,
        .client_timeout_s = 60,
        .usage_half_life_s = 7 * DAY_S,
        .keep_jobs_s = 90 * DAY_S,
        .keep_logs_s = 30 * DAY_S,
        .host_cpus = count_cpus(),
        .host_mem_bytes = ram_bytes / MIB * BOOKABLE_MEM_PERCENT / 100 * MIB,
        .max_log_bytes = 100 * GIB,
        .max_request_bytes = 8 * MIB,
        .max_buffered_bytes = 64 * MIB,
        .interactive_gpu_mem.fraction = 0.25,
        .interactive_time_s = INFINITY,
        .short_time_s = 3600,
        .balances = true,
        .gathers = true,
        .rotates = true,
        .preempts = true,
        .sections = g_ptr_array_new_with_free_func(section_free),
    };
    return config;
}

void config_free(Config *config)
{
    g_free(config->socket);
    g_free(config->state_dir);
    g_free(config->page_dir);
    g_free(config->note);
    g_free(config->node_name);
    g_free(config->emulate);
    g_free(config->admin_group);
    g_free(config->on_job_end);
    g_free(config->share_policy);
    g_free(config->managed_gpus);
    g_free(config->kept_gpus);
    g_free(config->on_bypass);
    g_ptr_array_unref(config->job_env);
    g_ptr_array_unref(config->job_env_prepend);
    g_ptr_array_unref(config->sections);
    g_free(config);
}

ConfigSection *config_add_section(Config *config, SectionKind kind, const char *name, unsigned line)
{
    ConfigSection *section = g_new(ConfigSection, 1);

    *section = (ConfigSection){
        .kind = kind,
        .name = g_strdup(name),
        .line = line,
        .weight = CONFIG_UNSET,
        .max_gpus = CONFIG_UNSET,
        .max_running = CONFIG_UNSET,
        .max_queued = CONFIG_UNSET,
        .max_connections = CONFIG_UNSET,
    };
    g_ptr_array_add(config->sections, section);
    return section;
}

static const Setting *find_setting(const Setting *table, const char *key)
{
    while (table->key && strcmp(table->key, key) != 0)
        table++;
    return table->key ? table : NULL;
}

static bool refuse_key(const Setting *table, const char *key, GError **error)
{
    const char *keys[G_N_ELEMENTS(DAEMON_SETTINGS)] = {NULL};

    if (find_setting(DAEMON_SETTINGS, key))
        return fail(error, ERROR_USAGE, "'%s' belongs under [daemon]", key);
    if (find_setting(SECTION_SETTINGS, key))
        return fail(error, ERROR_USAGE, "'%s' belongs under [default], [user NAME] or [group NAME]",
                    key);
    for (size_t i = 0; table[i].key; i++)
        keys[i] = table[i].key;

    const char *closest = text_closest(key, keys);
    g_autofree char *all = g_strjoinv(", ", (char **)keys);
    if (closest)
        return fail(error, ERROR_USAGE, "unknown key '%s'; did you mean '%s'?", key, closest);
    return fail(error, ERROR_USAGE, "unknown key '%s'; the keys are %s", key, all);
}

static bool parse_seconds(const char *value, double *seconds)
{
    /* A bare number would be minutes on the command line, and be taken for seconds here. */
    return !number_parse(value, seconds) && duration_parse(value, seconds, NULL) && *seconds > 0;
}

static bool parse_count(const char *value, unsigned least, int *count)
{
    guint64 number = 0;

    if (!g_ascii_string_to_unsigned(value, 10, least, CONFIG_UNLIMITED, &number, NULL))
        return false;
    *count = (int)number;
    return true;
}

static bool parse_share(const char *value, GpuShare *share)
{
    *share = (GpuShare){g_ascii_strcasecmp(value, "unlimited") == 0 ? CONFIG_UNLIMITED : 0, 0};
    return share->count ||
           (g_str_has_suffix(value, "%") ? percent_parse(value, &share->fraction, NULL)
                                         : parse_count(value, 1, &share->count));
}

/* Sets *@choice to the position of @value among the NULL-terminated @words. */
static bool parse_choice(const char *value, const char *const *words, unsigned *choice)
{
    for (*choice = 0; words[*choice]; ++*choice) {
        if (g_ascii_strcasecmp(value, words[*choice]) == 0)
            return true;
    }
    return false;
}

bool gpu_mem_parse(const char *text, GpuMemSetting *setting, GError **error)
{
    *setting = (GpuMemSetting){.is_auto = g_ascii_strcasecmp(text, "auto") == 0};
    if (setting->is_auto || g_ascii_strcasecmp(text, "whole") == 0)
        return true;
    return g_str_has_suffix(text, "%") ? percent_parse(text, &setting->fraction, error)
                                       : size_parse(text, &setting->bytes, error);
}

static void set_text(char **field, const char *value)
{
    g_free(*field);
    *field = *value ? g_strdup(value) : NULL;
}

/* Returns NULL, or else what @value should have been. */
static const char *set_field(void *field, Kind kind, const char *value)
{
    switch (kind) {
    case KIND_TEXT:
        set_text(field, value);
        return NULL;
    case KIND_PATH:
        set_text(field, value);
        return g_path_is_absolute(value) ? NULL : "an absolute path";
    case KIND_SECONDS:
        return parse_seconds(value, field) ? NULL : "a time above 0 with a unit, such as 10s or 7d";
    case KIND_PERIOD:
        if (g_ascii_strcasecmp(value, "forever") == 0 ||
            g_ascii_strcasecmp(value, "unlimited") == 0)
            *(double *)field = INFINITY;
        else if (!parse_seconds(value, field))
            return "'forever', or a time above 0 with a unit, such as 30d";
        return NULL;
    case KIND_SIZE:
        if (!size_parse(value, field, NULL) || *(uint64_t *)field < MIN_BUFFER_BYTES)
            return "a size of 64K or more with a unit, such as 16M";
        return NULL;
    case KIND_COUNT:
        return parse_count(value, 1, field) ? NULL : "a whole number above 0";
    case KIND_QUOTA:
        if (g_ascii_strcasecmp(value, "unlimited") == 0)
            *(int *)field = CONFIG_UNLIMITED;
        else if (!parse_count(value, 0, field))
            return "'unlimited', or a whole number";
        return NULL;
    case KIND_WEIGHT:
        if (!number_parse(value, field) || *(double *)field < WEIGHT_MIN ||
            *(double *)field > WEIGHT_MAX)
            return "a number from 0.001 to 10000, such as 2 or 0.5";
        return NULL;
    case KIND_SWITCH:
        *(bool *)field = g_ascii_strcasecmp(value, "on") == 0;
        return *(bool *)field || g_ascii_strcasecmp(value, "off") == 0 ? NULL : "'on' or 'off'";
    case KIND_MOVES:
        return parse_choice(value, MOVES_WORDS, field) ? NULL : "off, manual, earned or trusted";
    case KIND_CLUSTER:
        return parse_choice(value, CLUSTER_WORDS, field) ? NULL : "none, slurm or kubernetes";
    case KIND_GPU_MEM:
        return gpu_mem_parse(value, field, NULL) ? NULL
                                                 : "auto, whole, or a size such as 8G or 25%";
    case KIND_GPUS:
        set_text(field, value);
        return gpu_list_is_valid(value) ? NULL : "a list of GPUs, such as 0,2-3 or their UUIDs";
    case KIND_SHARE:
        return parse_share(value, field)
                   ? NULL
                   : "'unlimited', a number of GPUs above 0, or a part such as 25%";
    case KIND_VARIABLES:
        if (*value == '=' || value[strcspn(value, "= \t")] != '=')
            return "of the form NAME=VALUE";
        g_ptr_array_add(*(GPtrArray **)field, g_strdup(value));
        return NULL;
    }
    g_assert_not_reached();
}

static bool set(const Setting *table, void *target, const char *key, const char *value,
                GError **error)
{
    const Setting *setting = find_setting(table, key);

    if (!setting)
        return refuse_key(table, key, error);

    const char *form = set_field((char *)target + setting->offset, setting->kind, value);
    if (form)
        return fail(error, ERROR_USAGE, "%s: '%s' is not %s", key, value, form);
    return true;
}

bool config_set(Config *config, const char *key, const char *value, GError **error)
{
    return set(DAEMON_SETTINGS, config, key, value, error);
}

bool config_section_set(ConfigSection *section, const char *key, const char *value, GError **error)
{
    return set(SECTION_SETTINGS, section, key, value, error);
}

bool config_key_is_list(const char *key)
{
    const Setting *setting = find_setting(DAEMON_SETTINGS, key);

    return setting && setting->kind == KIND_VARIABLES;
}
