/* What becomes of a job whose processes have gone: how it ends, or whether it runs again. */
#pragma once

#include "daemon/keeper/protocol.h"
#include "job/job.h"

/* When an ending is not final. */
typedef enum {
    AGAIN_NEVER,
    AGAIN_IF_RETRIES,     /* the job failed */
    AGAIN_IF_RESTARTABLE, /* the machine went down, or a move harmed the job */
    AGAIN_TO_MOVE,        /* it was stopped in order to start again */
} Again;

typedef struct {
    JobState state;
    char *reason; /* or NULL; the caller frees it */
    Again again;
} Ending;

/* For a record that says the job has ended. It also takes the status and the time into @job. */
Ending ending_from_record(Job *job, const KeeperRecord *record, bool machine_restarted);

/* For a job whose keeper was killed, or went down with the machine. */
Ending ending_without_result(const KeeperRecord *record, bool machine_restarted);

/*
 * Returns whether the job is to be queued again. If so, it counts that and says it in a warning. If
 * only a cancel prevents it, that becomes the @ending.
 */
bool ending_grants_restart(Job *job, Ending *ending);

/* Adds to the reason of a failure that the job had reached its cap, if it had. */
void ending_blame_cap(const Job *job, Ending *ending);
