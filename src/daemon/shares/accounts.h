/*
 * What the config file gives each user. For each key, the user's own section holds; else the first
 * section of a group that the user is in; else the default section; else the built-in value.
 */
#pragma once

#include <sys/types.h>

#include "util/config.h"

typedef struct Accounts Accounts;

/* A quota may be 0, and is CONFIG_UNLIMITED where there is none. */
typedef struct {
    uid_t uid;
    double weight;
    unsigned max_gpus;    /* in use at once */
    unsigned max_running; /* jobs */
    unsigned max_queued;  /* jobs that have not started */
    unsigned max_connections;
    double default_time_s; /* these two are INFINITY for no limit */
    double max_time_s;
    GpuShare share_gpus;
    bool is_listed;      /* in the user database, which then has its groups */
    GArray *seen_groups; /* gid_t; see accounts_note_groups() */
} Account;

/* @config must outlive the result. Call accounts_update() before anything else. */
Accounts *accounts_new(const Config *config);
void accounts_free(Accounts *accounts);

/* Fails if the admin group of @config does not exist. */
bool accounts_check(const Config *config, GError **error);

/* Looks users and groups up afresh. Adds to @notes a sentence for each name that is unknown. */
void accounts_update(Accounts *accounts, GPtrArray *notes);

/*
 * One hash look-up, after the first call for a user. The result lasts as long as @accounts does,
 * and a reload changes it in place.
 */
const Account *accounts_of(Accounts *accounts, uid_t uid);

/* Gives a user who is not listed the groups, @gid and @others, that a process of theirs has. */
void accounts_note_groups(Accounts *accounts, uid_t uid, gid_t gid, const GArray *others);

/* Returns false if there is no admin group. Peer.is_admin tells whether a caller is in it. */
bool accounts_admin_group(const Accounts *accounts, gid_t *gid);
