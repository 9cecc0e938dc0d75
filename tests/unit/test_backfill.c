/* Reservations, backfilling, gangs, the host and the forecast, in cases worked by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "machine.h"
#include "policy/forecast.h"

static Verdict timed(Machine *machine, Demand demand, double run_s)
{
    return submit_with(machine, demand, (Waiter){.run_s = run_s}).verdict;
}

static Verdict with_host(Machine *machine, unsigned n_cpus, uint64_t gib, double run_s)
{
    return submit_with(machine, whole(0), (Waiter){.host = {n_cpus, gib * GIB}, .run_s = run_s})
        .verdict;
}

static void a_job_passes_if_it_ends_by_the_shadow(void **state)
{
    Machine machine = v100s(2);

    timed(&machine, whole(1), 100);
    assert_int_equal(timed(&machine, whole(2), 50), VERDICT_NO_ROOM);
    assert_true(agenda_find(&machine.agenda, 2)->shadow_s == 100);
    assert_int_equal(timed(&machine, whole(1), 101), VERDICT_BEHIND);
    assert_int_equal(submit(&machine, whole(1)).verdict, VERDICT_BEHIND);
    assert_int_equal(timed(&machine, whole(1), 100), VERDICT_START);
}

static void gaps_are_filled_shortest_first(void **state)
{
    Machine machine = v100s(2);

    timed(&machine, whole(1), 100);
    timed(&machine, whole(2), 50);
    enqueue_with(&machine, whole(1), (Waiter){.run_s = 90});
    enqueue_with(&machine, whole(1), (Waiter){.run_s = 10});
    assert_int_equal(place(&machine), 1);
    assert_true(machine.is_running[4]);
}

/* At 100 s, the jobs of 4 and 9 GiB leave 2.75 of the 15.75. */
static void a_long_job_passes_on_what_is_spare_at_the_shadow(void **state)
{
    Machine machine = v100s(1);

    timed(&machine, shared(4), 500);
    timed(&machine, shared(5), 100);
    timed(&machine, shared(9), 50);
    assert_int_equal(timed(&machine, shared(3), 200), VERDICT_BEHIND);
    assert_int_equal(timed(&machine, shared(2), 200), VERDICT_START);
    assert_int_equal(timed(&machine, shared(1), 200), VERDICT_BEHIND);
    assert_int_equal(timed(&machine, shared(4), 99), VERDICT_START);
}

static void the_gpus_that_come_free_first_are_reserved(void **state)
{
    Machine machine = v100s(3);

    timed(&machine, shared(2), 300);
    timed(&machine, shared(2), 100);
    timed(&machine, shared(2), 200);
    submit(&machine, whole(2));
    assert_int_equal(agenda_find(&machine.agenda, 4)->gpus.words[0], 0x6);
    assert_true(agenda_find(&machine.agenda, 4)->shadow_s == 200);
    assert_int_equal(submit(&machine, shared(2)).gpus.words[0], 0x1);
}

static void a_gpu_that_comes_free_unforeseen_is_kept_for_the_gang(void **state)
{
    Machine machine = v100s(3);

    for (int i = 0; i < 3; i++)
        submit(&machine, whole(1));
    submit(&machine, whole(2));
    submit(&machine, whole(1));
    finish(&machine, 3);
    assert_int_equal(machine.decisions[5].verdict, VERDICT_BEHIND);
    finish(&machine, 2);
    assert_int_equal(gpus_of(&machine, 4), 0x6);
}

static void a_passer_that_overruns_lets_no_other_pass(void **state)
{
    Machine machine = v100s(2);

    timed(&machine, whole(1), 100);
    submit(&machine, whole(2));
    assert_int_equal(timed(&machine, whole(1), 60), VERDICT_START);
    machine.jobs[3].run_s = 1000;
    finish(&machine, 1);
    assert_int_equal(timed(&machine, whole(1), 1), VERDICT_BEHIND);
}

