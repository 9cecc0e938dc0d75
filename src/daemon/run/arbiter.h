/*
 * The arbiter hands out GPU time: it reads the jobs' pages, asks policy/slices what to do, and
 * opens and closes their gates. It runs on threads of its own and does no disk or socket I/O.
 * Its threads block every signal that they can.
 */
#pragma once

#include "page/job_page.h"

typedef struct Arbiter Arbiter;

Arbiter *arbiter_new(void);

/* Stops the threads and opens every gate, so that jobs run on. Their pages stay the caller's. */
void arbiter_free(Arbiter *arbiter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arbiter, arbiter_free)

/* GPU time is divided between users first, and then between a user's jobs. Weights are positive. */
typedef struct {
    uid_t user;
    double user_weight;
    double job_weight;
} ArbiterShare;

/*
 * Starts to schedule a job, before its program starts or when it is adopted. @page must live until
 * arbiter_remove(). A job that has its GPUs to itself need not be added.
 */
void arbiter_add(Arbiter *arbiter, JobPage *page, ArbiterShare share);

/* Changes the weights of a job and its user. Does nothing for a page that was never added. */
void arbiter_reweigh(Arbiter *arbiter, const JobPage *page, ArbiterShare share);

/* Forgets a job. Does nothing for a page that was never added. */
void arbiter_remove(Arbiter *arbiter, JobPage *page);
