/* Run times from a pace, and from history. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "policy/prediction.h"

typedef struct {
    Pace pace;
    double now_s;
    unsigned n_done;
    unsigned n_steps;
} Run;

static void take_steps(Run *run, unsigned count, double step_s)
{
    while (count-- > 0) {
        run->now_s += step_s;
        run->n_done++;
        pace_add(&run->pace, (PaceSample){run->now_s, (double)run->n_done / run->n_steps});
    }
}

static Estimate estimate_at(const Run *run, double at_s, double limit_s)
{
    Trend trend = pace_trend(&run->pace);

    return estimate_run_time(&trend, NULL, limit_s, at_s);
}

static void noisy_steps_after_a_slow_start_are_predicted_at_a_tenth(void **state)
{
    for (unsigned seed = 0; seed < 50; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Run run = {.now_s = 40, .n_steps = 2000};

        take_steps(&run, 5, 10);
        while (run.now_s < 210)
            take_steps(&run, 1, g_rand_double_range(random, 0.85, 1.15));
        assert_float_equal(estimate_at(&run, run.now_s, 0).run_time_s, 2085, 0.05 * 2085);
    }
}

static void a_long_run_fits_in_a_fixed_space(void **state)
{
    Run run = {.n_steps = 1000000};

    take_steps(&run, 500000, 0.5);
    assert_in_range(run.pace.n_samples, PACE_MAX_SAMPLES / 2, PACE_MAX_SAMPLES);
    assert_float_equal(estimate_at(&run, run.now_s, 0).run_time_s, 500000, 1);
}

static void a_lasting_change_of_pace_is_followed_and_a_pause_is_not(void **state)
{
    Run slowed = {.n_steps = 1000}, paused = {.n_steps = 1000};

    take_steps(&slowed, 200, 1);
    take_steps(&slowed, 40, 3);
    assert_float_equal(estimate_at(&slowed, slowed.now_s, 0).run_time_s, 2600, 1);
    take_steps(&paused, 200, 1);
    take_steps(&paused, 1, 11);
    assert_float_equal(estimate_at(&paused, paused.now_s, 0).run_time_s, 1010, 80);
}

static void a_resumed_job_is_judged_by_its_own_steps(void **state)
{
    Run run = {.n_done = 500, .n_steps = 1000};

    take_steps(&run, 1, 1);
    assert_int_equal(estimate_at(&run, 1, 0).basis, BASIS_NONE);
    take_steps(&run, 1, 1);
    assert_float_equal(estimate_at(&run, 2, 0).run_time_s, 500, 0.01);
}

static void silence_delays_the_end_and_a_finished_count_expires(void **state)
{
    Run run = {.n_steps = 100};

    take_steps(&run, 50, 1);
    assert_float_equal(estimate_at(&run, 1000, 0).run_time_s, 1049, 0.01);
    assert_int_equal(estimate_at(&run, 50, 80).basis, BASIS_LIMIT);
    take_steps(&run, 50, 1);
    assert_float_equal(estimate_at(&run, 103, 500).run_time_s, 103, 0.01);
    assert_float_equal(estimate_at(&run, 120, 500).run_time_s, 500, 0.01);
}

static void history_is_capped_by_the_limit_and_corrected_when_outlived(void **state)
{
    const double cases[][3] = {
        /* limit, elapsed, run time */
        {0, 0, 200},   {150, 0, 150},  {900, 199, 200}, {900, 201, 900},
        {0, 201, 260}, {0, 261, 1160}, {0, 1161, 2960}, {900, 905, 905},
    };
    RecentRuns runs = {0};

    assert_true(estimate_run_time(NULL, &runs, 0, 0).run_time_s < 0);
    recent_runs_add(&runs, 7);
    assert_float_equal(estimate_run_time(NULL, &runs, 0, 0).run_time_s, 7, 0);
    assert_float_equal(estimate_run_time(NULL, &runs, 60, 0).run_time_s, 60, 0);
    recent_runs_add(&runs, 100);
    recent_runs_add(&runs, 300);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_float_equal(estimate_run_time(NULL, &runs, cases[i][0], cases[i][1]).run_time_s,
                           cases[i][2], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noisy_steps_after_a_slow_start_are_predicted_at_a_tenth),
        cmocka_unit_test(a_long_run_fits_in_a_fixed_space),
        cmocka_unit_test(a_lasting_change_of_pace_is_followed_and_a_pause_is_not),
        cmocka_unit_test(a_resumed_job_is_judged_by_its_own_steps),
        cmocka_unit_test(silence_delays_the_end_and_a_finished_count_expires),
        cmocka_unit_test(history_is_capped_by_the_limit_and_corrected_when_outlived),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
