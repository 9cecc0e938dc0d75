/* The state that the parts of preemption share in one run. claim.c has the search. */
#include "policy/contest.h"

#include <math.h>

#include "policy/merit.h"
#include "policy/search.h"

/* A run may look at each GPU so many times, and on a small machine more often. */
#define LOOKS_PER_GPU 16
#define LEAST_LOOKS 4096

static void take_host(Contest *contest, HostShare share)
{
    contest->host.n_cpus -= MIN(share.n_cpus, contest->host.n_cpus);
    contest->host.mem_bytes -= MIN(share.mem_bytes, contest->host.mem_bytes);
}

static void count_arrival(Contest *contest, const Holder *job, GpuSet gpus)
{
    take_host(contest, job->host);
    if (contest->portions && !gpu_set_is_empty(gpus)) {
        const PlacementGpu *gpu = &contest->scene->snapshot->gpus[gpu_set_first(gpus)];

        portions_add(contest->portions, job->user, gpu->kind,
                     merit_gpus(job->demand, &job->profile, gpu));
    }
}

void contest_open(Contest *contest, Scene *scene)
{
    const Snapshot *snapshot = scene->snapshot;
    Holder job;

    *contest = (Contest){
        .scene = scene,
        .tenures = g_new0(Tenure, snapshot->n_holders + 1),
        .portions = snapshot->n_users > 1 ? portions_new(snapshot) : NULL,
        .host = snapshot->host,
        .margin = pow(scene->tuning->shorter_by, scene->tuning->haste),
        .speeds = g_new(double, snapshot->n_holders * snapshot->n_kinds + 1),
        .victims = g_new(Victim, 2 * snapshot->n_holders + 1),
        .openings = g_new(Ranked, snapshot->n_gpus + 1),
    };
    contest->best_victims = contest->victims + snapshot->n_holders;
    for (size_t i = 0; i < snapshot->n_holders; i++) {
        const Holder *holder = &snapshot->holders[i];

        take_host(contest, holder->host);
        contest->has_migrants |=
            profile_can(&holder->profile, WAY_MIGRATE) && !demand_is_whole(holder->demand);
    }
    for (size_t i = 0; i < snapshot->n_waiters; i++) {
        if (scene->decisions[i].verdict == VERDICT_START) {
            job = holder_of_waiter(&snapshot->waiters[i]);
            count_arrival(contest, &job, scene->decisions[i].gpus);
        }
    }
    for (unsigned i = 0; i < scene->agenda->n_promises; i++) {
        const Promise *promise = &scene->agenda->promises[i];

        if (promise_find_job(snapshot, promise, &job, NULL))
            count_arrival(contest, &job, promise->gpus);
    }
}

void contest_close(Contest *contest)
{
    g_free(contest->tenures);
    g_clear_pointer(&contest->portions, portions_free);
    g_free(contest->speeds);
    g_free(contest->victims);
    g_free(contest->openings);
}

void contest_work_out_tenure(Contest *contest, size_t index)
{
    Tenure *tenure = &contest->tenures[index];
    const Scene *scene = contest->scene;
    const Snapshot *snapshot = scene->snapshot;
    const Holder *holder = &snapshot->holders[index];
    const SceneJob *job = &scene->jobs[index];
    const PlacementGpu *gpu = &snapshot->gpus[job->bookings[0].gpu];
    double *speeds = &contest->speeds[index * snapshot->n_kinds];
    double load = 1;

    merit_speeds(snapshot, &holder->profile, speeds);
    for (unsigned i = 0; i < job->n_bookings; i++)
        load = MAX(load, scene->gpus[job->bookings[i].gpu].load);
    tenure->size = merit_size(scene->tuning, holder->demand, &holder->profile, holder->remaining_s);
    tenure->merit = merit_of(scene->tuning, holder->demand, tenure->size);
    tenure->length_s = merit_length_s(scene->tuning, &holder->profile, holder->remaining_s);
    tenure->kind = gpu->kind;
    tenure->speeds = speeds;
    tenure->rate = speeds[gpu->kind] / load;
    tenure->gpus = merit_gpus(holder->demand, &holder->profile, gpu);
    tenure->way = merit_way_out(snapshot, &holder->profile);
}

