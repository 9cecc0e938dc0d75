/* Jobs that hold GPU memory and do not use it, as a notebook left overnight. See idle.c. */
#pragma once

#include "policy/contest.h"

/* Suspends idle jobs where that lets a waiting job start, and keeps the room for it. */
void idle_make_room(Contest *contest);

/* Has each idle job that the moves so far suspend, for whatever cause, sleep until it is called. */
void idle_let_sleep(Scene *scene);
