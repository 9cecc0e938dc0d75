/*
 * For each amount that a job asks for, bisection finds the most with which it starts at once. If
 * nothing does, half is tried, and is advised if the forecast for it is clearly better.
 */
#include "daemon/schedule/advice.h"

#include <math.h>
#include <string.h>

#include "daemon/queue/queue.h"
#include "policy/forecast.h"
#include "util/units.h"

#define SIZE_STEP_BYTES (256 * MIB)
#define LEAST_SIZE_STEPS 4
#define LONGEST_LIMIT_MINUTES (30 * 24 * 60)
/* The gap shrinks while the user reads the advice. */
#define LIMIT_MARGIN_S 60
#define CLEARLY_SOONER 0.9

/* A changed job. Its waiter points to its demand. */
typedef struct {
    Waiter waiter;
    Demand demand;
    double short_time_s;
    char options[256];
} Variant;

/* Changes one thing about @variant to so many of its steps, and writes down how to ask for that. */
typedef void Change(Variant *variant, int64_t steps);

typedef struct {
    Plan *plan;
    const Waiter *waiter;
    double start_s;
    json_t *found;
} Search;

double advice_start_s(Plan *plan, const Waiter *waiter)
{
    size_t position = plan_put(plan, waiter);
    g_autofree double *starts_s = g_new(double, plan->snapshot.n_waiters);

    forecast_starts(&plan->snapshot, &plan->daemon->scheduler->agenda, waiter->job, starts_s);
    return starts_s[position];
}

static void reset(const Search *search, Variant *variant)
{
    *variant = (Variant){.waiter = *search->waiter,
                         .demand = *search->waiter->demand,
                         .short_time_s = search->plan->daemon->config->short_time_s};
    variant->waiter.demand = &variant->demand;
}

static bool starts_at_once(const Search *search, Change *change, int64_t steps)
{
    Plan *plan = search->plan;
    Agenda agenda = plan->daemon->scheduler->agenda;
    Variant variant;

    reset(search, &variant);
    change(&variant, steps);

    size_t position = plan_put(plan, &variant.waiter);
    g_autofree Decision *decisions = g_new(Decision, plan->snapshot.n_waiters);
    placement_decide(&plan->snapshot, &agenda, decisions);
    return decisions[position].verdict == VERDICT_START;
}

static void advise_if_sooner(Search *search, const Variant *variant)
{
    double start_s = advice_start_s(search->plan, &variant->waiter);

    if (start_s < CLEARLY_SOONER * search->start_s)
        json_array_append_new(search->found, json_pack("{s:s s:f}", "options", variant->options,
                                                       "predicted_start_s", start_s));
}

static void advise_change(Search *search, Change *change, int64_t steps)
{
    Variant variant;

    reset(search, &variant);
    change(&variant, steps);
    advise_if_sooner(search, &variant);
}

/* Returns the most steps in [@least, @present) with which the job starts at once, or 0. */
static int64_t find_most(const Search *search, Change *change, int64_t least, int64_t present)
{
    if (least >= present || !starts_at_once(search, change, least))
        return 0;
    while (present - least > 1) {
        int64_t middle = least + (present - least) / 2;

        if (starts_at_once(search, change, middle))
            least = middle;
        else
            present = middle;
    }
    return least;
}

static void try_less(Search *search, Change *change, int64_t least, int64_t present)
{
    int64_t steps = find_most(search, change, least, present);

    if (steps > 0 || present / 2 >= least)
        advise_change(search, change, steps > 0 ? steps : present / 2);
}

static int64_t size_steps(uint64_t bytes)
{
    return (int64_t)((bytes + SIZE_STEP_BYTES - 1) / SIZE_STEP_BYTES);
}

static void change_gpu_mem(Variant *variant, int64_t steps)
{
    variant->demand.mem_bytes = (uint64_t)steps * SIZE_STEP_BYTES;
    variant->demand.mem_fraction = 0;
    g_snprintf(variant->options, sizeof variant->options, "--gpu-mem %.10gG",
               (double)variant->demand.mem_bytes / GIB);
}

static void change_host_mem(Variant *variant, int64_t steps)
{
    variant->waiter.host.mem_bytes = (uint64_t)steps * SIZE_STEP_BYTES;
    g_snprintf(variant->options, sizeof variant->options, "--mem %.10gG",
               (double)variant->waiter.host.mem_bytes / GIB);
}

