/* The files that belong to a job. The caller frees every returned path. */
#pragma once

#include "daemon/daemon.h"

typedef enum {
    JOB_FILE_STDOUT,
    JOB_FILE_STDERR,
    JOB_FILE_END_LOG, /* of its end commands */
    /* These last only while the job runs. */
    JOB_FILE_COMMANDS,
    JOB_FILE_RECORD,
    JOB_FILE_SCRIPT,
    JOB_FILE_PAGE,
    JOB_FILE_PROGRESS,
    JOB_FILE_CONSOLE,
    JOB_N_FILES,
} JobFile;

/* Where a job's output goes. */
typedef struct {
    char *paths[2];    /* of stdout and stderr; the second is NULL when both go to the first */
    bool is_log[2];    /* the daemon's own file, not one that the submitter named */
    bool is_shared[2]; /* with other tasks of its array */
    bool appends[2];   /* it may hold the output of an earlier start, or of other jobs */
} Output;

bool job_files_make_folders(const Config *config, GError **error);

/*
 * For root's daemon: lists, or logs, each folder that keeps users from their jobs' files or from
 * the interposer. The caller frees the list.
 */
char **job_files_find_barriers(const Config *config);
void job_files_warn_of_barriers(const Config *config);

char *job_file_path(const Config *config, int64_t id, JobFile file);

/* Makes the file anew, for @owner alone. Returns a descriptor, or -1. */
int job_file_create(const Config *config, int64_t id, JobFile file, uid_t owner, GError **error);

/* The same for a log, but it keeps one that is there and writes to its end. */
int job_file_append(const Config *config, int64_t id, JobFile file, uid_t owner, GError **error);

/* Returns how many there were. */
unsigned job_files_remove_logs(const Config *config, int64_t id);

/* Removes the files that a job needs only while it runs. */
void job_files_remove_transient(const Config *config, int64_t id);

/* Returns the ids (int64_t) of the jobs that have such files. The caller frees the array. */
GArray *job_files_list_transient(const Config *config);

Output job_output(const Config *config, const Job *job, const Launch *launch);
void output_clear(Output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)
