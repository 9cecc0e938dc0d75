/* Settings that are well formed, but do not suit this machine. */
#pragma once

#include "daemon/daemon.h"

/* Returns a sentence for each. The caller frees the list. */
char **slips_find(const Daemon *daemon);
