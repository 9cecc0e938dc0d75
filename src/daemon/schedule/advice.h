/* What would start a waiting job sooner. Each piece of advice was tried on the policy. */
#pragma once

#include "daemon/schedule/plan.h"

/* Returns the seconds until @waiter would start as part of @plan, or INFINITY. */
double advice_start_s(Plan *plan, const Waiter *waiter);

/*
 * Returns an array of {"options", "predicted_start_s"}: changes to @waiter with which it starts
 * before @start_s. The plan is left with @waiter as it was. The caller frees the result.
 */
json_t *advice_find(Plan *plan, const Waiter *waiter, double start_s);
