/* The simulator's model and baselines, on cases that are small enough to work out on paper. */
#include "simulated.h"

#define SHARED (2000.0 / 2025)

static void assert_starts(Lab *lab, Policy policy, const double *starts_s)
{
    const JobOutcome *jobs = lab_run(lab, policy);

    for (unsigned i = 0; i < lab->jobs->len; i++)
        assert_near(jobs[i].start_s, starts_s[i]);
}

/* The second job needs 4 of 5 GPUs, so its shadow is at 100 s and it leaves one over. */
static Lab *blocked_queue(void)
{
    Lab *lab = lab_new("5", 0);

    ADD(lab, .submit_s = 0, .duration_s = 100, .estimate_s = 100, .n_gpus = 2);
    ADD(lab, .submit_s = 1, .duration_s = 50, .estimate_s = 50, .n_gpus = 4);
    ADD(lab, .submit_s = 2, .duration_s = 500, .estimate_s = 500);
    ADD(lab, .submit_s = 3, .duration_s = 10, .estimate_s = 200);
    ADD(lab, .submit_s = 4, .duration_s = 20, .estimate_s = 96, .n_gpus = 2);
    return lab;
}

static void fifo_lets_nobody_pass(void **state)
{
    g_autoptr(Lab) lab = blocked_queue();

    assert_starts(lab, POLICY_FIFO, (double[]){0, 100, 100, 150, 150});
}

static void easy_fills_what_is_left_over_and_what_ends_in_time(void **state)
{
    g_autoptr(Lab) lab = blocked_queue();

    assert_starts(lab, POLICY_EASY, (double[]){0, 100, 2, 150, 4});
}

static void easy_does_not_fill_behind_an_outlived_estimate(void **state)
{
    g_autoptr(Lab) lab = lab_new("2", 0);

    ADD(lab, .submit_s = 0, .duration_s = 100, .estimate_s = 10);
    ADD(lab, .submit_s = 20, .duration_s = 10, .estimate_s = 10, .n_gpus = 2);
    ADD(lab, .submit_s = 30, .duration_s = 5, .estimate_s = 5);
    assert_starts(lab, POLICY_EASY, (double[]){0, 100, 110});
}

static void sjf_goes_by_true_lengths(void **state)
{
    g_autoptr(Lab) lab = lab_new("1", 0);

    ADD(lab, .submit_s = 0, .duration_s = 100);
    ADD(lab, .submit_s = 1, .duration_s = 50, .estimate_s = 1);
    ADD(lab, .submit_s = 2, .duration_s = 20, .estimate_s = 999);
    assert_starts(lab, POLICY_SJF, (double[]){0, 120, 100});
}

static void fifo_takes_the_fastest_free_type(void **state)
{
    g_autoptr(Lab) lab = lab_new("k80=1,v100=1", 0);

    lab->models[0].speed[cluster_find_type(lab->cluster, "k80")] = 0.25;
    ADD(lab, .duration_s = 100);
    ADD(lab, .duration_s = 100);

    const JobOutcome *jobs = lab_run(lab, POLICY_FIFO);
    assert_near(jobs[0].end_s, 100);
    assert_near(jobs[1].end_s, 400);
}

static void gang_is_slower_only_on_more_nodes_than_it_needs(void **state)
{
    g_autoptr(Lab) lab = lab_new("8", 4);

    lab->models[0].spread_speed[0] = 0.5;
    ADD(lab, .duration_s = 300, .n_gpus = 3);
    ADD(lab, .duration_s = 300, .n_gpus = 3);
    ADD(lab, .duration_s = 100, .n_gpus = 2);
    ADD(lab, .duration_s = 100, .n_gpus = 8);

    const JobOutcome *jobs = lab_run(lab, POLICY_FIFO);
    assert_near(jobs[1].end_s, 300);
    assert_near(jobs[2].end_s, 200);
    assert_near(jobs[3].end_s, 400);
}

static void light_job_keeps_its_pace_and_the_busy_one_gets_the_rest(void **state)
{
    g_autoptr(Lab) lab = lab_new("1", 0);

    ADD(lab, .duration_s = 100, .mem_mib = 1000, .utilisation = 0.25f);
    ADD(lab, .duration_s = 100, .mem_mib = 1000);

    const JobOutcome *jobs = lab_run(lab, POLICY_STATIC);
    assert_near(jobs[0].end_s, 100);
    assert_near(jobs[1].end_s, 200 - 100 * (SHARED - 0.25));
    assert_near(lab->outcome->totals[0].overloaded_s, 100);
    assert_near(lab->outcome->totals[0].busy_s, 125);
}

static void measured_pair_speed_counts_only_where_it_is_lower(void **state)
{
    g_autoptr(Lab) lab = lab_new("1", 0);
    float pairs[2][MAX_MODELS * CLUSTER_MAX_TYPES] = {{[CLUSTER_MAX_TYPES] = 0.25f}, {0.9f}};

    lab->models[0].pairs = pairs[0];
    lab->models[1].pairs = pairs[1];
    ADD(lab, .duration_s = 100, .mem_mib = 1000, .model = 0);
    ADD(lab, .duration_s = 100, .mem_mib = 1000, .model = 1);

    const JobOutcome *jobs = lab_run(lab, POLICY_STATIC);
    double together_s = 100 / (SHARED / 2);
    assert_near(jobs[1].end_s, together_s);
    assert_near(jobs[0].end_s, together_s + 100 - 0.25 * together_s);
}

