/* What a run was of and what it assumed, and the tables for a terminal. */
#pragma once

#include "simulate/command/options.h"
#include "util/json.h"

/* Returns the start of a policy's result, to which results_add() adds the figures. */
json_t *summary_new_result(Policy policy);

/* Adds the skipped rows and the assumptions. */
void summary_add_setting(json_t *result, const Options *options, const Trace *trace);

/* Returns a line on the jobs and the cluster, and then one for each assumption, as strings. */
json_t *summary_sentences(const Options *options, const Trace *trace);

/* @results has one for each policy. */
void summary_print(const Options *options, const Trace *trace, const json_t *results);
