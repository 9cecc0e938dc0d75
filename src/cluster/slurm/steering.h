/* Decides what to do to the jobs that have opted in. Pure: the queue in, orders and marks out. */
#pragma once

#include "cluster/fair_round.h"
#include "cluster/slurm/jobs.h"
#include "cluster/slurm/ledger.h"
#include "cluster/slurm/orders.h"

typedef struct {
    FairRound *round;
    Ledger *ledger;
    double round_s;
    double grace_s;
    double now;       /* in seconds since the epoch */
    double elapsed_s; /* since the last look */
} Steering;

/* @nodes are those of slurm_nodes(). */
bool steering_decide(const Steering *steering, GHashTable *nodes, const SlurmQueue *queue,
                     Orders *orders, GError **error);

/* Gives every job back as its user left it. Returns how many are not yet so. */
unsigned steering_let_go(const Steering *steering, const SlurmQueue *queue, Orders *orders);
