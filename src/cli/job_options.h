/* The options that run, submit, update and the directives of a script share. */
#pragma once

#include <argp.h>

#include "util/json.h"

typedef enum {
    TEXT_NAME,
    TEXT_FOLDER,
    TEXT_STDOUT,
    TEXT_STDERR,
    TEXT_OPEN_MODE,
    TEXT_WRAP,
    TEXT_ARRAY,
    TEXT_DEPENDENCY,
    TEXT_ON_END,
    TEXT_CONTAINER,
    TEXT_RUNTIME,
    TEXT_RUNTIME_ARGS,
    N_TEXTS,
} JobText;

typedef struct {
    json_t *request;      /* as the API takes it */
    char *texts[N_TEXTS]; /* NULL where not given */
    bool holds;
    int weight_option; /* the key of the option that set the weight */

    char **argv;            /* into the arguments: the command, or update's id; or NULL */
    bool argv_is_set_apart; /* by "--" */
} JobOptions;

JobOptions job_options_make(void);
void job_options_clear(JobOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobOptions, job_options_clear)

/*
 * job_args.c. Like argp, these exit after --help or a wrong call. The second takes an id and no
 * command. @unfit is as for job_options_hiding(), or NULL.
 */
JobOptions job_options_parse(int argc, char **argv, const char *doc, const char *const *unfit);
JobOptions job_options_parse_update(int argc, char **argv, const char *doc,
                                    const char *const *unfit);

/* Like the first, but the command may be left out. */
JobOptions job_options_parse_any(int argc, char **argv, const char *usage, const char *doc,
                                 const char *const *unfit);

/* Returns the option with that letter, or whose name is or alone starts with @name; or NULL. */
const struct argp_option *job_option_find(const char *name, char letter);

const struct argp_option *job_options_table(void);

/*
 * Returns a copy of that table, which the caller frees, for a command that refuses the options
 * named in @unfit. Help leaves them out, but they are still read, so that a refusal can say why.
 */
struct argp_option *job_options_hiding(const char *const *unfit);

/* @value is NULL for a switch. */
bool job_options_set(JobOptions *options, const struct argp_option *option, const char *value,
                     GError **error);

/* Takes from @defaults what @options does not say. */
void job_options_fill_in(JobOptions *options, const JobOptions *defaults);
