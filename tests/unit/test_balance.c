/* Moves for load: relief, gathering and rotation, on the fluid model. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fluid.h"

static Fluid *two_busy_jobs_on_one_of(unsigned n_gpus)
{
    Fluid *fluid = fluid_new(n_gpus);

    fluid_add(fluid, (FluidJob){.load = 1});
    fluid_add(fluid, (FluidJob){.load = 1});
    return fluid;
}

static void time_goes_to_users_first_and_what_is_unused_to_the_rest(void **state)
{
    double shares[4];
    Stake stakes[] = {{0, 1, 3, 1, &shares[0]},
                      {1, 1, 1, 0.1, &shares[1]},
                      {0, 1, 1, 1, &shares[2]},
                      {2, 2, 1, 1, &shares[3]}};

    division_share_out(stakes, 4, 1.9);
    assert_float_equal(shares[1], 0.1, 1e-6);
    assert_float_equal(shares[3], 1, 1e-6);
    assert_float_equal(shares[0], 0.6, 1e-6);
    assert_float_equal(shares[2], 0.2, 1e-6);
}

static void the_job_that_evens_the_loads_moves(void **state)
{
    g_autoptr(Fluid) fluid = fluid_new(2);

    fluid_add(fluid, (FluidJob){.load = 0.7});
    const FluidJob *middle = fluid_add(fluid, (FluidJob){.load = 0.4});
    fluid_add(fluid, (FluidJob){.load = 0.2});
    fluid_add(fluid, (FluidJob){.gpu = 1, .load = 0.5});
    assert_int_equal(fluid_run(fluid, 600), 1);
    assert_int_equal(middle->gpu, 1);
}

static void a_burst_shorter_than_a_move_is_sat_out(void **state)
{
    g_autoptr(Fluid) fluid = two_busy_jobs_on_one_of(2);

    for (int i = 0; i < 20; i++) {
        fluid->jobs[0].load = 1;
        assert_int_equal(fluid_run(fluid, 1), 0);
        fluid->jobs[0].load = 0;
        assert_int_equal(fluid_run(fluid, 1), 0);
    }
    fluid->jobs[0].load = 1;
    assert_int_equal(fluid_run(fluid, 3), 1);
}

static void the_job_with_less_memory_moves(void **state)
{
    g_autoptr(Fluid) fluid = fluid_new(2);

    fluid_add(fluid, (FluidJob){.load = 1, .gib = 12});
    const FluidJob *small = fluid_add(fluid, (FluidJob){.load = 1});
    assert_int_equal(fluid_run(fluid, 60), 1);
    assert_int_equal(small->gpu, 1);
}

static void nothing_moves_for_a_job_that_is_about_to_end(void **state)
{
    g_autoptr(Fluid) fluid = two_busy_jobs_on_one_of(2);

    fluid->jobs[0].ends_at_s = 3.5;
    assert_int_equal(fluid_run(fluid, 3.5), 0);
}

static void full_gpus_swap_a_busy_job_for_a_light_one(void **state)
{
    g_autoptr(Fluid) fluid = fluid_new(2);

    for (unsigned i = 0; i < 4; i++)
        fluid_add(fluid, (FluidJob){.gpu = i / 2, .load = i < 2 ? 0.9 : 0.05, .gib = 8});
    assert_int_equal(fluid_run(fluid, 600), 2);
    assert_int_equal(fluid->n_swapped, 2);
    assert_int_not_equal(fluid->jobs[0].gpu, fluid->jobs[1].gpu);
}

static void each_hindrance_keeps_jobs_where_they_are(void **state)
{
    for (int hindrance = 0; hindrance <= 9; hindrance++) {
        g_autoptr(Fluid) fluid = two_busy_jobs_on_one_of(2);

        fluid->gpus[1].kind = hindrance == 1;
        fluid->gpus[1].is_unavailable = hindrance == 2;
        fluid->gpus[1].has_foreign_compute = hindrance == 3;
        fluid->gpus[1].foreign_bytes = hindrance == 4 ? 15 * GIB + 1 : 0;
        fluid->quotas[0].max_gpus = hindrance == 5 ? 1 : 2;
        fluid->jobs[0].is_fixed = fluid->jobs[1].is_fixed = hindrance == 6;
        fluid->jobs[0].is_unmeasured = hindrance == 7;
        fluid->agenda.reservations[0] = (Reservation){.job = 9, .gpus = gpu_set_of(1)};
        fluid->agenda.n_reservations = hindrance == 8;
        if (hindrance == 9)
            fluid->tuning.methods &= ~METHOD_BIT(METHOD_BALANCE);
        assert_int_equal(fluid_run(fluid, 120), hindrance == 0);
    }
}

static void a_move_by_hand_stands_for_the_cool_down(void **state)
{
    g_autoptr(Fluid) fluid = two_busy_jobs_on_one_of(2);

    fluid->jobs[1].gpu = 1;
    fluid_run(fluid, 100);
    fluid_send(fluid, &fluid->jobs[1], 0);
    assert_int_equal(fluid_run(fluid, 22), 0);
    assert_int_equal(fluid_run(fluid, 10), 1);
}

static void light_jobs_gather_and_spread_when_load_returns(void **state)
{
    g_autoptr(Fluid) fluid = fluid_new(4);
    unsigned n_used = 0;

    for (unsigned gpu = 0; gpu < 4; gpu++)
        fluid_add(fluid, (FluidJob){.gpu = gpu, .load = 0.08});
    assert_int_equal(fluid_run(fluid, 30), 0);
    fluid_run(fluid, 120);
    assert_int_equal(fluid_count(fluid, fluid->jobs[0].gpu), 4);
    assert_int_equal(fluid_run(fluid, 600), 0);
    for (unsigned i = 0; i < 4; i++)
        fluid->jobs[i].load = 0.9;
    assert_int_equal(fluid_run(fluid, 30), 3);
    for (unsigned gpu = 0; gpu < 4; gpu++)
        n_used += fluid_count(fluid, gpu) > 0;
    assert_int_equal(n_used, 4);
}

static void jobs_are_not_gathered_to_their_harm(void **state)
{
    for (int harm = 0; harm <= 5; harm++) {
        g_autoptr(Fluid) fluid = fluid_new(2);

        for (unsigned gpu = 0; gpu < 2; gpu++)
            fluid_add(fluid, (FluidJob){.gpu = gpu,
                                        .load = harm == 1 ? 0.25 : 0.1,
                                        .gib = harm == 2 ? 9 : 1,
                                        .ends_at_s = harm == 3 ? 150 : 0,
                                        .is_dormant = harm == 4});
        if (harm == 5)
            fluid->tuning.methods &= ~METHOD_BIT(METHOD_GATHER);
        assert_int_equal(fluid_run_by(fluid, harm == 3 ? 150 : 1000, 5), harm == 0);
    }
}

static void three_and_one_become_two_and_two(void **state)
{
    g_autoptr(Fluid) fluid = fluid_new(2);

    for (unsigned i = 0; i < 4; i++)
        fluid_add(fluid, (FluidJob){.gpu = i == 3, .load = 1});
    assert_int_equal(fluid_run(fluid, 10), 1);
    assert_int_equal(fluid_run(fluid, 3000), 0);
}

typedef struct {
    unsigned n_gpus;
    double weights[8]; /* 0 ends them */
    unsigned users[8];
    double dues[8];
} Mix;

