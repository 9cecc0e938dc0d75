/*
 * The GPUs that each user is owed, beside those received. This only reports; nothing is scheduled
 * by it. docs/watching.md defines both figures.
 */
#pragma once

#include "daemon/daemon.h"
#include "policy/usage.h"

#define EQUITY_HALF_LIFE_S 1800.0

typedef struct {
    double gpus;  /* now */
    double gpu_s; /* since this daemon started */
    Usage recent; /* the same, decayed by EQUITY_HALF_LIFE_S */
} EquitySide;

typedef struct {
    EquitySide owed;
    EquitySide received;
    double wanted_gpus;
    double waiting_since; /* when the oldest job was offered that could start now, or 0 */
} UserEquity;

Equity *equity_new(Daemon *daemon);
void equity_free(Equity *equity);

/* Call it after each reading of the meters. */
void equity_update(Equity *equity);

const UserEquity *equity_of(Equity *equity, uid_t uid);
