/* Path-like variables, and the variables that mark a job. */
#include "util/environment.h"

#include <glib.h>
#include <string.h>

char **environment_prepend(char **env, const char *name, const char *entry)
{
    const char *old = g_environ_getenv(env, name);
    g_auto(GStrv) entries = g_strsplit(old ? old : "", ":", -1);
    g_autoptr(GString) value = g_string_new(entry);

    for (char **other = entries; *other; other++) {
        if (strcmp(*other, entry) != 0)
            g_string_append_printf(value, ":%s", *other);
    }
    return g_environ_setenv(env, name, value->str, TRUE);
}

static char **remove_interposer(char **env)
{
    const char *preload = g_environ_getenv(env, "LD_PRELOAD");

    if (!preload || !strstr(preload, INTERPOSER_NAME))
        return env;

    g_auto(GStrv) entries = g_strsplit_set(preload, ": ", -1);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (char **entry = entries; *entry; entry++) {
        if (**entry && !g_str_has_suffix(*entry, INTERPOSER_NAME))
            g_string_append_printf(kept, "%s%s", kept->len ? ":" : "", *entry);
    }
    if (kept->len == 0)
        return g_environ_unsetenv(env, "LD_PRELOAD");
    return g_environ_setenv(env, "LD_PRELOAD", kept->str, TRUE);
}

char **environment_leave_job(char **env)
{
    static const char *const PORTS[] = {"MASTER_PORT", "PET_MASTER_PORT"};
    static const char *const MARKS[] = {"FAIRSLICE_PAGE",     "FAIRSLICE_PROGRESS",
                                        "FAIRSLICE_JOB_ID",   "FAIRSLICE_JOB_UUID",
                                        "FAIRSLICE_JOB_NAME", "FAIRSLICE_JOB_PORT"};
    g_autofree char *port = g_strdup(g_environ_getenv(env, "FAIRSLICE_JOB_PORT"));

    /* A port that the user chose stays; the one that the job was given does not. */
    for (size_t i = 0; port && i < G_N_ELEMENTS(PORTS); i++) {
        if (g_strcmp0(g_environ_getenv(env, PORTS[i]), port) == 0)
            env = g_environ_unsetenv(env, PORTS[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(MARKS); i++)
        env = g_environ_unsetenv(env, MARKS[i]);
    return remove_interposer(env);
}
