/* The options that run and submit share. */
#pragma once

#include "util/json.h"

typedef struct {
    json_t *request; /* as the API takes it */
    /* These point into the arguments, or are NULL. */
    const char *name;
    const char *folder;
    const char *stdout_path;
    const char *stderr_path;
    const char *wrap;
    char **argv;
    int weight_option; /* the key of the option that set the weight */
} JobOptions;

/* Like argp, this exits after --help or a wrong call. */
JobOptions job_options_parse(int argc, char **argv, const char *doc);
void job_options_clear(JobOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobOptions, job_options_clear)
