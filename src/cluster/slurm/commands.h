/* Runs Slurm's own commands, which ties fairslice to no version of its library. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns the command's output, which the caller frees. A failure is ERROR_UNAVAILABLE. */
char *slurm_run(const char *const *argv, GError **error);

/*
 * Runs sinfo or squeue with @argv and a format of the NULL-terminated @fields. Returns the cells,
 * row after row, which the caller frees. No job's name or comment can pass for a cell of its own.
 */
char **slurm_table(const char *const *argv, const char *const *fields, GError **error);

/* A resource in a list such as "gres:gpu:a100:2,gres/shard=30(S:0)". */
typedef struct {
    unsigned count; /* 0 if it is not listed */
    char type[64];  /* empty if it has none */
    bool is_mixed;  /* it is listed with several types */
} Gres;

Gres slurm_gres(const char *list, const char *name);
