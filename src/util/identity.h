/* Becoming a job's user. Needs libc alone. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Root takes on the user and the groups for good. Anyone else must be that user already, and keeps
 * their groups. Returns false with errno set, after which the process must do nothing for the job.
 */
bool identity_assume(uid_t uid, gid_t gid, const gid_t *groups, size_t n_groups);
