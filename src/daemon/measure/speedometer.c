/*
 * A job's work is counted in two ways. Its progress is the better one, and its launches are there
 * for every job. Speeds of the two counts are never mixed: the one that knows more types holds.
 */
#include "daemon/measure/speedometer.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "daemon/measure/census.h"
#include "daemon/measure/speed_memory.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/predict.h"
#include "policy/gauge.h"

typedef struct {
    Gauge gauge;
    double speeds[ALLOCATE_MAX_TYPES]; /* 0 where unknown */
} Count;

/* Lasts from when the policy first sees a job until the job ends. */
typedef struct {
    char *key;
    Count progress;
    Count launches;
    double scale;      /* of the progress that was counted */
    double fraction;   /* the latest */
    double started_at; /* these two tell one stay from the next */
    unsigned n_moves;

    unsigned edition;                  /* of the news that the following reflect; 0 for none */
    double speeds[ALLOCATE_MAX_TYPES]; /* its own, completed from similar jobs */
    double best_pace;                  /* progress a second on the fastest of those, or 0 */
} Dial;

struct Speedometer {
    Daemon *daemon;
    GpuTypes types;
    SpeedMemory *memory;
    GHashTable *dials; /* by their jobs */
    unsigned edition;
};

static void dial_free(void *data)
{
    Dial *dial = data;

    g_free(dial->key);
    g_free(dial);
}

static Dial *dial_of(const Speedometer *speedometer, const Job *job)
{
    Dial *dial = g_hash_table_lookup(speedometer->dials, job);

    if (!dial) {
        dial = g_new0(Dial, 1);
        dial->key = speed_memory_key(job);
        g_hash_table_insert(speedometer->dials, (void *)job, dial);
    }
    return dial;
}

static unsigned count_known(const double *speeds)
{
    unsigned n_known = 0;

    for (unsigned kind = 0; kind < ALLOCATE_MAX_TYPES; kind++)
        n_known += speeds[kind] > 0;
    return n_known;
}

static const double *own_speeds(const Dial *dial)
{
    return count_known(dial->progress.speeds) >= count_known(dial->launches.speeds)
               ? dial->progress.speeds
               : dial->launches.speeds;
}

static const Dial *settle(const Speedometer *speedometer, const Job *job)
{
    Dial *dial = dial_of(speedometer, job);
    double best = 0, pace_per_speed = 0;

    if (dial->edition == speedometer->edition)
        return dial;
    dial->edition = speedometer->edition;
    memcpy(dial->speeds, own_speeds(dial), sizeof dial->speeds);
    speed_memory_complete(speedometer->memory, dial->key, !job->request.restartable, dial->speeds);
    for (unsigned kind = 0; kind < speedometer->types.n; kind++) {
        best = MAX(best, dial->speeds[kind]);
        if (dial->progress.speeds[kind] > 0 && dial->speeds[kind] > 0)
            pace_per_speed = dial->progress.speeds[kind] / dial->speeds[kind];
    }
    dial->best_pace = best * pace_per_speed;
    return dial;
}

void speedometer_describe(Speedometer *speedometer, const Job *job, Profile *profile)
{
    if (speedometer->types.n == 0 || job->request.demand.n_gpus == 0)
        return;

    const Dial *dial = settle(speedometer, job);
    profile->speeds = dial->speeds;
    if (dial->best_pace > 0)
        profile->work_s = MAX(1 - dial->fraction, DBL_EPSILON) / dial->best_pace;
}

json_t *speedometer_view(Speedometer *speedometer, const Job *job)
{
    const Dial *dial =
        g_hash_table_contains(speedometer->dials, job) ? settle(speedometer, job) : NULL;
    double slowest = INFINITY;

    if (!dial || count_known(dial->speeds) < 2)
        return json_null();

    json_t *view = json_object();
    for (unsigned kind = 0; kind < speedometer->types.n; kind++)
        slowest = dial->speeds[kind] > 0 ? MIN(slowest, dial->speeds[kind]) : slowest;
    for (unsigned kind = 0; kind < speedometer->types.n; kind++) {
        if (dial->speeds[kind] > 0)
            json_object_set_new(view, speedometer->types.names[kind],
                                json_real(dial->speeds[kind] / slowest));
    }
    return view;
}

/* The time that a stranger takes from a job is on no clock of ours. */
static bool is_beside_stranger(const Daemon *daemon, const Job *job)
{
    for (unsigned i = 0; i < job->n_grants; i++) {
        int gpu = inventory_find(monitor_inventory(daemon->monitor), job->grants[i].uuid);

        if (gpu < 0 || census_of(daemon->census, (unsigned)gpu)->has_foreign_compute)
            return true;
    }
    return false;
}

