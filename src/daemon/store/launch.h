/*
 * All that it takes to start a job's program as its submitter would have. It is large and private,
 * so it lives in the store and is loaded only when it is needed.
 */
#pragma once

#include <sys/types.h>

#include "daemon/keeper/protocol.h"
#include "util/json.h"

/* All NULL for a job that has none. */
typedef struct {
    char *image;
    char *runtime; /* its path */
    char *kind;    /* "apptainer", "podman" or "docker" */
    char **args;   /* the user's own, for the runtime */
} Container;

typedef struct {
    /* As the submitter says. */
    char **argv;
    char **env;
    char *folder;
    unsigned umask;
    char *stdout_path;  /* a pattern, or NULL for a log in the state folder */
    char *stderr_path;  /* a pattern, or NULL to follow stdout */
    bool appends;       /* those two files are not emptied first */
    bool splits_logs;   /* with neither path, stderr gets a log of its own */
    char *script;       /* its text, or NULL; argv[0] is then only its name */
    char **interpreter; /* the words that go before the script's copy */
    char *on_end;       /* a command for /bin/sh, or NULL */
    Input input;
    uint16_t n_rows; /* of a terminal, at first */
    uint16_t n_columns;
    Container container;

    /* As the kernel says. */
    gid_t gid;
    GArray *groups; /* gid_t */
    KeeperLimits limits;
} Launch;

/* Checks and reads the "program" of a submission. The caller frees the result. */
Launch *launch_from_program(json_t *program, GError **error);
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)

/* Takes "cwd", "stdout", "stderr", "append" and "on_end" from @changes. */
bool launch_update(Launch *launch, json_t *changes, GError **error);

/* The form in the store. The caller frees the result of either. */
char *launch_to_text(const Launch *launch);
Launch *launch_from_text(const char *text, GError **error);
