/*
 * Caps that change while a job runs. An elastic job's request always holds the size that it would
 * need to start or come back, and no size until that is known. docs/balancing.md has the outcome.
 */
#pragma once

#include "daemon/daemon.h"

/* Free it after the queue. */
Caps *caps_new(Daemon *daemon, GError **error);
void caps_free(Caps *caps);

/*
 * Completes a @request that @given has made or amended: by the default, and by past peaks.
 * @n_gpus_before is 0 for a new one. It takes @likeness if that number has changed.
 */
void caps_prepare(const Caps *caps, uid_t uid, Request *request, unsigned n_gpus_before,
                  const json_t *given, int64_t likeness);

/* Fills in what only elastic caps need. */
void caps_describe_holder(const Caps *caps, const Job *job, Holder *holder);

/* Returns whether any running job is elastic. */
bool caps_are_elastic(const Caps *caps);

/* Returns whether a plan is due for their sake, and takes it that one follows. */
bool caps_take_news(Caps *caps);

/* Carries out a move of WAY_RESIZE. */
void caps_resize(Caps *caps, Job *job, uint64_t cap_bytes);

/* Returns why a running job stands still for want of memory, or NULL. The caller frees it. */
char *caps_explain(const Caps *caps, const Job *job);

/* Call it when a running job has been given GPUs, or has given them back. */
void caps_note_grants(Caps *caps, const Job *job);

/* Returns the --gpu-mem to ask for next time, or 0 for a job that has used no GPU memory. */
uint64_t caps_suggest(const Daemon *daemon, const Job *job);
