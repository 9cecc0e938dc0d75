/*
 * This process's place in its job: the page, and a slot in it.
 *
 * Outside a job, and in a child forked after CUDA started (where CUDA cannot work), there is no
 * slot, and every wrapper passes its call straight on.
 */
#pragma once

#include "page/layout.h"

/* Returns the job's page, or NULL outside a job. */
Page *job_page(void);

/* Takes a slot, once CUDA has started. Returns false, having said why, if the job has none left. */
bool job_join(void);

/* Returns this process's slot, or NULL. With a slot there is a page. */
PageSlot *job_slot(void);

/* Clears the slots of processes that have died. */
void job_reap(void);

/* Tells the user something on stderr. */
__attribute__((format(printf, 1, 2))) void job_warn(const char *format, ...);
