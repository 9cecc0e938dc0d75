/* The job record. */
#include "daemon/job.h"

#include <string.h>

#include "daemon/dependency.h"
#include "daemon/job_array.h"

static const char *const STATE_NAMES[JOB_N_STATES] = {
    [JOB_PENDING] = "pending", [JOB_RUNNING] = "running",     [JOB_COMPLETED] = "completed",
    [JOB_FAILED] = "failed",   [JOB_CANCELLED] = "cancelled", [JOB_TIMEOUT] = "timeout",
    [JOB_HELD] = "held",
};

Job *job_new(void)
{
    Job *job = g_new0(Job, 1);

    job->exit_code = JOB_NO_EXIT_CODE;
    return job;
}

void job_free(Job *job)
{
    g_assert(!job->run);
    request_clear(&job->request);
    for (int kind = 0; kind < N_WARNING_KINDS; kind++)
        g_free(job->warnings[kind]);
    g_clear_pointer(&job->dependency, dependency_free);
    g_clear_pointer(&job->array, job_array_free);
    g_free(job->name);
    g_free(job->name_in_paths);
    g_free(job->reason);
    g_free(job->grants);
    g_free(job->boot_id);
    g_free(job->uuid);
    g_free(job->unsaved_launch);
    g_free(job);
}

const char *job_state_name(JobState state)
{
    return STATE_NAMES[state];
}

JobState job_state_from_name(const char *name)
{
    JobState state = 0;

    while (state < JOB_N_STATES && g_strcmp0(name, STATE_NAMES[state]) != 0)
        state++;
    return state;
}

JobLabel job_label(const Job *job)
{
    JobLabel label;

    if (job->array_id)
        g_snprintf(label.text, sizeof label.text, "%" G_GINT64_FORMAT "_%u", job->array_id,
                   job->array_index);
    else
        g_snprintf(label.text, sizeof label.text, "%" G_GINT64_FORMAT, job->id);
    return label;
}

Grant *job_find_grant(const Job *job, const char *uuid)
{
    for (unsigned i = 0; i < job->n_grants; i++) {
        if (strcmp(job->grants[i].uuid, uuid) == 0)
            return &job->grants[i];
    }
    return NULL;
}

void job_warn(Job *job, WarningKind kind, const char *format, ...)
{
    va_list args;

    g_free(job->warnings[kind]);
    va_start(args, format);
    job->warnings[kind] = g_strdup_vprintf(format, args);
    va_end(args);
}

double job_clock(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}
