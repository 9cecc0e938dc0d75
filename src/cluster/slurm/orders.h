/* What is to be done to jobs, gathered so that Slurm is called once for many. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In the order in which they are given. */
typedef enum {
    ORDER_HOLD,
    ORDER_SIGNAL,
    ORDER_REQUEUE, /* and hold */
    ORDER_FEATURES,
    ORDER_START_NOW, /* or a requeued job would wait two minutes */
    ORDER_RELEASE,
    N_ORDER_KINDS,
} OrderKind;

typedef struct Orders Orders;

Orders *orders_new(void);
void orders_free(Orders *orders);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Orders, orders_free)

/* @detail is the signal or the features, and else "". */
void orders_add(Orders *orders, OrderKind kind, const char *detail, const char *job);

/*
 * Gives them all, or with @only_prints prints the commands. A job may have ended meanwhile, so one
 * that fails is logged and the rest go on. Returns whether none failed.
 */
bool orders_give(const Orders *orders, bool only_prints);
