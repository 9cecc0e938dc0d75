/*
 * A round solves for the shares and rounds them to whole jobs. What a user then really receives is
 * measured, and the difference from the share is carried into the next rounding. So time that is
 * lost to a job that was slow to leave is made good, just as a fraction of a GPU is.
 *
 * The shares are solved anew within a moment of any change. Should the solver fail, there are none
 * until it answers again, and the policy goes by weights alone.
 */
#include "daemon/shares/rounds.h"

#include <string.h>

#include "allocate/shares_wire.h"
#include "daemon/api/peer.h"
#include "daemon/measure/meters.h"
#include "daemon/measure/speedometer.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/schedule.h"
#include "daemon/settings.h"
#include "daemon/shares/round_input.h"
#include "daemon/shares/solver_link.h"
#include "policy/merit.h"
#include "util/clock.h"
#include "util/error.h"

#define LEAST_GAP_S 1.0
#define RETRY_S 10.0
/* In rounds of all the type's GPUs, so that old debts do not rule for ever. */
#define MAX_DEVIATION 2

/* One user's GPUs of one type. */
typedef struct {
    double owed;
    double rounded;
    double held;
    double deviation_s; /* GPU-seconds owed less received */
} Due;

struct Rounds {
    Daemon *daemon;
    GpuTypes types;
    SolverLink *solver;
    ShareBooks *books;
    GHashTable *dues;   /* by uid, a Due for each type; empty while there are no shares */
    RoundInput *asked;  /* what the solver is working on, or NULL */
    char *problem;      /* of the latest round, or NULL */
    GpuSet unavailable; /* at the latest tick */
    bool is_stale;
    double asked_at_s;
    double ticked_at_s;
};

static bool is_off(const Config *config)
{
    return config->share_policy && g_ascii_strcasecmp(config->share_policy, "off") == 0;
}

static bool read_policy(const Config *config, AllocatePolicy *policy, GError **error)
{
    *policy = ALLOCATE_OEF_COOP;
    return !config->share_policy || is_off(config) ||
           allocate_policy_parse(config->share_policy, policy, error);
}

bool rounds_check(const Config *config, GError **error)
{
    AllocatePolicy policy;

    if (read_policy(config, &policy, error))
        return true;
    g_prefix_error(error, "share_policy, unless it is 'off': ");
    return false;
}

static double round_s(const Rounds *rounds)
{
    return rounds->daemon->config->round_s > 0 ? rounds->daemon->config->round_s : SHARES_ROUND_S;
}

static Due *dues_of(const Rounds *rounds, uid_t uid)
{
    return g_hash_table_lookup(rounds->dues, GUINT_TO_POINTER(uid));
}

