/* Why the policy moves a job, in words for its history. */
#pragma once

#include "daemon/daemon.h"
#include "policy/moves.h"

/* @move has not begun yet. The caller frees the result. */
char *steward_explain(const Daemon *daemon, const Move *move);
