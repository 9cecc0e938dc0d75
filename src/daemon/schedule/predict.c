/* Follows each running job's progress, and hands that and its user's history to the policy. */
#include "daemon/schedule/predict.h"

#include <math.h>

#include "daemon/queue/queue.h"
#include "daemon/run/reader_link.h"
#include "daemon/schedule/outcomes.h"
#include "util/error.h"
#include "util/fd.h"

/* The prediction that is recorded is the first from this much progress on. */
#define JUDGED_FRACTION 0.1

/* A job that is over by then costs no reader. */
static const struct timeval READER_DELAY = {.tv_usec = 200000};
static const struct timeval READER_RETRY_DELAY = {.tv_sec = 10};

struct Predictor {
    Daemon *daemon;
    Outcomes *outcomes;
    GHashTable *tracks; /* Track, by its job */
};

/* Lasts while its job runs, and through its moves. */
typedef struct {
    Predictor *predictor;
    const Job *job;
    RecentRuns runs; /* its user's, when it started */
    PredictOutcome outcome;
    ReaderReport report;
    int reader_fd;
    struct event *on_report;
    struct event *reader_due;
} Track;

static Estimate estimate_track(const Track *track, double at_s)
{
    return estimate_run_time(&track->report.trend, &track->runs, track->job->request.time_limit_s,
                             at_s);
}

static Estimate estimate_job(const Predictor *predictor, const Job *job, double at_s)
{
    const Track *track = job_has_started(job) ? g_hash_table_lookup(predictor->tracks, job) : NULL;

    if (track)
        return estimate_track(track, at_s);
    return estimate_run_time(NULL, outcomes_recent_runs(predictor->outcomes, job),
                             job->request.time_limit_s, at_s);
}

static void drop_reader(Track *track)
{
    g_clear_pointer(&track->on_report, event_free);
    fd_close(&track->reader_fd);
}

static void on_report(evutil_socket_t fd, short events, void *data)
{
    Track *track = data;
    const Trend *trend = &track->report.trend;
    PredictOutcome *outcome = &track->outcome;

    if (!reader_link_receive(fd, &track->report)) {
        drop_reader(track);
        evtimer_add(track->reader_due, &READER_RETRY_DELAY);
        return;
    }

    /* Progress that falls back to the start was that of an earlier phase, and is judged afresh. */
    bool was_judged = outcome->estimate.basis == BASIS_PROGRESS;
    if (was_judged && (!track->report.source || trend->last.fraction < JUDGED_FRACTION))
        outcome->estimate =
            estimate_run_time(NULL, &track->runs, track->job->request.time_limit_s, 0);
    outcome->source = track->report.source;
    outcome->fraction = trend->last.fraction;

    Estimate estimate = estimate_track(track, trend->last.at_s);
    if (!was_judged && estimate.basis == BASIS_PROGRESS && outcome->fraction >= JUDGED_FRACTION) {
        outcome->estimate = estimate;
        outcomes_put(track->predictor->outcomes, track->job, outcome);
    }
}

static void start_reader(evutil_socket_t fd, short events, void *data)
{
    Track *track = data;
    const Daemon *daemon = track->predictor->daemon;
    g_autoptr(GError) error = NULL;

    track->reader_fd = reader_link_spawn(daemon, track->job, &error);
    if (track->reader_fd < 0) {
        say("the progress of job %" G_GINT64_FORMAT " is not followed: %s", track->job->id,
            error->message);
        return;
    }
    track->on_report =
        event_new(daemon->base, track->reader_fd, EV_READ | EV_PERSIST, on_report, track);
    event_add(track->on_report, NULL);
}

static Track *add_track(Predictor *predictor, const Job *job)
{
    const RecentRuns *runs = outcomes_recent_runs(predictor->outcomes, job);
    Track *track = g_new(Track, 1);

    *track = (Track){
        .predictor = predictor,
        .job = job,
        .runs = runs ? *runs : (RecentRuns){0},
        .outcome.estimate = estimate_run_time(NULL, runs, job->request.time_limit_s, 0),
        .reader_fd = -1,
        .reader_due = evtimer_new(predictor->daemon->base, start_reader, track),
    };
    if (!job->guest)
        evtimer_add(track->reader_due, &READER_DELAY);
    g_hash_table_insert(predictor->tracks, (void *)job, track);
    return track;
}

static void track_free(void *data)
{
    Track *track = data;

    drop_reader(track);
    event_free(track->reader_due);
    g_free(track);
}

