/* The daemon's link to the keeper of a running job. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/keeper/protocol.h"

/* A way to reach a live keeper. Its descriptor becomes readable when the keeper has gone. */
typedef struct {
    int fd;    /* -1 if there is no keeper */
    pid_t pid; /* 0 until known */
} KeeperLink;

/* Starts the job's keeper. @page is the path of its page, or NULL. If this fails, nothing ran. */
bool keeper_link_spawn(KeeperLink *link, const Daemon *daemon, const Job *job, const Launch *launch,
                       const char *page, GError **error);

/* Reaches the keeper that an earlier daemon started. It is no failure if that has gone. */
bool keeper_link_find(KeeperLink *link, const Config *config, int64_t id, GError **error);

/* A keeper that was stopped is continued, if its pid is known. */
void keeper_link_send(const KeeperLink *link, KeeperCommand command);

/* Notes a cancel in the record, whatever the keeper is doing, and even on a full disk. */
void keeper_link_mark_unwanted(const Config *config, const Job *job);

/* Reads the record of the job's latest start. Where there is none, the phase is KEEPER_UNSTARTED.
 */
bool keeper_link_read_record(const Config *config, const Job *job, KeeperRecord *record,
                             GError **error);

/* Fails if the job's keeper lives but is out of reach, as in a copy of the state folder. */
bool keeper_link_check_reach(const Daemon *daemon, const Job *job, GError **error);