static void a_senior_that_overruns_opens_a_longer_gap(void **state)
{
    Machine machine = v100s(2);

    timed(&machine, whole(1), 10);
    submit(&machine, whole(2));
    assert_int_equal(timed(&machine, whole(1), 60), VERDICT_BEHIND);
    machine.jobs[1].run_s = 1000;
    assert_int_equal(place(&machine), 1);
}

static void a_gang_takes_the_best_connected_gpus(void **state)
{
    Machine machine = v100s(5);

    machine.links[0][1] = machine.links[1][0] = 6;
    machine.links[1][4] = machine.links[4][1] = 40;
    machine.links[0][3] = machine.links[3][0] = 20;
    assert_int_equal(submit(&machine, whole(2)).gpus.words[0], 0x12);
    assert_int_equal(submit(&machine, whole(2)).gpus.words[0], 0x09);
}

static void cpus_and_ram_are_booked_and_reserved(void **state)
{
    Machine machine = v100s(1);

    assert_int_equal(with_host(&machine, 10, 40, 100), VERDICT_START);
    assert_int_equal(with_host(&machine, 14, 0, 0), VERDICT_NO_CPUS);
    assert_int_equal(with_host(&machine, 0, 30, 0), VERDICT_NO_HOST_MEM);
    assert_int_equal(with_host(&machine, 3, 0, 0), VERDICT_BEHIND);
    assert_int_equal(with_host(&machine, 2, 0, 0), VERDICT_START);
    assert_int_equal(with_host(&machine, 4, 0, 100), VERDICT_START);
    assert_int_equal(with_host(&machine, 0, 0, 0), VERDICT_START);
}

static void a_job_that_waits_for_gpus_keeps_its_cpus_too(void **state)
{
    Machine machine = v100s(1);

    submit(&machine, whole(1));
    submit_with(&machine, whole(1), (Waiter){.host.n_cpus = 12});
    assert_int_equal(with_host(&machine, 5, 0, 0), VERDICT_BEHIND);
    finish(&machine, 1);
    assert_true(machine.is_running[2]);
}

static void a_job_too_large_for_the_host_holds_nothing_up(void **state)
{
    Machine machine = v100s(1);

    assert_int_equal(submit_with(&machine, whole(1), (Waiter){.host.n_cpus = 17}).verdict,
                     VERDICT_NO_CPUS);
    assert_int_equal(submit(&machine, whole(1)).verdict, VERDICT_START);
}

static void the_forecast_follows_reservations_and_gaps(void **state)
{
    static View view;
    Machine machine = v100s(2);
    double starts_s[4];

    timed(&machine, whole(1), 100);
    timed(&machine, whole(1), 30);
    timed(&machine, whole(2), 50);
    submit(&machine, whole(1));
    timed(&machine, whole(1), 70);
    submit(&machine, whole(2));
    view_machine(&machine, &view);
    forecast_starts(&view.snapshot, &machine.agenda, 0, starts_s);
    assert_memory_equal(starts_s, ((double[]){100, 150, 30, INFINITY}), sizeof starts_s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_passes_if_it_ends_by_the_shadow),
        cmocka_unit_test(gaps_are_filled_shortest_first),
        cmocka_unit_test(a_long_job_passes_on_what_is_spare_at_the_shadow),
        cmocka_unit_test(the_gpus_that_come_free_first_are_reserved),
        cmocka_unit_test(a_gpu_that_comes_free_unforeseen_is_kept_for_the_gang),
        cmocka_unit_test(a_passer_that_overruns_lets_no_other_pass),
        cmocka_unit_test(a_senior_that_overruns_opens_a_longer_gap),
        cmocka_unit_test(a_gang_takes_the_best_connected_gpus),
        cmocka_unit_test(cpus_and_ram_are_booked_and_reserved),
        cmocka_unit_test(a_job_that_waits_for_gpus_keeps_its_cpus_too),
        cmocka_unit_test(a_job_too_large_for_the_host_holds_nothing_up),
        cmocka_unit_test(the_forecast_follows_reservations_and_gaps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
