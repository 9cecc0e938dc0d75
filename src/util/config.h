/* The daemon's settings, from a file in GKeyFile syntax and from its command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *socket;               /* NULL until set; see places.h for the defaults */
    char *state_dir;            /* likewise */
    char *page_dir;             /* likewise */
    char *note;                 /* shown with the GPUs, or NULL */
    char *emulate;              /* read by "fairslice daemon" alone, or NULL */
    GPtrArray *job_env;         /* "NAME=VALUE", set in every job */
    GPtrArray *job_env_prepend; /* "NAME=ENTRY", put first in a colon-separated variable */
    double kill_grace_s;
    double driver_timeout_s;
} Config;

/* Returns the defaults. The caller frees them. */
Config *config_new(void);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

/* Sets one key, or adds one entry to a list. */
bool config_set(Config *config, const char *key, const char *value, GError **error);

/* Applies the file at @path. An error names the line. */
bool config_load(Config *config, const char *path, GError **error);
