#include "policy/gauge.h"

#include <math.h>

/* As parts of a sampling run. */
#define FIRST_WINDOW 0.25
#define LONGEST_WINDOW 16
#define AGREEMENT 1.1
/* A job whose pace never settles is taken as it comes, after so many windows. */
#define MAX_UNSTEADY_WINDOWS 4
/* A job that was served for less of a window than this has shown nothing. */
#define LEAST_SERVED 0.02

static double speed_between(const GaugeMark *from, const GaugeMark *to)
{
    double served = 1 - fmax(to->lost_s - from->lost_s, 0) / (to->now_s - from->now_s);
    double speed = (to->work - from->work) / (to->work_s - from->work_s) / served;

    return served >= LEAST_SERVED && isfinite(speed) ? speed : 0;
}

static double close_window(Gauge *gauge, double speed, double sample_s)
{
    double before = gauge->latest;

    gauge->latest = speed;
    gauge->is_steady |= fmax(speed, before) <= AGREEMENT * fmin(speed, before) ||
                        gauge->n_windows >= MAX_UNSTEADY_WINDOWS;
    if (gauge->is_steady || gauge->n_windows > 1)
        gauge->window_s = fmin(2 * gauge->window_s, LONGEST_WINDOW * sample_s);
    gauge->n_windows++;
    return gauge->is_steady ? speed : 0;
}

double gauge_read(Gauge *gauge, GaugeMark mark, double sample_s)
{
    GaugeMark from = gauge->from;
    double before = gauge->work;

    gauge->work = mark.work;
    if (gauge->n_marks > 0 && mark.work == before)
        return 0;
    if (gauge->n_marks < 2 || mark.work < before || mark.work_s < from.work_s) {
        gauge->n_marks += gauge->n_marks < 2;
        gauge->window_s = fmax(gauge->window_s, FIRST_WINDOW * sample_s);
        gauge->from = mark;
        return 0;
    }
    if (mark.work_s - from.work_s < gauge->window_s || mark.now_s <= from.now_s)
        return 0;

    double speed = speed_between(&from, &mark);
    gauge->from = mark;
    return speed > 0 ? close_window(gauge, speed, sample_s) : 0;
}
