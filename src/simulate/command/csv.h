/* Jobs as CSV. No name in it is a formula to a spreadsheet. */
#pragma once

#include <stdio.h>

#include "simulate/outcome.h"

void csv_write_header(FILE *file);

/* Writes a row for each job, to go below that header. */
void csv_write_jobs(FILE *file, const char *policy, const char *cluster, const Outcome *outcome);

/* Writes a trace in the native format. */
void csv_write_trace(FILE *file, const Trace *trace, const Cluster *cluster);
