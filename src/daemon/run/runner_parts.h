/* What runner.c, which follows a job's keeper, shares with runner_page.c. */
#pragma once

#include "daemon/run/container_removal.h"
#include "daemon/run/keeper_link.h"
#include "daemon/run/runner.h"

struct Run {
    Daemon *daemon;
    Job *job;
    KeeperLink keeper;
    struct event *keeper_gone;
    struct event *recheck;
    JobPage *page;
    bool is_arbitrated;
    GArray *orphans;
    ContainerRemoval removal;
    pid_t session; /* the keeper's, once this daemon has seen it die */
};

/* Makes the page at @path, or opens the one that is there, and has its GPU time scheduled. */
bool run_attach_page(Run *run, const char *path, bool is_new, GError **error);
void run_drop_page(Run *run);
