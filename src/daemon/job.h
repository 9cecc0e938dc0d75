/* What the daemon knows about one job. Only queue_set_state() changes its state. */
#pragma once

#include <sys/types.h>

#include "daemon/request.h"

#define JOB_NO_EXIT_CODE (-1)
#define GPU_UUID_SIZE 96

typedef enum {
    JOB_PENDING,
    JOB_RUNNING,
    JOB_COMPLETED,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_TIMEOUT,
    JOB_N_STATES,
} JobState;

/* A job has at most one warning of each kind. The store relies on this order. */
typedef enum {
    WARNING_ESCAPED,
    WARNING_WRONG_GPU,
    WARNING_UNKNOWN_ENTRIES,
    WARNING_CAP_REACHED,
    WARNING_LOST_OUTPUT,
    WARNING_LOST_PAGE,
    N_WARNING_KINDS,
} WarningKind;

/* One of the GPUs that a job was given. */
typedef struct {
    char uuid[GPU_UUID_SIZE];
    unsigned index;
    uint64_t cap_bytes;    /* 0 when the job has the GPU to itself */
    uint64_t page_bytes;   /* in use, by the job's page; not stored */
    uint64_t driver_bytes; /* in use, by NVML; not stored */
} Grant;

typedef struct Run Run;

typedef struct {
    int64_t id;
    uid_t uid;
    char *name; /* safe for a terminal */
    Request request;
    JobState state;
    char *reason; /* why it ended as it did, or NULL */
    int exit_code;
    double submitted_at; /* seconds since the epoch; 0 until it happens */
    double started_at;
    double ended_at;

    /* Set for each start. */
    Grant *grants;
    unsigned n_grants;
    char *boot_id;
    char *uuid; /* marks its processes */
    unsigned port;

    double gpu_time_s;
    uint64_t peak_bytes;
    char *warnings[N_WARNING_KINDS];

    /* Not stored. */
    char *unsaved_launch; /* until the job is first committed */
    bool is_unsaved;
    unsigned revision; /* grows whenever its state, or its reason for waiting, changes */
    Decision decision; /* placement's latest, while it is pending */
    Run *run;          /* owned by runner.c; NULL when no keeper of ours runs it */
} Job;

Job *job_new(void);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

const char *job_state_name(JobState state);

/* Returns JOB_N_STATES for an unknown name. */
JobState job_state_from_name(const char *name);

static inline bool job_has_ended(const Job *job)
{
    return job->state >= JOB_COMPLETED;
}

static inline uint64_t grant_used_bytes(const Grant *grant)
{
    return MAX(grant->page_bytes, grant->driver_bytes);
}

/* Returns the job's grant of the GPU with @uuid, or NULL. */
Grant *job_find_grant(const Job *job, const char *uuid);

/* Sets the warning of that kind, in place of any earlier one. */
void job_warn(Job *job, WarningKind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Returns the time as jobs record it. */
double job_clock(void);
