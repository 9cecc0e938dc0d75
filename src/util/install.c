/* Finds the installation from the path of the running program. */
#include "util/install.h"

#include <glib.h>

#define PRIVATE_DIR "/lib/fairslice"

/* Looked up once: after an upgrade, /proc/self/exe may lead into a folder that was moved away. */
static const char *prefix(void)
{
    static char *found;

    if (!found) {
        g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
        g_autofree char *folder = g_path_get_dirname(program ? program : "/usr/bin/fairslice");

        found =
            g_canonicalize_filename(g_str_has_suffix(folder, PRIVATE_DIR) ? "../.." : "..", folder);
    }
    return found;
}

char *install_private_path(const char *name)
{
    return g_build_filename(prefix(), PRIVATE_DIR, name, NULL);
}

char *install_cli_path(void)
{
    return g_build_filename(prefix(), "bin", "fairslice", NULL);
}
