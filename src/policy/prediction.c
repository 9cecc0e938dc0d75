/*
 * From progress, after Chung et al.: remaining = (1 - fraction) / rate. The rate is measured over
 * the later part of the progress so far, which leaves out the warm-up however long that took. When
 * the pace changes for good, as when another job joins the GPU, the new pace holds at once.
 *
 * Without progress, after Tsafrir et al.: the mean of the user's last two run times, at most the
 * time limit. When the job outlives that, it is raised to the limit, or else by 1 minute, then by
 * 15, 30, 60 and so on.
 */
#include "policy/prediction.h"

#include <math.h>
#include <stddef.h>

#define WARM_UP_PART 0.4
/* A new pace differs from the old by this factor, in each of the last two stretches. */
#define CHANGE_FACTOR 1.25
#define STRETCH_PART 0.06
#define MIN_STRETCH_SAMPLES 4
/* A first sample beyond this may come from a job that resumed from a checkpoint. */
#define FRESH_START 0.2
/* What a job may take to save and exit after its last step, before its progress is given up. */
#define WRAP_UP_S 5.0
#define WRAP_UP_PART 0.1
#define FIRST_CORRECTION_S 60.0
#define SECOND_CORRECTION_S 900.0

static void thin(Pace *pace)
{
    unsigned n = 0;

    for (unsigned i = pace->n_samples % 2 == 0; i < pace->n_samples; i += 2)
        pace->samples[n++] = pace->samples[i];
    pace->n_samples = n;
    pace->gap_s = (pace->samples[n - 1].at_s - pace->samples[0].at_s) / n;
}

bool pace_add(Pace *pace, PaceSample sample)
{
    unsigned n = pace->n_samples;

    if (n > 0 && (sample.fraction <= pace->samples[n - 1].fraction ||
                  sample.at_s <= pace->samples[n - 1].at_s))
        return false;
    if (n >= 2 && pace->samples[n - 1].at_s - pace->samples[n - 2].at_s < pace->gap_s)
        pace->n_samples--;
    else if (n == PACE_MAX_SAMPLES)
        thin(pace);
    pace->samples[pace->n_samples++] = sample;
    return true;
}

static double rate_between(const PaceSample *from, const PaceSample *to)
{
    return (to->fraction - from->fraction) / (to->at_s - from->at_s);
}

static bool differ(double a, double b)
{
    return a > b * CHANGE_FACTOR || b > a * CHANGE_FACTOR;
}

/* Returns the rate of the last two stretches if they agree on a new pace, and else @rate. */
static double follow_change(const Pace *pace, double rate)
{
    const PaceSample *last = &pace->samples[pace->n_samples - 1];
    size_t length = (size_t)fmax(STRETCH_PART * pace->n_samples, MIN_STRETCH_SAMPLES);

    if (4 * length > pace->n_samples)
        return rate;

    double earlier = rate_between(last - 2 * length, last - length);
    double later = rate_between(last - length, last);
    if (differ(earlier, rate) && differ(later, rate) && !differ(earlier, later))
        return rate_between(last - 2 * length, last);
    return rate;
}

Trend pace_trend(const Pace *pace)
{
    if (pace->n_samples == 0)
        return (Trend){0};

    const PaceSample *from = pace->samples, *last = from + pace->n_samples - 1;
    Trend trend = {.last = *last, .last_step = last->fraction};
    if (from == last) {
        if (last->fraction <= FRESH_START && last->at_s > 0)
            trend.rate = last->fraction / last->at_s;
        return trend;
    }

    double warm = from->fraction + WARM_UP_PART * (last->fraction - from->fraction);
    while (from + 1 < last && from->fraction < warm)
        from++;
    trend.rate = follow_change(pace, rate_between(from, last));
    trend.last_step -= last[-1].fraction;
    return trend;
}

void recent_runs_add(RecentRuns *runs, double run_time_s)
{
    runs->before_s = runs->last_s;
    runs->last_s = run_time_s;
}

/* Returns -1 if the trend says nothing, or no longer does. */
static double from_trend(const Trend *trend, double elapsed_s)
{
    if (!trend || trend->rate <= 0)
        return -1;

    double left = 1 - trend->last.fraction;
    double end_s = trend->last.at_s + left / trend->rate;
    if (left <= trend->last_step && elapsed_s > end_s + fmax(WRAP_UP_S, WRAP_UP_PART * end_s))
        return -1;
    /* While it is silent it may be making its next step, and no more. */
    return fmax(end_s, elapsed_s + fmax(left - trend->last_step, 0) / trend->rate);
}

static double correct(double run_time_s, double elapsed_s)
{
    double step_s = SECOND_CORRECTION_S;

    if (run_time_s <= elapsed_s)
        run_time_s += FIRST_CORRECTION_S;
    while (run_time_s <= elapsed_s) {
        run_time_s += step_s;
        step_s *= 2;
    }
    return run_time_s;
}

Estimate estimate_run_time(const Trend *trend, const RecentRuns *runs, double limit_s,
                           double elapsed_s)
{
    Estimate estimate = {BASIS_PROGRESS, from_trend(trend, elapsed_s)};

    if (estimate.run_time_s < 0) {
        /* One job is too little to go against a limit. */
        if (runs && runs->before_s > 0)
            estimate = (Estimate){BASIS_HISTORY, (runs->last_s + runs->before_s) / 2};
        else if (runs && runs->last_s > 0 && limit_s <= 0)
            estimate = (Estimate){BASIS_HISTORY, runs->last_s};
        else
            estimate.basis = BASIS_NONE;
    }

    bool is_outlived = estimate.basis != BASIS_PROGRESS && estimate.run_time_s <= elapsed_s;
    if (limit_s > 0 && (is_outlived || estimate.run_time_s > limit_s))
        return (Estimate){BASIS_LIMIT, fmax(limit_s, elapsed_s)};
    if (estimate.basis == BASIS_HISTORY)
        estimate.run_time_s = correct(estimate.run_time_s, elapsed_s);
    return estimate;
}

const char *basis_name(Basis basis)
{
    static const char *const NAMES[N_BASES] = {
        [BASIS_LIMIT] = "time_limit",
        [BASIS_HISTORY] = "history",
        [BASIS_PROGRESS] = "progress",
    };

    return NAMES[basis];
}
