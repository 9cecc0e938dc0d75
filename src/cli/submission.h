/* Describes a job to the daemon as this process would have started it. */
#pragma once

#include "cli/job_options.h"

/*
 * Returns the body for POST /v1/jobs, having checked that the job's folder, program and output
 * files can be used. With @split_logs, stdout and stderr are kept apart. The caller frees it.
 */
json_t *submission_build(const JobOptions *options, bool split_logs, GError **error);