static void check_mix(const Mix *mix, double seconds, double step_s)
{
    g_autoptr(Fluid) fluid = fluid_new(mix->n_gpus);
    double stopped_s = 0, gpu_time_s = 0;

    for (unsigned i = 0; i < 8 && mix->weights[i] > 0; i++)
        fluid_add(fluid, (FluidJob){.gpu = i % mix->n_gpus,
                                    .load = 1,
                                    .weight = mix->weights[i],
                                    .user = mix->users[i]});
    fluid_run_by(fluid, seconds, step_s);
    for (unsigned i = 0; i < fluid->n_jobs; i++) {
        assert_float_equal(fluid->jobs[i].gpu_time_s / seconds, mix->dues[i], 0.03);
        stopped_s += fluid->jobs[i].stopped_s;
        gpu_time_s += fluid->jobs[i].gpu_time_s;
    }
    assert_true(stopped_s < 0.02 * seconds * fluid->n_jobs);
    assert_true(gpu_time_s > 0.98 * seconds * mix->n_gpus);
}

static void weights_hold_over_all_gpus(void **state)
{
    static const Mix MIXES[] = {
        {2, {1, 1, 1}, {0}, {2. / 3, 2. / 3, 2. / 3}},
        {2, {3, 2, 2}, {0}, {6. / 7, 4. / 7, 4. / 7}},
        {2, {3, 1, 1, 1}, {0}, {1, 1. / 3, 1. / 3, 1. / 3}},
        {2, {3121, 1024, 335}, {0}, {1, 0.7535, 0.2465}},
        {2, {1, 1, 1, 1, 1}, {0}, {0.4, 0.4, 0.4, 0.4, 0.4}},
        {4, {1, 1, 1, 1, 1}, {0}, {0.8, 0.8, 0.8, 0.8, 0.8}},
        {2, {1, 1, 1, 1}, {0, 1, 1, 1}, {1, 1. / 3, 1. / 3, 1. / 3}},
        {3, {1, 1, 1, 1, 1, 1, 1, 1}, {1, 1}, {.75, .75, .25, .25, .25, .25, .25, .25}},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(MIXES); i++) {
        check_mix(&MIXES[i], 3600, 2);
        /* As the simulator does: only when asked. */
        check_mix(&MIXES[i], 36000, INFINITY);
    }
}

