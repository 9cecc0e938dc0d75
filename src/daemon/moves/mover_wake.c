/* What brings a suspended job back into the queue: an order, a driver call, or the end of a rest.
 */
#include <math.h>

#include "daemon/moves/mover_parts.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/schedule.h"
#include "util/text.h"

#define LONGEST_REST_S 60.0

/* The most that a sleeping job's driver call waits to be noticed. */
static const struct timeval TICK_INTERVAL = {.tv_usec = 50000};

void mover_watch_sleepers(Mover *mover)
{
    evtimer_add(mover->tick, &TICK_INTERVAL);
}

void mover_rest(Daemon *daemon, Job *job)
{
    job->moves.rest_until = job_clock() + fmin(exp2(job->moves.n_failed_resumes++), LONGEST_REST_S);
    mover_watch_sleepers(daemon->mover);
}

void mover_set_wake(Daemon *daemon, Job *job, Wake wake, const char *suspension)
{
    g_free(job->moves.suspension);
    job->moves.suspension = suspension ? text_safe(suspension) : NULL;
    job->moves.woken_from = job->moves.wake;
    job->moves.wake = wake;
    job->moves.rest_until = 0;
    queue_update(daemon->queue, job);
    schedule_note_change(daemon);
}

void mover_on_tick(evutil_socket_t fd, short events, void *data)
{
    Mover *mover = data;
    Daemon *daemon = mover->daemon;
    const GPtrArray *suspended = queue_suspended(daemon->queue);
    bool has_sleeper = false;

    for (unsigned i = 0; i < suspended->len; i++) {
        Job *job = suspended->pdata[i];

        if (job->moves.wake == WAKE_ON_CALL &&
            (!runner_page(job) || job_page_wants_waking(runner_page(job))))
            mover_set_wake(daemon, job, WAKE_FOR_ROOM, NULL);
        if (job->moves.rest_until > 0 && job->moves.rest_until < job_clock()) {
            job->moves.rest_until = 0;
            queue_review(daemon->queue, job);
            schedule_note_change(daemon);
        }
        has_sleeper |= job->moves.wake == WAKE_ON_CALL || job->moves.rest_until > 0;
    }
    if (has_sleeper)
        mover_watch_sleepers(mover);
}
