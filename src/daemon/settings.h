/* The daemon's config: read at the start, and again on request or on SIGHUP. */
#pragma once

#include "daemon/daemon.h"

/* Called after a reload has changed daemon->config and the accounts. A turn of the queue follows.
 */
typedef void SettingsFunc(void *data);

/* @args are the config file's path, which may be empty, and KEY=VALUE pairs that override it. */
Config *settings_read(char *const *args, GError **error);

/* Sets up the accounts, and listens for SIGHUP. @args must outlive the result. */
Settings *settings_new(Daemon *daemon, char *const *args);
void settings_free(Settings *settings);

/* Any number may observe, each for as long as the event loop runs. */
void settings_observe(Settings *settings, SettingsFunc *on_reload, void *data);

/* Returns the config file's path, or "" if there is none. */
const char *settings_path(const Settings *settings);

/*
 * Reads the file again. If it is bad, nothing changes. Returns sentences about what was not
 * applied, which the caller frees.
 */
char **settings_reload(Settings *settings, GError **error);