static void change_cpus(Variant *variant, int64_t steps)
{
    variant->waiter.host.n_cpus = (unsigned)steps;
    g_snprintf(variant->options, sizeof variant->options, "-c %u", (unsigned)steps);
}

static void change_gpus(Variant *variant, int64_t steps)
{
    const char *types = variant->demand.types;

    variant->demand.n_gpus = (unsigned)steps;
    g_snprintf(variant->options, sizeof variant->options, "-G %.200s%s%u", types ? types : "",
               types ? ":" : "", (unsigned)steps);
}

static void change_limit(Variant *variant, int64_t steps)
{
    variant->waiter.run_s = fmin(variant->waiter.run_s, 60.0 * (double)steps + LIMIT_MARGIN_S);
    variant->waiter.term.limit_s = 60.0 * (double)steps + LIMIT_MARGIN_S;
    variant->waiter.term.is_short = 60.0 * (double)steps <= variant->short_time_s;
    g_snprintf(variant->options, sizeof variant->options, "-t %s",
               duration_format(60.0 * (double)steps).text);
}

static void change_priority(Variant *variant, int64_t steps)
{
    variant->waiter.priority = (int)steps;
    g_snprintf(variant->options, sizeof variant->options, "--priority %d", (int)steps);
}

static void try_less_gpu_mem(Search *search)
{
    const Snapshot *snapshot = &search->plan->snapshot;
    const Demand *demand = search->waiter->demand;
    uint64_t need_bytes = 0;

    for (unsigned i = 0; demand->n_gpus > 0 && i < snapshot->n_gpus; i++) {
        if (demand_obstacle_on(demand, &snapshot->gpus[i]) == OBSTACLE_NONE)
            need_bytes = MAX(need_bytes, demand_need_bytes(demand, &snapshot->gpus[i]));
    }
    try_less(search, change_gpu_mem, LEAST_SIZE_STEPS, size_steps(need_bytes));
}

static bool is_first_of_type(const PlacementGpu *gpus, unsigned gpu)
{
    for (unsigned i = 0; i < gpu; i++) {
        if (strcmp(gpus[i].type, gpus[gpu].type) == 0)
            return false;
    }
    return true;
}

static void try_other_types(Search *search)
{
    const Snapshot *snapshot = &search->plan->snapshot;
    const Demand *demand = search->waiter->demand;

    for (unsigned i = 0; demand->n_gpus > 0 && i < snapshot->n_gpus; i++) {
        if (!is_first_of_type(snapshot->gpus, i) ||
            demand_obstacle_on(demand, &snapshot->gpus[i]) != OBSTACLE_TYPE)
            continue;

        g_autofree char *type = g_strdup(snapshot->gpus[i].type);
        Variant variant;
        reset(search, &variant);
        variant.demand.types = type;
        change_gpus(&variant, demand->n_gpus);
        advise_if_sooner(search, &variant);
    }
}

static void try_first_place(Search *search, const Waiter *first_own)
{
    if (first_own->job != search->waiter->job && first_own->priority < PRIORITY_USER_MAX)
        advise_change(search, change_priority, first_own->priority + 1);
}

json_t *advice_find(Plan *plan, const Waiter *waiter, double start_s)
{
    Search search = {plan, waiter, start_s, json_array()};
    const Job *job = queue_find(plan->daemon->queue, waiter->job);

    if (start_s == 0)
        return search.found;

    /* A limit within the lead of the job's warning would be refused. */
    double lead_s = job->request.warning_signal ? job->request.warning_lead_s : 0;
    double most_s = accounts_of(plan->daemon->accounts, job->uid)->max_time_s;
    int64_t minutes = find_most(&search, change_limit, (int64_t)(lead_s / 60) + 1,
                                (int64_t)fmin(LONGEST_LIMIT_MINUTES, most_s / 60 + 1));
    if (minutes > 0)
        advise_change(&search, change_limit, minutes);
    try_less_gpu_mem(&search);
    try_less(&search, change_gpus, 1, waiter->demand->n_gpus);
    try_other_types(&search);
    try_less(&search, change_cpus, 1, waiter->host.n_cpus);
    try_less(&search, change_host_mem, 1, size_steps(waiter->host.mem_bytes));
    try_first_place(&search, line_first(plan_line_of(plan->daemon, job)));
    plan_put(plan, waiter);
    return search.found;
}
