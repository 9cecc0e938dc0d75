/* Where daemons keep their files, and the lock that gives a state folder to one daemon. */
#pragma once

#include "util/config.h"

#define SOCKET_ENV "FAIRSLICE_SOCKET"
#define SYSTEM_CONFIG "/etc/fairslice/fairslice.conf"
#define SYSTEM_SOCKET "/run/fairslice/socket"
#define STORE_NAME "jobs.db"

/*
 * Whether @uid is root or this user. In a user namespace the host's root has no uid of its own, so
 * the one that stands for all outsiders counts too, unless it is also a user's there.
 */
bool places_trusts(uid_t uid);

/* Whether this machine has a system daemon, running or not. */
bool places_system_is_installed(void);

/* Returns the path of the user's config file, whether or not it exists. The caller frees it. */
char *places_user_config(void);

/* These fill in the paths that @config leaves unset. */
void places_default_to_system(Config *config);
void places_default_to_user(Config *config);

/*
 * Makes the folder at @path and its parents, and checks that it belongs to this user and that
 * others cannot change it, or for root, replace it. Other users may pass through the folders of
 * root, who serves them.
 */
bool places_make_folder(const char *path, GError **error);

/* Makes and locks the state folder. Returns the descriptor that holds the lock, or -1. */
int places_lock_state(const char *state_dir, GError **error);

/*
 * Returns the first folder on the way to @path that this user cannot pass through, or for root,
 * that other users cannot; or NULL. The caller frees it.
 */
char *places_find_barrier(const char *path);

/* The same for @folder itself too, and for the way to where its links lead. */
char *places_find_barrier_into(const char *folder);

/*
 * Returns the first of the folders on the way to @path, and @path itself, that lets another user
 * change what is there; or NULL. Links are checked, and so is where they lead. The caller frees it.
 */
char *places_find_opening(const char *path);
