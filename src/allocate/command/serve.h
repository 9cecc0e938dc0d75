/* The answering end of allocate/shares_wire.h. */
#pragma once

#include "allocate/allocate.h"
#include "util/json.h"

/* Returns the reply to one request, which may replace *@warm. The caller drops the reference. */
json_t *serve_answer(const char *line, AllocateWarm **warm);

/*
 * Answers requests until they end: on the socket at HELPER_FIRST_FD if there is one, and otherwise
 * from stdin to stdout.
 */
bool serve(GError **error);