static void jobs_share_only_where_their_memory_is_known_and_fits(void **state)
{
    g_autoptr(Lab) lab = lab_new("v100=1", 0);

    ADD(lab, .duration_s = 10, .mem_mib = 9000, .utilisation = 0.125f);
    ADD(lab, .duration_s = 10, .mem_mib = 9000, .utilisation = 0.125f);
    ADD(lab, .duration_s = 10, .mem_mib = 7000, .utilisation = 0.125f);
    ADD(lab, .duration_s = 10, .utilisation = 0.125f);
    assert_starts(lab, POLICY_STATIC, (double[]){0, 10, 10, 20});
    lab->options.without = FEATURE_SHARING;
    assert_starts(lab, POLICY_STATIC, (double[]){0, 10, 20, 30});
}

static void weights_divide_a_gpu_unless_gcfs_is_off(void **state)
{
    g_autoptr(Lab) lab = lab_new("1", 0);

    lab->options.without = FEATURE_PREEMPTION | FEATURE_DCUDA;
    ADD(lab, .duration_s = 3, .mem_mib = 1000, .weight = 3);
    ADD(lab, .duration_s = 3, .mem_mib = 1000);
    assert_near(lab_run(lab, POLICY_FAIRSLICE)[0].end_s, 4 / SHARED);
    lab->options.without |= FEATURE_GCFS;
    assert_near(lab_run(lab, POLICY_FAIRSLICE)[0].end_s, 6 / SHARED);
}

static void power_rises_from_idle_with_the_time_used(void **state)
{
    g_autoptr(Lab) lab = lab_new("v100=2", 0);

    ADD(lab, .duration_s = 100, .utilisation = 0.5f);
    lab_run(lab, POLICY_FIFO);
    assert_near(lab->outcome->totals[0].joules, 100 * (60 + 0.5 * 240) + 100 * 60);
}

static void gavel_takes_turns_and_pays_for_each(void **state)
{
    g_autoptr(Lab) lab = lab_new("1", 0);

    ADD(lab, .duration_s = 400);
    ADD(lab, .duration_s = 1000);
    lab->options.has_free_rounds = true;
    assert_near(lab_run(lab, POLICY_GAVEL)[0].end_s, 760);
    assert_near(lab->outcome->moving_s, 0);

    /* At 720 s the second job saves for 15 s, and the first loads for as long. */
    lab->options.has_free_rounds = false;
    assert_near(lab_run(lab, POLICY_GAVEL)[0].end_s, 790);
    assert_near(lab->outcome->moving_s, 60);
    lab->options.restartable = 0;
    assert_near(lab_run(lab, POLICY_GAVEL)[0].end_s, 400);
}

/* Once one GPU has emptied, one of the two jobs on the other moves there with its 3 GB. */
static void migration_costs_a_checkpoint_and_a_restore(void **state)
{
    g_autoptr(Lab) lab = lab_new("v100=2", 0);

    lab->options.restartable = 0;
    lab->options.without = FEATURE_GCFS;
    ADD(lab, .duration_s = 100);
    ADD(lab, .submit_s = 1, .duration_s = 5000, .mem_mib = 3000, .utilisation = 0.59375f);
    ADD(lab, .submit_s = 1, .duration_s = 5000, .mem_mib = 3000, .utilisation = 0.59375f);

    const JobOutcome *jobs = lab_run(lab, POLICY_FAIRSLICE);
    unsigned n_moves = 0;
    for (unsigned i = 1; i < 3; i++)
        n_moves += jobs[i].n_migrations + jobs[i].n_suspensions;
    assert_int_equal(n_moves, 1);
    assert_near(lab->outcome->moving_s, 2 * (1 + 3000.0 * (1 << 20) / 3e9));
    assert_true(MAX(jobs[1].end_s, jobs[2].end_s) < 5200);
}

static void cluster_past_the_limit_is_refused(void **state)
{
    g_autoptr(Lab) lab = lab_new("8193", 0);
    g_autoptr(Outcome) outcome = outcome_new(&lab->trace, lab->cluster, false);
    g_autoptr(GError) error = NULL;

    assert_false(engine_run(POLICY_FAIRSLICE, &lab->options, outcome, &error));
    assert_non_null(strstr(error->message, "at most 8192"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fifo_lets_nobody_pass),
        cmocka_unit_test(easy_fills_what_is_left_over_and_what_ends_in_time),
        cmocka_unit_test(easy_does_not_fill_behind_an_outlived_estimate),
        cmocka_unit_test(sjf_goes_by_true_lengths),
        cmocka_unit_test(fifo_takes_the_fastest_free_type),
        cmocka_unit_test(gang_is_slower_only_on_more_nodes_than_it_needs),
        cmocka_unit_test(light_job_keeps_its_pace_and_the_busy_one_gets_the_rest),
        cmocka_unit_test(measured_pair_speed_counts_only_where_it_is_lower),
        cmocka_unit_test(jobs_share_only_where_their_memory_is_known_and_fits),
        cmocka_unit_test(weights_divide_a_gpu_unless_gcfs_is_off),
        cmocka_unit_test(power_rises_from_idle_with_the_time_used),
        cmocka_unit_test(gavel_takes_turns_and_pays_for_each),
        cmocka_unit_test(migration_costs_a_checkpoint_and_a_restore),
        cmocka_unit_test(cluster_past_the_limit_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
