/*
 * A container of Docker or Podman is no descendant of the job, and so outlives it. The keeper
 * removes it. This does that for a keeper that was killed.
 */
#pragma once

#include "daemon/run/keeper_errand.h"

/* All zero at first. */
typedef struct {
    bool was_tried;
    bool has_errand;
    KeeperErrand errand;
} ContainerRemoval;

/* Returns whether the job's container is still being removed. The first call begins that. */
bool container_removal_goes_on(ContainerRemoval *removal, const Daemon *daemon, const Job *job);

/* A removal that has begun goes on. */
void container_removal_clear(ContainerRemoval *removal);
