/* The HTML report: one page that needs nothing else, and whose size does not grow with the jobs. */
#pragma once

#include <stdio.h>

#include "simulate/outcome.h"
#include "util/json.h"

/*
 * Returns what the page draws of one run, which has a timeline: @result with only the largest
 * users, its @curves, and the GPUs and the queue over time.
 */
json_t *report_describe_run(const Outcome *outcome, json_t *result, json_t *curves);

/* @sentences are as summary_sentences() gives. */
bool report_write(FILE *file, json_t *sentences, json_t *runs, GError **error);
