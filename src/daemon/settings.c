/* A new config is read and checked in full before any of it takes the place of the old one. */
#include "daemon/settings.h"

#include <signal.h>
#include <stddef.h>

#include "daemon/queue/queue.h"
#include "daemon/shares/rounds.h"
#include "util/error.h"
#include "util/install.h"
#include "util/places.h"

/* The keys that only a new daemon can act on. */
static const struct {
    const char *key;
    size_t offset;
} FIXED[] = {
    {"socket", offsetof(Config, socket)},
    {"state_dir", offsetof(Config, state_dir)},
    {"page_dir", offsetof(Config, page_dir)},
    {"emulate", offsetof(Config, emulate)},
};

typedef struct {
    SettingsFunc *on_reload;
    void *data;
} Observer;

struct Settings {
    Daemon *daemon;
    char *const *args;
    Config *first; /* the file as it was at the start, without the overrides */
    GArray *observers;
    struct event *on_hang_up;
};

static char **fixed_field(Config *config, size_t index)
{
    return (char **)((char *)config + FIXED[index].offset);
}

/* An administrator may have meant it, so it is no error. */
static void warn_if_open(const char *path, const char *what)
{
    g_autofree char *opening = geteuid() == 0 && *path ? places_find_opening(path) : NULL;

    if (opening)
        say("warning: another user can change %s, and so %s, and can then run programs as root",
            opening, what);
}

static Config *read_file(const char *path, GError **error)
{
    g_autoptr(Config) config = config_new();
    g_autofree char *keeper = install_private_path("fairslice-keeper");

    warn_if_open(path, "the config file");
    warn_if_open(keeper, "fairslice's programs");
    if (*path && !config_load(config, path, error))
        return NULL;
    if (!accounts_check(config, error)) {
        g_prefix_error(error, "%s:%u: ", path, config->admin_group_line);
        return NULL;
    }
    if (!rounds_check(config, error)) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    return g_steal_pointer(&config);
}

static bool override(Config *config, char *const *pairs, GError **error)
{
    for (; *pairs; pairs++) {
        /* A note from the command line goes before the file's, not in its place. */
        bool adds = g_str_has_prefix(*pairs, "note=") && config->note;
        g_autofree char *text = g_strconcat(*pairs, adds ? " " : NULL, config->note, NULL);
        g_auto(GStrv) pair = g_strsplit(text, "=", 2);

        if (!config_set(config, pair[0] ? pair[0] : "", pair[0] && pair[1] ? pair[1] : "", error))
            return false;
    }
    return true;
}

Config *settings_read(char *const *args, GError **error)
{
    g_autoptr(Config) config = read_file(args[0] ? args[0] : "", error);

    if (!config || (args[0] && !override(config, args + 1, error)))
        return NULL;
    if (!config->socket || !config->state_dir || !config->page_dir) {
        error_set(error, ERROR_USAGE, "start the daemon with 'fairslice daemon'");
        return NULL;
    }
    return g_steal_pointer(&config);
}

static void update_accounts(const Settings *settings, GPtrArray *notes)
{
    accounts_update(settings->daemon->accounts, notes);
    for (unsigned i = 0; i < notes->len; i++)
        say("%s: %s", settings_path(settings), (char *)notes->pdata[i]);
}

static void replace(Config *config, Config *fresh)
{
    Config old = *config;

    *config = *fresh;
    *fresh = old;
    for (size_t i = 0; i < G_N_ELEMENTS(FIXED); i++) {
        char *unused = *fixed_field(config, i);

        *fixed_field(config, i) = *fixed_field(fresh, i);
        *fixed_field(fresh, i) = unused;
    }
}

static bool reload(Settings *settings, GPtrArray *notes, GError **error)
{
    const char *path = settings_path(settings);

    if (!*path)
        return fail(error, ERROR_CONFLICT,
                    "the daemon started without a config file; restart it to make it read one");

    g_autoptr(Config) fresh = read_file(path, error);
    if (!fresh)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(FIXED); i++) {
        if (g_strcmp0(*fixed_field(fresh, i), *fixed_field(settings->first, i)) != 0)
            g_ptr_array_add(notes, g_strdup_printf("%s has changed, which takes effect only when "
                                                   "the daemon is restarted",
                                                   FIXED[i].key));
    }
    if (!override(fresh, settings->args + 1, error))
        return false;
    replace(settings->daemon->config, fresh);
    return true;
}

char **settings_reload(Settings *settings, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) cause = NULL;

    if (!reload(settings, notes, &cause)) {
        error_set(error, (ErrorCode)cause->code, "the old settings stay: %s", cause->message);
        say("the old settings stay: %s", cause->message);
        return NULL;
    }
    update_accounts(settings, notes);
    monitor_set_timeout(settings->daemon->monitor, settings->daemon->config->driver_timeout_s);
    for (unsigned i = 0; i < settings->observers->len; i++) {
        const Observer *observer = &g_array_index(settings->observers, Observer, i);

        observer->on_reload(observer->data);
    }
    queue_ask_for_turn(settings->daemon->queue);
    say("reloaded %s", settings_path(settings));
    g_ptr_array_add(notes, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&notes), FALSE);
}

static void on_hang_up(evutil_socket_t number, short events, void *data)
{
    g_strfreev(settings_reload(data, NULL));
}

Settings *settings_new(Daemon *daemon, char *const *args)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    Settings *settings = g_new(Settings, 1);

    *settings = (Settings){
        .daemon = daemon,
        .args = args,
        .first = config_new(),
        .observers = g_array_new(FALSE, FALSE, sizeof(Observer)),
        .on_hang_up = evsignal_new(daemon->base, SIGHUP, on_hang_up, settings),
    };
    if (*args[0])
        config_load(settings->first, args[0], NULL);
    event_add(settings->on_hang_up, NULL);
    update_accounts(settings, notes);
    return settings;
}

void settings_free(Settings *settings)
{
    event_free(settings->on_hang_up);
    g_array_unref(settings->observers);
    config_free(settings->first);
    g_free(settings);
}

void settings_observe(Settings *settings, SettingsFunc *on_reload, void *data)
{
    Observer observer = {on_reload, data};

    g_array_append_val(settings->observers, observer);
}

const char *settings_path(const Settings *settings)
{
    return settings->args[0];
}
