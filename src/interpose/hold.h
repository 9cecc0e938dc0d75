/* The daemon's hold on the job's driver calls (see PageHold). */
#pragma once

#include "page/layout.h"

bool hold_is_set(void);

/* For a call of the program: counts as use, asks for the job to be woken, and waits until it is. */
void hold_wait(void);

/* For the interposer's own ends: waits while the hold is @hold, and asks for nothing. */
void hold_outlast(PageHold hold);

/* Keeps track of a wait that must end if the daemon stays away. All zeros to begin with. */
typedef struct {
    int64_t absent_since_ns;
} Vigil;

/* How often a vigil should be kept. */
#define VIGIL_POLL_NS (200 * NS_PER_MS)

/* Whether no daemon has had the page, at any call with this @vigil, for PAGE_ABSENCE_NS. */
bool vigil_is_in_vain(Vigil *vigil);
