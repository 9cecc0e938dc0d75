/* A job's speed alone, from marks that come twice a second. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "policy/gauge.h"

#define SAMPLE_S 60.0
#define TICK_S 0.5

typedef struct {
    Gauge gauge;
    GaugeMark mark;
    double work;
    double step; /* the count rises by this at a time */
    double first;
    double latest;
} Watched;

/* The job would do @speed alone, and has its GPU for the part @served of the time. */
static void run(Watched *job, double seconds, double speed, double served)
{
    for (long tick = 0; tick < lround(seconds / TICK_S); tick++) {
        job->work += speed * served * TICK_S;
        job->mark.now_s += TICK_S;
        job->mark.lost_s += (1 - served) * TICK_S;

        double counted = floor(job->work / job->step) * job->step;
        if (counted > job->mark.work) {
            job->mark.work = counted;
            job->mark.work_s = job->mark.now_s - (job->work - counted) / (speed * served);
        }

        double read = gauge_read(&job->gauge, job->mark, SAMPLE_S);
        job->first = job->first > 0 ? job->first : read;
        job->latest = read > 0 ? read : job->latest;
    }
}

static void a_steady_job_is_measured_within_a_sampling_run(void **state)
{
    Watched job = {.step = 1};

    run(&job, SAMPLE_S, 7, 1);
    assert_float_equal(job.first, 7, 0.01);
}

static void time_lost_to_neighbours_is_left_out(void **state)
{
    Watched job = {.step = 1};

    run(&job, SAMPLE_S, 7, 0.3);
    assert_float_equal(job.first, 7, 0.01);
    run(&job, 10 * SAMPLE_S, 7, 0.8);
    assert_float_equal(job.latest, 7, 0.01);
}

static void a_slow_start_is_not_taken_for_the_speed(void **state)
{
    Watched job = {.step = 1};

    run(&job, 100, 0, 1);
    run(&job, 20, 1, 1);
    run(&job, 2 * SAMPLE_S, 7, 1);
    assert_float_equal(job.first, 7, 0.01);
}

static void rare_steps_give_the_exact_speed(void **state)
{
    Watched job = {.step = 700};

    run(&job, 10 * SAMPLE_S, 7, 1);
    assert_float_equal(job.first, 7, 0.01);
}

static void a_job_that_never_settles_is_measured_too(void **state)
{
    Watched job = {.step = 1};

    for (int phase = 1; phase < 12; phase++)
        run(&job, 20, phase * phase, 1);
    assert_true(job.first > 0);
}

static void a_count_that_starts_again_gives_no_false_speed(void **state)
{
    Watched job = {.step = 1};

    run(&job, 20, 7, 1);
    job.work = job.mark.work = 0;
    run(&job, 2 * SAMPLE_S, 7, 1);
    assert_float_equal(job.latest, 7, 0.01);
}

static void a_job_that_stands_still_has_no_speed(void **state)
{
    Watched job = {.step = 1};

    run(&job, 5, 7, 1);
    run(&job, 10 * SAMPLE_S, 0, 1);
    assert_true(job.latest == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_job_is_measured_within_a_sampling_run),
        cmocka_unit_test(time_lost_to_neighbours_is_left_out),
        cmocka_unit_test(a_slow_start_is_not_taken_for_the_speed),
        cmocka_unit_test(rare_steps_give_the_exact_speed),
        cmocka_unit_test(a_job_that_never_settles_is_measured_too),
        cmocka_unit_test(a_count_that_starts_again_gives_no_false_speed),
        cmocka_unit_test(a_job_that_stands_still_has_no_speed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
