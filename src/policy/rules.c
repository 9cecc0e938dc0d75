#include "policy/rules.h"

#include <math.h>

/* So that the rounding of a clock cannot leave a forecast just short of a window's edge. */
#define EDGE_S 1e-3
/* Jobs are looked at now and then, so they are asked to leave this much sooner than they need. */
#define MARGIN_S 1.0

static bool is_lasting(const Holder *job)
{
    return !job->term.is_short && (job->term.will_settle || !profile_can_yield(&job->profile));
}

void rations_add(Rations *rations, const Rules *rules, const Holder *job, unsigned gpu)
{
    if (gpu_set_has(&rules->kept, gpu))
        rations->has_kept[job->term.is_interactive] = true;
    else if (is_lasting(job))
        gpu_set_add(&rations->tied, gpu);
}

static double lead_s(const Snapshot *snapshot, const Window *window)
{
    return window->starts_s - snapshot->now_s;
}

static bool is_over(const Snapshot *snapshot, const Window *window)
{
    return window->ends_s - snapshot->now_s < EDGE_S;
}

static bool would_intrude(const Snapshot *snapshot, const Window *window, const Holder *job)
{
    double limit_s = job->term.limit_s;

    return window->user != job->user && !is_over(snapshot, window) &&
           (limit_s == 0 || limit_s > lead_s(snapshot, window));
}

static Way way_out(const Window *window, const Profile *profile)
{
    if (!window->is_maintenance && profile_can(profile, WAY_SUSPEND))
        return WAY_SUSPEND;
    return profile_can(profile, WAY_RESTART) ? WAY_RESTART : N_WAYS;
}

/* Returns how long before a window the job must begin to leave. */
static double notice_s(const Snapshot *snapshot, const Profile *profile, Way way)
{
    return MARGIN_S +
           (way == WAY_RESTART ? snapshot->rules->restart_grace_s : profile->cost_s[way]);
}

static bool window_bars(const Snapshot *snapshot, const Window *window, const Holder *job)
{
    Way way = way_out(window, &job->profile);

    if (!would_intrude(snapshot, window, job))
        return false;
    if (lead_s(snapshot, window) < EDGE_S)
        return true;
    /* Whoever sits at a notebook can see the maintenance coming. */
    if (window->is_maintenance && job->term.is_interactive)
        return false;
    return way == N_WAYS || job->term.will_settle ||
           lead_s(snapshot, window) < 2 * notice_s(snapshot, &job->profile, way);
}

Bars rules_bars(const Snapshot *snapshot, const Holder *job, const Rations *rations)
{
    const Rules *rules = snapshot->rules;
    GpuSet everywhere = gpu_set_all(snapshot->n_gpus), elsewhere;
    Bars bars = {0};

    for (const Window *window = rules->windows; window < rules->windows + rules->n_windows;
         window++) {
        if (window_bars(snapshot, window, job)) {
            bars.by[BAR_WINDOW] = gpu_set_or(bars.by[BAR_WINDOW], window->gpus);
            bars.is_closed |= window->is_maintenance;
        } else if (window->user == job->user && lead_s(snapshot, window) < EDGE_S &&
                   !is_over(snapshot, window)) {
            bars.own = gpu_set_or(bars.own, window->gpus);
        }
    }
    elsewhere = gpu_set_without(everywhere, bars.own);
    if (!(job->term.is_short || job->term.is_interactive) ||
        rations->has_kept[job->term.is_interactive])
        bars.by[BAR_KEPT] = gpu_set_and(rules->kept, elsewhere);
    if (is_lasting(job) &&
        gpu_set_size(gpu_set_and(rations->tied, elsewhere)) + job->demand->n_gpus >
            rules->shares[job->user])
        bars.by[BAR_SHARE] = gpu_set_without(elsewhere, gpu_set_or(rations->tied, rules->kept));
    for (Bar bar = BAR_WINDOW; bar < N_BARS; bar++)
        bars.all = gpu_set_or(bars.all, bars.by[bar]);
    return bars;
}

GpuSet rules_barred(const Snapshot *snapshot, const Holder *job)
{
    Rations rations = {0};

    if (!snapshot->rules)
        return GPU_SET_NONE;
    for (size_t i = 0; i < snapshot->n_bookings; i++) {
        const Holder *other = &snapshot->holders[snapshot->bookings[i].holder];

        if (other->user == job->user && other->job != job->job)
            rations_add(&rations, snapshot->rules, other, snapshot->bookings[i].gpu);
    }
    return rules_bars(snapshot, job, &rations).all;
}

void rules_blame(const Snapshot *snapshot, const Holder *job, const Bars *bars, GpuSet gpus,
                 Decision *decision)
{
    const Rules *rules = snapshot->rules;
    const Window *widest = NULL;
    unsigned most = 0;

    for (unsigned i = 0; i < rules->n_windows; i++) {
        const Window *window = &rules->windows[i];
        unsigned n_gpus = gpu_set_size(gpu_set_and(window->gpus, gpus));

        if ((n_gpus > most || (window->is_maintenance && !widest)) &&
            window_bars(snapshot, window, job)) {
            widest = window;
            most = n_gpus;
        }
    }
    if (widest) {
        decision->bar = BAR_WINDOW;
        decision->window = widest->id;
    } else {
        decision->bar = gpu_set_overlaps(bars->by[BAR_SHARE], gpus) ? BAR_SHARE : BAR_KEPT;
    }
}

Way rules_way_out(const Snapshot *snapshot, const Holder *job, GpuSet gpus)
{
    for (unsigned i = 0; i < snapshot->rules->n_windows; i++) {
        const Window *window = &snapshot->rules->windows[i];
        Way way = way_out(window, &job->profile);

        if (way != N_WAYS && gpu_set_overlaps(window->gpus, gpus) &&
            would_intrude(snapshot, window, job) &&
            lead_s(snapshot, window) <= notice_s(snapshot, &job->profile, way))
            return way;
    }
    return N_WAYS;
}

double rules_next_change_s(const Snapshot *snapshot)
{
    double next_s = INFINITY;

    for (unsigned i = 0; snapshot->rules && i < snapshot->rules->n_windows; i++) {
        const Window *window = &snapshot->rules->windows[i];

        if (lead_s(snapshot, window) >= EDGE_S)
            next_s = fmin(next_s, lead_s(snapshot, window));
        else if (!is_over(snapshot, window))
            next_s = fmin(next_s, window->ends_s - snapshot->now_s);
    }
    return next_s;
}