static void on_state(Job *job, JobState before, void *data)
{
    Predictor *predictor = data;
    const Track *track = g_hash_table_lookup(predictor->tracks, job);

    if (track && !job_has_ended(job) && (job_is_active(job) || job->moves.earlier_run_s > 0)) {
        predict_go_on(predictor->daemon, job);
        return;
    }
    if (track && job_has_ended(job))
        outcomes_put(predictor->outcomes, job, &track->outcome);
    g_hash_table_remove(predictor->tracks, job);
    if (job->state == JOB_RUNNING)
        add_track(predictor, job);
}

/* A stored prediction is known by its job's start. */
static void on_clock_jump(double by_s, void *data)
{
    const Predictor *predictor = data;
    GHashTableIter iter;
    const Track *track;

    g_hash_table_iter_init(&iter, predictor->tracks);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&track)) {
        if (track->outcome.estimate.basis == BASIS_PROGRESS)
            outcomes_put(predictor->outcomes, track->job, &track->outcome);
    }
}

Predictor *predictor_new(Daemon *daemon, GError **error)
{
    Outcomes *outcomes = outcomes_new(daemon, error);

    if (!outcomes)
        return NULL;

    Predictor *predictor = g_new(Predictor, 1);
    *predictor = (Predictor){daemon, outcomes, g_hash_table_new_full(NULL, NULL, NULL, track_free)};
    for (const GList *link = queue_all(daemon->queue)->head; link; link = link->next) {
        const Job *job = link->data;

        if (job_is_active(job) && !job->array)
            outcomes_find(outcomes, job, &add_track(predictor, job)->outcome);
    }
    queue_add_observer(
        daemon->queue,
        &(QueueObserver){.on_state = on_state, .on_clock_jump = on_clock_jump, .data = predictor});
    return predictor;
}

void predictor_free(Predictor *predictor)
{
    g_hash_table_unref(predictor->tracks);
    outcomes_free(predictor->outcomes);
    g_free(predictor);
}

void predict_go_on(const Daemon *daemon, const Job *job)
{
    const Track *track = g_hash_table_lookup(daemon->predictor->tracks, job);

    if (track && track->reader_fd >= 0)
        reader_link_set_origin(track->reader_fd, job);
}

double predict_remaining(const Daemon *daemon, const Job *job)
{
    double at_s = job_run_time_s(job);
    Estimate estimate = estimate_job(daemon->predictor, job, at_s);

    return estimate.basis ? estimate.run_time_s - at_s : -1;
}

double predict_remaining_by_progress(const Daemon *daemon, const Job *job)
{
    double at_s = job_run_time_s(job);
    Estimate estimate = estimate_job(daemon->predictor, job, at_s);

    return estimate.basis == BASIS_PROGRESS ? estimate.run_time_s - at_s : -1;
}

bool predict_latest_progress(const Daemon *daemon, const Job *job, PaceSample *sample,
                             double *scale)
{
    const Track *track = g_hash_table_lookup(daemon->predictor->tracks, job);

    if (!track || !track->report.source)
        return false;
    *sample = track->report.trend.last;
    *scale = track->report.scale;
    return true;
}

double predict_run_time(const Daemon *daemon, const Job *job)
{
    return predict_remaining(daemon, job);
}

Prediction predict_describe(const Daemon *daemon, const Job *job)
{
    const Predictor *predictor = daemon->predictor;
    const Track *track = g_hash_table_lookup(predictor->tracks, job);
    double at_s = job_run_time_s(job);
    PredictOutcome outcome = track ? track->outcome : (PredictOutcome){0};

    if (!job_has_ended(job))
        outcome.estimate = estimate_job(predictor, job, at_s);
    else if (job->started_at > 0)
        outcomes_find(predictor->outcomes, job, &outcome);

    /* A bar that is full while the job goes on was about something else. */
    if (track && outcome.source != PROGRESS_FILE && outcome.fraction >= 1 &&
        outcome.estimate.basis != BASIS_PROGRESS)
        outcome.source = PROGRESS_NONE;

    bool has_completed = job->state == JOB_COMPLETED;
    double fraction = has_completed ? 1 : outcome.fraction;
    double run_time_s = outcome.estimate.basis ? outcome.estimate.run_time_s : NAN;
    return (Prediction){
        .progress = outcome.source ? fraction : NAN,
        .progress_source = progress_source_name(outcome.source),
        .remaining_s = track ? run_time_s - at_s : NAN,
        .run_time_s = run_time_s,
        .basis = basis_name(outcome.estimate.basis),
        .error_s = has_completed ? run_time_s - at_s : NAN,
    };
}
