/*
 * A job's speed alone, from a count of its work that rises: its progress, or its launches. Pure.
 *
 *     speed = work done / time taken / the part of that time which was not lost to other jobs
 *
 * A program is slow at first, while it loads and tunes itself. So the first speed is given once two
 * windows in a row agree. Windows then grow, so that the speed follows the job without jitter.
 */
#pragma once

#include <stdbool.h>

typedef struct {
    double work;   /* so far */
    double work_s; /* when that was so, by any clock that runs while the job does */
    double now_s;
    double lost_s; /* that the job had spent waiting for its GPUs by now */
} GaugeMark;

/* For one unbroken stay on the same GPUs. It starts as zeros. */
typedef struct {
    GaugeMark from;
    double work;      /* at the latest mark */
    unsigned n_marks; /* up to 2: the first may be left over from before the stay */
    unsigned n_windows;
    double window_s;
    double latest; /* the speed in the window before */
    bool is_steady;
} Gauge;

/*
 * Takes a @mark, and returns a new speed in work per second, or 0 if there is none. A steady job
 * has its first within @sample_s.
 */
double gauge_read(Gauge *gauge, GaugeMark mark, double sample_s);