static GHashTable *new_dues(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void adopt(Rounds *rounds, const RoundInput *round, const Shares *shares)
{
    const SharesInput *input = &round->input;
    unsigned n_types = input->n_types;
    g_autofree double *deviation = g_new0(double, (size_t)n_types *(input->n_users + 1));
    g_autofree int *types = g_new(int, input->n_jobs + 1);
    g_autoptr(GHashTable) before = rounds->dues;

    rounds->dues = new_dues();
    for (unsigned user = 0; user < input->n_users; user++) {
        const Due *old = g_hash_table_lookup(before, GUINT_TO_POINTER(round->uids[user]));
        Due *dues = old ? g_memdup2(old, n_types * sizeof(Due)) : g_new0(Due, n_types);

        for (unsigned type = 0; type < n_types; type++) {
            double bound_s = MAX_DEVIATION * input->gpus[type] * round_s(rounds);

            dues[type].owed = shares->owed[user * n_types + type];
            dues[type].rounded = 0;
            dues[type].deviation_s = CLAMP(dues[type].deviation_s, -bound_s, bound_s);
            deviation[user * n_types + type] = dues[type].deviation_s / round_s(rounds);
        }
        g_hash_table_insert(rounds->dues, GUINT_TO_POINTER(round->uids[user]), dues);
    }
    shares_round(input, shares, deviation, types);
    for (unsigned i = 0; i < input->n_jobs; i++) {
        if (types[i] != SHARES_NONE)
            dues_of(rounds, round->uids[input->jobs[i].user])[types[i]].rounded +=
                input->jobs[i].gpus;
    }
}

static void on_answer(const char *line, const char *problem, void *data)
{
    Rounds *rounds = data;
    g_autoptr(RoundInput) round = g_steal_pointer(&rounds->asked);
    g_autoptr(GError) error = NULL;
    g_autoptr(Shares) shares = line ? shares_wire_finish(round->job_types, line, &error) : NULL;
    const char *cause = error ? error->message : problem;

    if (cause && g_strcmp0(cause, rounds->problem) != 0)
        say("GPUs are divided by weight alone, whatever their types: %s", cause);
    g_free(rounds->problem);
    rounds->problem = g_strdup(cause);
    rounds->is_stale |= !shares;
    if (shares)
        adopt(rounds, round, shares);
    else
        g_hash_table_remove_all(rounds->dues);
    schedule_note_change(rounds->daemon);
}

static void stand_down(Rounds *rounds)
{
    solver_link_stop(rounds->solver);
    g_clear_pointer(&rounds->asked, round_input_free);
    g_clear_pointer(&rounds->problem, g_free);
    g_hash_table_remove_all(rounds->dues);
}

static void begin_round(Rounds *rounds)
{
    AllocatePolicy policy;

    read_policy(rounds->daemon->config, &policy, NULL);
    rounds->asked = round_input_new(rounds->daemon, policy);
    if (rounds->asked->n_rivals < 2) {
        stand_down(rounds);
        return;
    }

    g_autofree char *line = shares_wire_request(rounds->asked->job_types, policy);
    solver_link_ask(rounds->solver, line);
}

/* Returns the part of @gpu that @job counts as, before that is fitted to its neighbours. */
static double part_of(const Daemon *daemon, const Job *job, const PlacementGpu *gpu)
{
    const JobReading *reading = meters_of_job(daemon->meters, job);
    Profile profile = {.knows_load = reading && reading->knows_demand,
                       .load = reading ? reading->demand : 0};

    return merit_gpus(&job->request.demand, &profile, gpu) / job->n_grants;
}

/* The first pass sums each GPU's parts, so that the second hands out no more than there is. */
static void count_held(const Rounds *rounds, const PlacementGpu *gpus)
{
    const Daemon *daemon = rounds->daemon;
    const GPtrArray *running = queue_running(daemon->queue);
    double sums[PLACEMENT_MAX_GPUS] = {0};

    for (unsigned i = 0; i < 2 * running->len; i++) {
        const Job *job = running->pdata[i % running->len];
        Due *dues = dues_of(rounds, job->uid);

        for (const Grant *grant = job->grants; grant < job->grants + job->n_grants; grant++) {
            int gpu = inventory_find(monitor_inventory(daemon->monitor), grant->uuid);

            if (gpu >= 0 && i < running->len)
                sums[gpu] += part_of(daemon, job, &gpus[gpu]);
            else if (gpu >= 0 && dues)
                dues[gpus[gpu].kind].held += part_of(daemon, job, &gpus[gpu]) / MAX(sums[gpu], 1);
        }
    }
}

/* GPUs that nobody had are nobody's debt: they are written off by share. */
static void post_type(const Rounds *rounds, const GList *uids, unsigned type, double elapsed_s)
{
    double owed = 0, held = 0;

    for (const GList *uid = uids; uid; uid = uid->next) {
        owed += dues_of(rounds, GPOINTER_TO_UINT(uid->data))[type].owed;
        held += dues_of(rounds, GPOINTER_TO_UINT(uid->data))[type].held;
    }
    for (const GList *uid = uids; uid; uid = uid->next) {
        Due *due = &dues_of(rounds, GPOINTER_TO_UINT(uid->data))[type];

        due->deviation_s += owed > 0 ? (due->owed * held / owed - due->held) * elapsed_s : 0;
        share_books_post(rounds->books,
                         (ShareTotals){GPOINTER_TO_UINT(uid->data), rounds->types.names[type],
                                       due->owed * elapsed_s, due->held * elapsed_s});
    }
}

static void meter(Rounds *rounds, double elapsed_s)
{
    g_autoptr(GList) uids = g_hash_table_get_keys(rounds->dues);
    PlacementGpu gpus[PLACEMENT_MAX_GPUS];
    unsigned n_gpus = schedule_describe_gpus(rounds->daemon, gpus);
    GpuSet unavailable = GPU_SET_NONE;

    for (unsigned i = 0; i < n_gpus; i++) {
        if (gpus[i].is_unavailable)
            gpu_set_add(&unavailable, i);
    }
    rounds->is_stale |= !gpu_set_equal(unavailable, rounds->unavailable);
    rounds->unavailable = unavailable;
    for (const GList *uid = uids; uid; uid = uid->next) {
        for (unsigned type = 0; type < rounds->types.n; type++)
            dues_of(rounds, GPOINTER_TO_UINT(uid->data))[type].held = 0;
    }
    count_held(rounds, gpus);
    for (unsigned type = 0; type < rounds->types.n; type++)
        post_type(rounds, uids, type, elapsed_s);
}

void rounds_tick(Rounds *rounds, bool has_new_speeds)
{
    double now_s = (double)clock_now_ns() / NS_PER_S, age_s = now_s - rounds->asked_at_s;
    double elapsed_s = now_s - rounds->ticked_at_s;

    rounds->ticked_at_s = now_s;
    rounds->is_stale |= has_new_speeds;
    if (gpu_types_update(&rounds->types, rounds->daemon) || is_off(rounds->daemon->config))
        stand_down(rounds);
    if (rounds->types.n == 0 || is_off(rounds->daemon->config))
        return;
    meter(rounds, elapsed_s);
    rounds->is_stale |= g_hash_table_size(rounds->dues) > 0 && age_s >= round_s(rounds);
    if (rounds->asked || !rounds->is_stale || age_s < (rounds->problem ? RETRY_S : LEAST_GAP_S))
        return;
    rounds->is_stale = false;
    rounds->asked_at_s = now_s;
    begin_round(rounds);
}

double rounds_owed_to(const Rounds *rounds, uid_t uid)
{
    const Due *dues = dues_of(rounds, uid);
    double gpus = 0;

    for (unsigned type = 0; dues && type < rounds->types.n; type++)
        gpus += dues[type].owed;
    return gpus;
}

double *rounds_owed(const Rounds *rounds, const GArray *uids, unsigned n_types)
{
    if (g_hash_table_size(rounds->dues) == 0 || n_types != rounds->types.n)
        return NULL;

    double *owed = g_new0(double, (size_t)n_types *(uids->len + 1));
    for (unsigned user = 0; user < uids->len; user++) {
        const Due *dues = dues_of(rounds, g_array_index(uids, uid_t, user));

        for (unsigned type = 0; dues && type < n_types; type++)
            owed[user * n_types + type] = dues[type].rounded;
    }
    return owed;
}

static json_t *view_totals(const Rounds *rounds, const ShareTotals *totals)
{
    const Due *dues = dues_of(rounds, totals->uid);
    int type = gpu_types_find(&rounds->types, totals->type);
    Due now = dues && type >= 0 ? dues[type] : (Due){0};

    return json_pack("{s:o s:s s:f s:f s:f s:f}", "user", json_from_bytes(user_name(totals->uid)),
                     "type", totals->type, "owed_gpu_s", totals->owed_s, "received_gpu_s",
                     totals->received_s, "owed_gpus", now.owed, "held_gpus", now.held);
}

static int by_user_and_type(const void *a, const void *b)
{
    const ShareTotals *first = a, *second = b;

    if (first->uid != second->uid)
        return first->uid < second->uid ? -1 : 1;
    return strcmp(first->type, second->type);
}

json_t *rounds_view(const Rounds *rounds, int64_t since, int64_t until, GError **error)
{
    const Config *config = rounds->daemon->config;
    g_autoptr(GArray) report = share_books_report(rounds->books, since, until, error);
    AllocatePolicy policy;

    if (!report)
        return NULL;
    if (rounds->types.n == 0 && report->len == 0)
        return json_null();

    json_t *rows = json_array();
    g_array_sort(report, by_user_and_type);
    for (unsigned i = 0; i < report->len; i++)
        json_array_append_new(rows, view_totals(rounds, &g_array_index(report, ShareTotals, i)));
    read_policy(config, &policy, NULL);
    return json_pack("{s:s s:o s:o}", "policy",
                     is_off(config) ? "off" : allocate_policy_name(policy), "problem",
                     json_from_bytes(rounds->problem), "rows", rows);
}

static void on_state(Job *job, JobState before, void *data)
{
    ((Rounds *)data)->is_stale |= job_has_ended(job) && job->request.demand.n_gpus > 0;
}

/* A job that merely starts, or goes back to wait, changes no share. */
static void on_offer(Job *job, bool is_offered, void *data)
{
    bool is_turn = is_offered ? job->n_restarts > 0 : job->state == JOB_RUNNING;

    ((Rounds *)data)->is_stale |= !is_turn && job->request.demand.n_gpus > 0;
}

static void on_reload(void *data)
{
    ((Rounds *)data)->is_stale = true;
}

Rounds *rounds_new(Daemon *daemon, GError **error)
{
    ShareBooks *books = share_books_new(daemon, error);

    if (!books)
        return NULL;

    Rounds *rounds = g_new(Rounds, 1);
    *rounds = (Rounds){
        .daemon = daemon,
        .solver = solver_link_new(daemon->base, on_answer, rounds),
        .books = books,
        .dues = new_dues(),
        .is_stale = true,
    };
    settings_observe(daemon->settings, on_reload, rounds);
    queue_add_observer(
        daemon->queue,
        &(QueueObserver){.on_state = on_state, .on_offer = on_offer, .data = rounds});
    return rounds;
}

void rounds_free(Rounds *rounds)
{
    stand_down(rounds);
    solver_link_free(rounds->solver);
    share_books_free(rounds->books);
    g_hash_table_unref(rounds->dues);
    g_free(rounds);
}
