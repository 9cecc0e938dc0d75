/* The answering end of allocate/shares_wire.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Answers requests until they end: on the socket at HELPER_FIRST_FD if there is one, and otherwise
 * from stdin to stdout.
 */
bool serve(GError **error);