static void old_jobs_rotate_seldom_and_none_without_the_method(void **state)
{
    g_autoptr(Fluid) fluid = two_busy_jobs_on_one_of(2);

    fluid_add(fluid, (FluidJob){.gpu = 1, .load = 1});
    fluid_run_by(fluid, 86400, INFINITY);
    assert_in_range(fluid_run_by(fluid, 86400, INFINITY), 3, 100);
    fluid->tuning.methods &= ~METHOD_BIT(METHOD_ROTATE);
    assert_int_equal(fluid_run_by(fluid, 86400, 600), 0);
}

static Fluid *random_machine(GRand *random)
{
    Fluid *fluid = fluid_new((unsigned)g_rand_int_range(random, 2, 7));
    int64_t used_gib[FLUID_GPUS] = {0};
    double heaviest = g_rand_double_range(random, 0.1, 1);
    int most_gib = g_rand_int_range(random, 2, 10);

    for (int i = g_rand_int_range(random, 2, 20); i > 0; i--) {
        FluidJob job = {
            .gpu = (unsigned)g_rand_int_range(random, 0, (int)fluid->n_gpus),
            .load = g_rand_double_range(random, 0.01, heaviest),
            .weight = g_rand_int_range(random, 1, 4),
            .user = (unsigned)g_rand_int_range(random, 0, FLUID_USERS),
            .gib = g_rand_int_range(random, 1, most_gib),
            .is_fixed = g_rand_int_range(random, 0, 8) == 0,
        };

        if (used_gib[job.gpu] + job.gib <= 16)
            used_gib[job.gpu] += fluid_add(fluid, job)->gib;
    }
    return fluid;
}

static unsigned count_gpus_of(const Fluid *fluid, unsigned user)
{
    GpuSet gpus = GPU_SET_NONE;

    for (unsigned i = 0; i < fluid->n_jobs; i++) {
        const FluidJob *job = &fluid->jobs[i];

        if (job->user == user)
            gpu_set_add(&gpus, job->arrives_at_s > 0 ? job->target : job->gpu);
    }
    return gpu_set_size(gpus);
}

/* The model itself fails if a GPU is ever overbooked. */
static void steady_load_comes_to_rest_within_quotas_despite_noise(void **state)
{
    for (unsigned seed = 0; seed < 100; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Fluid) fluid = random_machine(random);
        unsigned quota = fluid->quotas[0].max_gpus = count_gpus_of(fluid, 0), n_late = 0;
        double loads[FLUID_JOBS] = {0};

        fluid->tuning.methods &= ~METHOD_BIT(METHOD_ROTATE);
        for (unsigned i = 0; i < fluid->n_jobs; i++)
            loads[i] = fluid->jobs[i].load;
        for (int step = 0; step < 600; step++) {
            for (unsigned i = 0; i < fluid->n_jobs; i++)
                fluid->jobs[i].load = fmin(loads[i] * g_rand_double_range(random, 0.97, 1.03), 1);

            unsigned n_moves = fluid_run_by(fluid, 3, 3);
            n_late += step >= 300 ? n_moves : 0;
            assert_true(count_gpus_of(fluid, 0) <= quota);
        }
        assert_in_range(n_late, 0, 2);
        for (unsigned i = 0; i < fluid->n_jobs; i++)
            assert_in_range(fluid->jobs[i].n_moves, 0, 4);
    }
}

static void rotation_costs_under_two_percent_whatever_the_mix(void **state)
{
    for (unsigned seed = 0; seed < 60; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Fluid) fluid = random_machine(random);
        double stopped_s = 0;

        fluid_run_by(fluid, 600, 5);
        for (unsigned i = 0; i < fluid->n_jobs; i++)
            stopped_s -= fluid->jobs[i].stopped_s;
        fluid_run_by(fluid, 3000, 5);
        for (unsigned i = 0; i < fluid->n_jobs; i++)
            stopped_s += fluid->jobs[i].stopped_s;
        assert_true(stopped_s < 0.02 * 3000 * fluid->n_jobs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_goes_to_users_first_and_what_is_unused_to_the_rest),
        cmocka_unit_test(the_job_that_evens_the_loads_moves),
        cmocka_unit_test(a_burst_shorter_than_a_move_is_sat_out),
        cmocka_unit_test(the_job_with_less_memory_moves),
        cmocka_unit_test(nothing_moves_for_a_job_that_is_about_to_end),
        cmocka_unit_test(full_gpus_swap_a_busy_job_for_a_light_one),
        cmocka_unit_test(each_hindrance_keeps_jobs_where_they_are),
        cmocka_unit_test(a_move_by_hand_stands_for_the_cool_down),
        cmocka_unit_test(light_jobs_gather_and_spread_when_load_returns),
        cmocka_unit_test(jobs_are_not_gathered_to_their_harm),
        cmocka_unit_test(three_and_one_become_two_and_two),
        cmocka_unit_test(weights_hold_over_all_gpus),
        cmocka_unit_test(old_jobs_rotate_seldom_and_none_without_the_method),
        cmocka_unit_test(steady_load_comes_to_rest_within_quotas_despite_noise),
        cmocka_unit_test(rotation_costs_under_two_percent_whatever_the_mix),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