bool contest_has_had_turn(Contest *contest, size_t index)
{
    Scene *scene = contest->scene;
    const Tuning *tuning = scene->tuning;
    const Profile *profile = &scene->snapshot->holders[index].profile;
    double turn_s = merit_turn_s(tuning, profile, contest_tenure(contest, index)->way);

    if (profile->waited_s >= tuning->patience_s)
        turn_s = MAX(turn_s, tuning->aged_turn_s);
    else if (profile->work_s > 0 && profile->served_s < turn_s)
        turn_s = tuning->sample_s;
    return scene_has_stayed(scene, index, turn_s);
}

bool contest_goes_on(const Contest *contest)
{
    const Scene *scene = contest->scene;

    /* A change of places takes two promises. */
    return contest->n_looks < MAX(LOOKS_PER_GPU * scene->snapshot->n_gpus, LEAST_LOOKS) &&
           scene->agenda->n_promises + 2 <= AGENDA_MAX_PROMISES;
}

bool contest_is_within_quota(const Contest *contest, const Holder *job, GpuSet gpus)
{
    const Scene *scene = contest->scene;
    const Snapshot *snapshot = scene->snapshot;
    const Quota *quota = &snapshot->quotas[job->user];
    unsigned n_running = 1;
    Holder other;

    if (quota->max_gpus >= snapshot->n_gpus && quota->max_running >= QUOTA_NONE)
        return true;
    for (size_t i = 0; i < snapshot->n_holders; i++) {
        const Holder *holder = &snapshot->holders[i];

        if (holder->user == job->user && holder->job != job->job && !contest->tenures[i].is_taken) {
            gpus = gpu_set_or(gpus, scene_gpus_of(scene, i));
            n_running++;
        }
    }
    for (size_t i = 0; i < snapshot->n_waiters; i++) {
        if (snapshot->waiters[i].user == job->user &&
            scene->decisions[i].verdict == VERDICT_START) {
            gpus = gpu_set_or(gpus, scene->decisions[i].gpus);
            n_running++;
        }
    }
    for (unsigned i = 0; i < scene->agenda->n_promises; i++) {
        const Promise *promise = &scene->agenda->promises[i];

        if (promise_find_job(snapshot, promise, &other, NULL) && other.user == job->user) {
            gpus = gpu_set_or(gpus, promise->gpus);
            n_running++;
        }
    }
    gpus = gpu_set_or(gpus, scene_targets_of(scene, scene->moves, job->user));
    return gpu_set_size(gpus) <= quota->max_gpus && n_running <= quota->max_running;
}

bool contest_is_allowed(const Contest *contest, const Holder *job, GpuSet gpus)
{
    return job->host.n_cpus <= contest->host.n_cpus &&
           job->host.mem_bytes <= contest->host.mem_bytes &&
           contest_is_within_quota(contest, job, gpus);
}

bool contest_has_promised(const Contest *contest, int64_t job)
{
    const Agenda *agenda = contest->scene->agenda;

    for (unsigned i = 0; i < agenda->n_promises; i++) {
        if (agenda->promises[i].job == job)
            return true;
    }
    return false;
}

void contest_promise(Contest *contest, const Holder *job, GpuSet gpus)
{
    Scene *scene = contest->scene;

    g_assert(scene->agenda->n_promises < AGENDA_MAX_PROMISES);
    scene->agenda->promises[scene->agenda->n_promises++] = (Promise){job->job, gpus};
    FOR_EACH_GPU (gpu, gpus)
        scene->gpus[gpu].is_unsettled = scene->gpus[gpu].is_reserved = true;
    count_arrival(contest, job, gpus);
}

void contest_evict(Contest *contest, size_t index, Cause cause, int64_t for_job, GpuSet to)
{
    const Holder *holder = &contest->scene->snapshot->holders[index];
    const Tenure *tenure = contest_tenure(contest, index);
    bool has_target = !gpu_set_is_empty(to);

    scene_move(contest->scene, (Move){.holder = index,
                                      .way = has_target ? WAY_RESTART : tenure->way,
                                      .cause = cause,
                                      .to = to,
                                      .for_job = for_job});
    if (contest->portions)
        portions_add(contest->portions, holder->user, tenure->kind, -tenure->gpus);
    if (has_target)
        contest_promise(contest, holder, to);
}
