/* What runs on a compute node as a job starts. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * prolog.c: joins the calling task to its job in the node's daemon, and prints the variables that
 * it needs as a TaskProlog does. "%n" in @socket, which may be NULL, is the node's name.
 */
bool prolog_run(const char *socket, GError **error);

/* describe.c: writes what Slurm gave job @id on @node to @fd, for daemon/run/slurm_link.h. */
bool describe_job(const char *id, const char *node, int fd);
