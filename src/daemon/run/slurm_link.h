/* Asks Slurm what a job was given on this node. A child does so, since Slurm can be slow. */
#pragma once

#include "daemon/daemon.h"

SlurmLink *slurm_link_new(const Config *config);
void slurm_link_free(SlurmLink *link);

/*
 * Sets *@terms as guests_admit() takes them, or leaves that NULL while the answer is awaited. Call
 * it again until it has come. The caller frees it.
 */
bool slurm_link_ask(SlurmLink *link, int64_t slurm_id, uid_t asker, json_t **terms, GError **error);
