/*
 * A job that was cancelled, or broke a limit of its own, would only do so again, and is not
 * retried. Time is the exception for a restartable job, which goes on from what it has saved.
 */
#include "daemon/run/ending.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "util/text.h"
#include "util/units.h"

#define MACHINE_RESTARTED "the machine restarted while it ran"

static char *describe_status(int status)
{
    if (WIFSIGNALED(status))
        return g_strdup_printf("killed by signal %d (%s)", WTERMSIG(status),
                               strsignal(WTERMSIG(status)));
    return g_strdup_printf("exited with status %d", WEXITSTATUS(status));
}

Ending ending_from_record(Job *job, const KeeperRecord *record, bool machine_restarted)
{
    int status = record->wait_status;
    Again after_timeout = job->request.restartable ? AGAIN_IF_RETRIES : AGAIN_NEVER;

    job->exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    job->ended_at = record->ended_ns && !machine_restarted
                        ? job_clock_at(record->ended_ns)
                        : (double)record->ended_at_us / G_USEC_PER_SEC;
    /* The ledger charges for every period up to this, so a wrong date must not be believed. */
    job->ended_at = MAX(MIN(job->ended_at, job_clock()), job->started_at);
    if (record->lost_output_bytes > 0)
        job_warn(job, WARNING_LOST_OUTPUT,
                 "up to %s of its output could not be written to the state folder: %s",
                 size_format(record->lost_output_bytes).text,
                 record->reached_max_log ? "its log reached max_log; send so much to a file with -o"
                                         : "the disk was full, or nearly so");

    switch (record->cause) {
    case KEEPER_CAUSE_CANCELLED:
        return (Ending){JOB_CANCELLED, g_strdup("cancelled while it ran"), AGAIN_NEVER};
    case KEEPER_CAUSE_INTERRUPTED:
        return (Ending){JOB_CANCELLED, g_strdup("interrupted"), AGAIN_NEVER};
    case KEEPER_CAUSE_TIME_LIMIT:
        return (Ending){JOB_TIMEOUT,
                        g_strdup_printf("reached its time limit of %s",
                                        duration_format(job->request.time_limit_s).text),
                        after_timeout};
    case KEEPER_CAUSE_WARNING:
        return (Ending){JOB_TIMEOUT,
                        g_strdup_printf("ended by its --signal, before its time limit of %s",
                                        duration_format(job->request.time_limit_s).text),
                        after_timeout};
    case KEEPER_CAUSE_MEMORY:
        return (Ending){JOB_FAILED,
                        g_strdup_printf("it used %s of host memory, over its --mem of %s",
                                        size_format(record->mem_bytes).text,
                                        size_format(job->request.host_mem_bytes).text),
                        AGAIN_NEVER};
    case KEEPER_CAUSE_TERMINATED:
        return (Ending){JOB_FAILED,
                        g_strdup("its keeper was told to stop, as when the machine shuts down"),
                        AGAIN_IF_RESTARTABLE};
    case KEEPER_CAUSE_RESTART:
        return (Ending){JOB_FAILED, g_strdup("stopped in order to move"),
                        record->followed_interrupt ? AGAIN_NEVER : AGAIN_TO_MOVE};
    case KEEPER_CAUSE_HARMED:
        return (Ending){JOB_FAILED, g_strdup("the driver lost its GPU state during a move"),
                        job->request.restartable ? AGAIN_IF_RESTARTABLE : AGAIN_IF_RETRIES};
    case KEEPER_CAUSE_NO_START:
        return (Ending){JOB_FAILED, g_strdup(record->message), AGAIN_NEVER};
    default:
        break;
    }
    if (job->exit_code == 0)
        return (Ending){JOB_COMPLETED, NULL, AGAIN_NEVER};
    /* A shutdown signals all processes, and may reach the program before its keeper. */
    if (machine_restarted && (job->exit_code == 128 + SIGTERM || job->exit_code == 128 + SIGKILL))
        return (Ending){JOB_FAILED, g_strdup(MACHINE_RESTARTED), AGAIN_IF_RESTARTABLE};
    return (Ending){JOB_FAILED, describe_status(status),
                    record->followed_interrupt ? AGAIN_NEVER : AGAIN_IF_RETRIES};
}

Ending ending_without_result(const KeeperRecord *record, bool machine_restarted)
{
    if (record->cause == KEEPER_CAUSE_CANCELLED || record->is_unwanted)
        return (Ending){JOB_CANCELLED, g_strdup("cancelled while it ran"), AGAIN_NEVER};
    if (machine_restarted)
        return (Ending){JOB_FAILED, g_strdup(MACHINE_RESTARTED), AGAIN_IF_RESTARTABLE};
    return (Ending){JOB_FAILED, g_strdup("its keeper was killed, so its processes were ended too"),
                    AGAIN_IF_RETRIES};
}

bool ending_grants_restart(Job *job, Ending *ending)
{
    bool is_retry = ending->again == AGAIN_IF_RETRIES && job->n_retries < job->request.retries;

    if (!is_retry && ending->again != AGAIN_TO_MOVE &&
        !(ending->again == AGAIN_IF_RESTARTABLE && job->request.restartable))
        return false;
    if (job->is_unwanted) {
        g_free(ending->reason);
        *ending =
            (Ending){JOB_CANCELLED, g_strdup("cancelled before it started again"), AGAIN_NEVER};
        return false;
    }
    job->n_retries += is_retry;
    job->n_restarts++;
    job->moves.earlier_run_s = ending->again == AGAIN_TO_MOVE ? job_run_time_s(job) : 0;
    if (ending->again == AGAIN_TO_MOVE)
        return true;
    job_warn(job, WARNING_RESTARTED, "it was queued again %u time%s; the last cause: %s",
             job->n_restarts, text_plural(job->n_restarts), ending->reason);
    return true;
}

void ending_blame_cap(const Job *job, Ending *ending)
{
    if (ending->state != JOB_FAILED || ending->again != AGAIN_IF_RETRIES ||
        !job->warnings[WARNING_CAP_REACHED] || job->n_grants == 0)
        return;

    g_autofree char *symptom = ending->reason;
    ending->reason = g_strdup_printf("%s, after it had reached its GPU memory cap of %s", symptom,
                                     size_format(job->grants[0].cap_bytes).text);
}
