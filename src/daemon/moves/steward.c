/*
 * What takes a system call is found out twice a second and kept, so that a plan in between, such as
 * a submission brings, costs no more than a look-up for each job.
 */
#include "daemon/moves/steward.h"

#include "daemon/measure/meters.h"
#include "daemon/measure/speedometer.h"
#include "daemon/moves/caps.h"
#include "daemon/moves/mover.h"
#include "daemon/moves/steward_reasons.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/predict.h"
#include "daemon/settings.h"
#include "policy/balance.h"
#include "util/error.h"

/* After the mover has refused a job, the policy is told for so long that it cannot be moved. */
#define REFUSAL_S 10.0

/* How an active job could be moved at the latest look. */
typedef struct {
    Profile profile; /* the ways and their costs alone */
    double refused_at;
} Prospect;

struct Steward {
    Daemon *daemon;
    Tuning tuning;
    Balance *balance;
    GHashTable *prospects; /* by their jobs */
    bool has_movable_job;
    bool has_looked; /* since the latest plan */
};

static void offer(Profile *profile, Way way, const Ability *ability)
{
    profile->ways |= ability->automatically ? WAY_BIT(way) : 0;
    profile->cost_s[way] = ability->cost_s;
}

static Profile profile_of(const Mobility *mobility)
{
    Profile profile = {0};

    offer(&profile, WAY_SUSPEND, &mobility->suspend);
    offer(&profile, WAY_MIGRATE, &mobility->migrate);
    offer(&profile, WAY_RESTART, &mobility->restart);
    profile.leave_s =
        profile.cost_s[mobility->suspend.automatically ? WAY_SUSPEND : WAY_RESTART] / 2;
    return profile;
}

static Prospect *prospect_of(const Steward *steward, const Job *job)
{
    Prospect *prospect = g_hash_table_lookup(steward->prospects, job);

    if (!prospect) {
        prospect = g_new0(Prospect, 1);
        g_hash_table_insert(steward->prospects, (void *)job, prospect);
    }
    return prospect;
}

void steward_look(Steward *steward)
{
    g_autoptr(GPtrArray) active = queue_list_active(steward->daemon->queue);

    steward->has_movable_job = false;
    for (unsigned i = 0; steward_tuning(steward) && i < active->len; i++) {
        const Job *job = active->pdata[i];

        if (job->n_grants == 0 || !job->run || job->moves.trip)
            continue;

        Prospect *prospect = prospect_of(steward, job);
        Mobility mobility = mover_mobility(steward->daemon, job);
        prospect->profile = profile_of(&mobility);
        if (job_clock() - prospect->refused_at < REFUSAL_S)
            prospect->profile.ways = 0;
        steward->has_movable_job |= job->state == JOB_RUNNING && prospect->profile.ways;
    }
    steward->has_looked = true;
}

void steward_review(Steward *steward, const Job *job)
{
    g_hash_table_remove(steward->prospects, job);
}

const Tuning *steward_tuning(const Steward *steward)
{
    return steward->daemon->config->moves >= MOVES_EARNED ? &steward->tuning : NULL;
}

static Profile describe(const Steward *steward, const Job *job)
{
    const Daemon *daemon = steward->daemon;
    const Prospect *prospect = g_hash_table_lookup(steward->prospects, job);
    const JobReading *reading = meters_of_job(daemon->meters, job);
    Profile profile = prospect ? prospect->profile : (Profile){0};

    if (!prospect && job_demand(job)->n_gpus > 0) {
        Mobility mobility = mover_mobility(daemon, job);

        profile = profile_of(&mobility);
    }
    profile.weight = job->request.weight;
    profile.served_s = job_run_time_s(job);
    profile.waited_s = job->waited_s;
    if (reading) {
        profile.knows_load = reading->knows_demand;
        profile.load = reading->demand;
        profile.work_s = MAX(predict_remaining_by_progress(daemon, job), 0) * reading->pace;
    }
    speedometer_describe(daemon->speedometer, job, &profile);
    return profile;
}

void steward_describe_holder(const Steward *steward, const Job *job, Holder *holder)
{
    holder->demand = job_demand(job);
    caps_describe_holder(steward->daemon->caps, job, holder);
    holder->peak_bytes = job->peak_bytes;
    for (unsigned i = 0; i < job->n_grants; i++)
        holder->used_bytes = MAX(holder->used_bytes, grant_used_bytes(&job->grants[i]));
    if (!steward_tuning(steward) || job->n_grants == 0)
        return;

    const JobReading *reading = meters_of_job(steward->daemon->meters, job);
    holder->profile = describe(steward, job);
    holder->placed_s =
        job->run ? MAX(job_clock() - MAX(job->started_at, job->moves.placed_at), 0) : 0;
    holder->idle_s = reading ? reading->idle_s : 0;
    if (job->is_unwanted)
        holder->transit = TRANSIT_OUT;
}

void steward_describe_waiter(const Steward *steward, const Job *job, double now, Waiter *waiter)
{
    if (!steward_tuning(steward))
        return;
    waiter->waiting_s = job->offered_at > 0 ? MAX(now - job->offered_at, 0) : 0;
    waiter->is_called =
        job->wants_gpus || (job->state == JOB_SUSPENDED && job->moves.woken_from != WAKE_FOR_ROOM);
    waiter->profile = describe(steward, job);
    waiter->profile.waited_s += waiter->waiting_s;
}

