/*
 * Installed files find each other by relative path, so an unpacked tarball works anywhere. The
 * running program lies in PREFIX/bin or in PREFIX/lib/fairslice.
 */
#pragma once

/* Returns PREFIX/lib/fairslice/@name, whether or not it exists. The caller frees it. */
char *install_private_path(const char *name);

/* Returns PREFIX/bin/fairslice. The caller frees it. */
char *install_cli_path(void);
