/* No count is stored: Prometheus expects counters to begin again with a process. */
#include "daemon/views/tally.h"

#include <string.h>

#include "daemon/queue/queue.h"

const double TALLY_WAIT_BOUNDS_S[] = {1, 10, 60, 600, 3600, 4 * 3600, 86400, 7 * 86400};

struct Tally {
    TallyCounts counts;
};

static void count_start(TallyCounts *counts, const Job *job)
{
    double wait_s = MAX(job_clock() - job->submitted_at, 0);

    counts->n_started++;
    counts->wait_s += wait_s;
    for (size_t i = 0; i < TALLY_N_WAIT_BOUNDS; i++)
        counts->n_started_within[i] += wait_s <= TALLY_WAIT_BOUNDS_S[i];
}

static void note_latest(TallyCounts *counts, const Job *job)
{
    memmove(counts->latest_ended + 1, counts->latest_ended,
            sizeof counts->latest_ended - sizeof job->id);
    counts->latest_ended[0] = job->id;
}

static void on_state(Job *job, JobState before, void *data)
{
    TallyCounts *counts = data;

    if (job->state == JOB_RUNNING && before == JOB_PENDING && job->n_restarts == 0)
        count_start(counts, job);
    if (!job_has_ended(job))
        return;
    counts->n_ended[job->state]++;
    note_latest(counts, job);
}

Tally *tally_new(Daemon *daemon)
{
    Tally *tally = g_new0(Tally, 1);

    tally->counts.since = job_clock();
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_state = on_state, .data = &tally->counts});
    return tally;
}

void tally_free(Tally *tally)
{
    g_free(tally);
}

void tally_recall(Tally *tally, const Job *job)
{
    note_latest(&tally->counts, job);
}

void tally_add_move(Tally *tally, const Trip *trip)
{
    (trip->failure ? tally->counts.n_failed_moves : tally->counts.n_moves)[trip->kind]++;
}

const TallyCounts *tally_counts(const Tally *tally)
{
    return &tally->counts;
}