static GaugeMark mark_launches(const Job *job)
{
    PageClocks clocks = job_page_clocks(runner_page(job));
    GaugeMark mark = {clocks.n_launches, clocks.launches_at_s, clocks.at_s, 0};

    for (unsigned i = 0; i < job->n_grants; i++)
        mark.lost_s = MAX(mark.lost_s, clocks.wanted_s[i] - clocks.gpu_s[i]);
    return mark;
}

static bool take(const Speedometer *speedometer, Count *count, unsigned kind, GaugeMark mark)
{
    double sample_s = speedometer->daemon->config->sample_s;
    double speed =
        gauge_read(&count->gauge, mark, sample_s > 0 ? sample_s : TUNING_DEFAULT.sample_s);

    if (speed > 0)
        count->speeds[kind] = speed;
    return speed > 0;
}

static bool take_progress(const Speedometer *speedometer, const Job *job, Dial *dial, unsigned kind,
                          GaugeMark mark)
{
    PaceSample sample;
    double scale;

    if (!predict_latest_progress(speedometer->daemon, job, &sample, &scale))
        return false;
    if (scale != dial->scale) {
        dial->progress = (Count){0};
        dial->edition = 0;
    }
    dial->scale = scale;
    dial->fraction = mark.work = sample.fraction;
    mark.work_s = sample.at_s;
    return take(speedometer, &dial->progress, kind, mark);
}

static bool read_job(const Speedometer *speedometer, const Job *job, unsigned kind)
{
    Dial *dial = dial_of(speedometer, job);

    if (job->moves.trip || dial->n_moves != job->moves.n_begun ||
        dial->started_at != job->started_at || is_beside_stranger(speedometer->daemon, job))
        dial->progress.gauge = dial->launches.gauge = (Gauge){0};
    dial->n_moves = job->moves.n_begun;
    dial->started_at = job->started_at;

    GaugeMark mark = mark_launches(job);
    bool has_launches = take(speedometer, &dial->launches, kind, mark);
    bool has_progress = take_progress(speedometer, job, dial, kind, mark);
    const double *own = own_speeds(dial);
    if (count_known(own) > 1 && (own == dial->progress.speeds ? has_progress : has_launches))
        speed_memory_note(speedometer->memory, dial->key, own);
    else if (has_launches && !job->request.restartable)
        speed_memory_pool(speedometer->memory, dial->key, kind, dial->launches.speeds[kind]);
    return has_launches || has_progress;
}

bool speedometer_read(Speedometer *speedometer)
{
    const GPtrArray *running = queue_running(speedometer->daemon->queue);
    bool has_news = gpu_types_update(&speedometer->types, speedometer->daemon);

    if (has_news) {
        g_hash_table_remove_all(speedometer->dials);
        speed_memory_load(speedometer->memory);
    }
    for (unsigned i = 0; speedometer->types.n > 0 && i < running->len; i++) {
        const Job *job = running->pdata[i];
        int kind = gpu_types_of_job(&speedometer->types, speedometer->daemon, job);

        if (kind >= 0 && runner_page(job))
            has_news |= read_job(speedometer, job, (unsigned)kind);
    }
    speedometer->edition += has_news;
    return has_news;
}

const double *speedometer_typical(const Speedometer *speedometer)
{
    return speedometer->types.n > 0 ? speed_memory_typical(speedometer->memory) : NULL;
}

static void on_state(Job *job, JobState before, void *data)
{
    if (job_has_ended(job))
        g_hash_table_remove(((Speedometer *)data)->dials, job);
}

/* A job that has not run may be updated, or dropped with a turn that fails. */
static void on_offer(Job *job, bool is_offered, void *data)
{
    if (!is_offered && !job_has_started(job))
        g_hash_table_remove(((Speedometer *)data)->dials, job);
}

Speedometer *speedometer_new(Daemon *daemon, GError **error)
{
    Speedometer *speedometer = g_new(Speedometer, 1);

    *speedometer = (Speedometer){.daemon = daemon, .edition = 1};
    speedometer->memory = speed_memory_new(daemon, &speedometer->types, error);
    if (!speedometer->memory) {
        g_free(speedometer);
        return NULL;
    }
    speedometer->dials = g_hash_table_new_full(NULL, NULL, NULL, dial_free);
    queue_add_observer(
        daemon->queue,
        &(QueueObserver){.on_state = on_state, .on_offer = on_offer, .data = speedometer});
    return speedometer;
}

void speedometer_free(Speedometer *speedometer)
{
    g_hash_table_unref(speedometer->dials);
    speed_memory_free(speedometer->memory);
    g_free(speedometer);
}
