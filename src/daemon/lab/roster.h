/*
 * Which card is in which place. A GPU that is lost does not tell who it is, so a daemon that starts
 * after the loss needs this to know the GPU's jobs, its drain and its reservations.
 */
#pragma once

#include "daemon/daemon.h"

Roster *roster_new(const Config *config);
void roster_free(Roster *roster);

/* Returns the UUIDs and names that an earlier daemon saw, or NULL. The caller frees the result. */
Inventory *roster_recall(const Roster *roster);

/* Takes in a reading. Returns whether it is the first, or any card has changed its place. */
bool roster_update(Roster *roster, const Inventory *inventory);
