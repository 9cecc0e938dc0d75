/* A file that is being written. What was at its path stays there until output_commit(). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *file; /* NULL if it is not wanted */
    const char *path;
    bool is_staged; /* not so for a pipe or a device */
} Output;

/* @path may be NULL, or "-" for stdout. It may not be one of the NULL-terminated @taken. */
bool output_open(Output *output, const char *path, const char *const *taken, GError **error);

bool output_commit(Output *output, GError **error);

void output_clear(Output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)