bool steward_wants_plan(const Steward *steward)
{
    return steward->has_looked && steward->has_movable_job;
}

static bool begin(Daemon *daemon, Job *job, const Move *move, GError **error)
{
    g_autofree char *reason = steward_explain(daemon, move);
    Motive motive = {cause_name(move->cause), reason, false};

    switch (move->way) {
    case WAY_SUSPEND:
        return mover_suspend(daemon, job, move->cause == CAUSE_IDLE ? WAKE_ON_CALL : WAKE_FOR_ROOM,
                             motive, error);
    case WAY_MIGRATE:
        if (move->partner)
            return mover_swap(daemon, job, queue_find(daemon->queue, move->partner), motive, error);
        return mover_migrate(daemon, job, move->to, motive, error);
    case WAY_RESTART:
        /* The agenda keeps its target, which another job may have yet to leave. */
        return mover_restart(daemon, job, GPU_SET_NONE, motive, error);
    default:
        caps_resize(daemon->caps, job, move->cap_bytes);
        return true;
    }
}

static bool is_second_of_swap(const GArray *moves, unsigned index)
{
    for (unsigned i = 0; i < index; i++) {
        if (g_array_index(moves, Move, i).partner == g_array_index(moves, Move, index).job)
            return true;
    }
    return false;
}

void steward_move(Steward *steward, const Snapshot *snapshot, const Decision *decisions,
                  Agenda *agenda)
{
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));
    Daemon *daemon = steward->daemon;

    /* Loads are news only after a look. The next one is never far, so no timer is needed. */
    if (steward->has_movable_job || agenda->n_promises > 0 || caps_are_elastic(daemon->caps))
        moves_decide(snapshot, decisions, agenda, steward->has_looked ? steward->balance : NULL,
                     moves);
    steward->has_looked = false;
    for (unsigned i = 0; i < moves->len; i++) {
        const Move *move = &g_array_index(moves, Move, i);
        Job *job = queue_find(daemon->queue, move->job);
        g_autoptr(GError) error = NULL;

        if (is_second_of_swap(moves, i) || begin(daemon, job, move, &error))
            continue;
        say("cannot %s job %s: %s", way_name(move->way), job_label(job).text, error->message);
        *prospect_of(steward, job) = (Prospect){.refused_at = job_clock()};
    }
}

static void on_state(Job *job, JobState before, void *data)
{
    steward_review(data, job);
}

static void on_offer(Job *job, bool is_offered, void *data)
{
    double now = job_clock();

    if (job->offered_at > 0)
        job->waited_s += MAX(now - job->offered_at, 0);
    job->offered_at = is_offered ? now : 0;
}

static void on_clock_jump(double by_s, void *data)
{
    const Steward *steward = data;

    g_hash_table_remove_all(steward->prospects);
}

static void take_settings(void *data)
{
    Steward *steward = data;
    const Config *config = steward->daemon->config;

    steward->tuning = TUNING_DEFAULT;
    steward->tuning.methods = (config->preempts ? METHOD_BIT(METHOD_PREEMPT) : 0) |
                              (config->balances ? METHOD_BIT(METHOD_BALANCE) : 0) |
                              (config->gathers ? METHOD_BIT(METHOD_GATHER) : 0) |
                              (config->rotates ? METHOD_BIT(METHOD_ROTATE) : 0) |
                              METHOD_BIT(METHOD_TYPES) | METHOD_BIT(METHOD_SHARES);
    if (config->idle_s > 0)
        steward->tuning.idle_s = config->idle_s;
    if (config->settle_s > 0)
        steward->tuning.settle_s = config->settle_s;
    if (config->cool_down_s > 0)
        steward->tuning.cool_down_s = config->cool_down_s;
    if (config->sample_s > 0)
        steward->tuning.sample_s = config->sample_s;
    if (config->turn_s > 0)
        steward->tuning.turn_s = config->turn_s;
}

Steward *steward_new(Daemon *daemon)
{
    const GPtrArray *pending = queue_pending(daemon->queue);
    Steward *steward = g_new(Steward, 1);

    *steward = (Steward){
        .daemon = daemon,
        .balance = balance_new(),
        .prospects = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    /* Waits are not stored, so they are taken to have begun when the job was last heard of. */
    for (unsigned i = 0; i < pending->len; i++) {
        Job *job = pending->pdata[i];

        job->offered_at =
            job->dependency ? job_clock() : MAX(job->submitted_at, job->moves.placed_at);
    }
    take_settings(steward);
    settings_observe(daemon->settings, take_settings, steward);
    queue_add_observer(daemon->queue, &(QueueObserver){.on_state = on_state,
                                                       .on_offer = on_offer,
                                                       .on_clock_jump = on_clock_jump,
                                                       .data = steward});
    return steward;
}

void steward_free(Steward *steward)
{
    balance_free(steward->balance);
    g_hash_table_unref(steward->prospects);
    g_free(steward);
}
