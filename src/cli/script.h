/* A job script: its text, its interpreter, and the options in its #FAIRSLICE and #SBATCH lines. */
#pragma once

#include "cli/job_options.h"

typedef struct {
    char *text; /* as UTF-8 or bytes, with Unix line ends; NULL if there is no script */
    char **interpreter;
    JobOptions options;
    bool is_for_sbatch;
} Script;

/*
 * Reads the file at @path if it is a script, and says what in it is ignored. It is one if it has
 * directives, or if it has a shell script's suffix and @trusts_suffix. An error names the line.
 */
bool script_read(Script *script, const char *path, bool trusts_suffix, GError **error);
void script_clear(Script *script);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Script, script_clear)
