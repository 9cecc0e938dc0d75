/* The HTML report: one page that needs nothing else, and whose size does not grow with the jobs. */
#pragma once

#include <stdio.h>

#include "simulate/command/summary.h"

/*
 * Returns what the page draws of one run, which has a timeline: @result with only the largest
 * users, its @curves, and the GPUs and the queue over time.
 */
json_t *report_describe_run(const Outcome *outcome, json_t *result, json_t *curves);

bool report_write(FILE *file, const Summary *summary, json_t *runs, GError **error);
