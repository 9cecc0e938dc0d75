/* Reads traces, whatever their formats. */
#pragma once

#include "simulate/read/builder.h"

/*
 * Merges the files at the NULL-terminated @paths. Jobs that name no user belong to a tenant who is
 * named after their file. The caller frees the result.
 */
Trace *trace_load(const char *const *paths, const TraceSetting *setting, GError **error);
