/* Usage, the order between users, quotas, and each user's line. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "machine.h"
#include "policy/line.h"
#include "policy/usage.h"

enum {
    ANN,
    BOB,
    CAT
};

static int enqueue_for(Machine *machine, unsigned user, Demand demand, int count)
{
    while (count-- > 0)
        enqueue_with(machine, demand, (Waiter){.user = user});
    return machine->n_jobs;
}

static Decision submit_for(Machine *machine, unsigned user, Demand demand)
{
    return submit_with(machine, demand, (Waiter){.user = user});
}

static void assert_order(const Machine *machine, const char *expected)
{
    static View view;
    char order[MAX_JOBS] = "";

    view_machine(machine, &view);
    for (size_t i = 0; i < view.snapshot.n_waiters; i++)
        order[i] = (char)('0' + view.waiters[i].job);
    assert_string_equal(order, expected);
}

static void a_job_costs_the_larger_of_its_time_and_its_memory(void **state)
{
    assert_true(usage_cost(0, 1, 100) == 100);
    assert_true(usage_cost(90, 0.25, 100) == 90);
    assert_true(usage_cost(10, 0.25, 100) == 25);
}

static void usage_halves_however_often_it_is_charged(void **state)
{
    Usage once = {0}, often = {0};

    usage_charge(&once, 100, 0, 100, 100);
    for (int i = 99; i >= 0; i--)
        usage_charge(&often, 1, i, i + 1, 100);
    assert_true(fabs(usage_at(&once, 100, 100) - 50 / M_LN2) < 1e-9);
    assert_true(fabs(usage_at(&often, 200, 100) - 25 / M_LN2) < 1e-9);
    assert_true(usage_at(&once, 0, 100) == usage_at(&once, 100, 100));
}

static void users_alternate_from_the_first_moment(void **state)
{
    Machine machine = v100s(4);

    enqueue_for(&machine, ANN, whole(1), 4);
    enqueue_for(&machine, BOB, whole(1), 4);
    assert_order(&machine, "15263748");
}

static void running_jobs_usage_and_weight_all_count(void **state)
{
    Machine machine = v100s(1);

    submit_for(&machine, ANN, whole(1));
    enqueue_for(&machine, ANN, whole(1), 2);
    enqueue_for(&machine, BOB, whole(1), 4);
    assert_order(&machine, "425367");
    machine.standings[BOB].weight = 2.5;
    assert_order(&machine, "456273");
    machine.standings[BOB].usage_gpu_s = 5.5 * 3600;
    assert_order(&machine, "234567");
}

static void priority_orders_own_jobs_and_urgency_everyones(void **state)
{
    Machine machine = v100s(1);

    machine.standings[ANN].usage_gpu_s = 1e6;
    enqueue_for(&machine, ANN, whole(1), 1);
    enqueue_for(&machine, BOB, whole(1), 1);
    enqueue_with(&machine, whole(1), (Waiter){.user = ANN, .priority = 5});
    assert_order(&machine, "231");
    enqueue_with(&machine, whole(1), (Waiter){.user = ANN, .urgency = 1});
    assert_order(&machine, "4231");
}

static void a_reservation_is_firm_once_it_has_held_a_job_back(void **state)
{
    Machine machine = v100s(2);

    machine.standings[ANN].usage_gpu_s = 1e6;
    submit_for(&machine, ANN, whole(1));
    submit_for(&machine, ANN, whole(2));
    enqueue_for(&machine, BOB, whole(1), 1);
    assert_order(&machine, "32");
    machine.is_waiting[3] = false;

    assert_int_equal(submit_for(&machine, ANN, whole(1)).verdict, VERDICT_BEHIND);
    assert_int_equal(submit_for(&machine, BOB, whole(1)).ahead, 2);
    assert_order(&machine, "254");
    machine.jobs[5].urgency = 1;
    assert_order(&machine, "524");
    machine.jobs[5].urgency = 0;
    machine.jobs[4].priority = 1;
    assert_order(&machine, "542");
}

static void a_job_that_was_next_for_a_half_life_goes_first(void **state)
{
    Machine machine = v100s(1);

    machine.standings[ANN] = (Standing){1, 1e9, machine.half_life_s};
    enqueue_for(&machine, BOB, whole(1), 2);
    enqueue_for(&machine, ANN, whole(1), 2);
    assert_order(&machine, "3124");
}

static void a_quota_of_gpus_counts_each_gpu_once(void **state)
{
    Machine machine = v100s(3);

    machine.quotas[ANN].max_gpus = 1;
    enqueue_for(&machine, ANN, shared(6), 3);
    assert_int_equal(place(&machine), 2);
    assert_int_equal(gpus_of(&machine, 1), gpus_of(&machine, 2));
    assert_int_equal(machine.decisions[3].verdict, VERDICT_GPU_QUOTA);
    assert_int_equal(submit_for(&machine, BOB, whole(2)).verdict, VERDICT_START);
    assert_int_equal(submit_for(&machine, ANN, whole(0)).verdict, VERDICT_START);
}

/* The two jobs stand for the two ends of a move. */
static void a_user_beyond_the_quota_joins_none_of_their_gpus(void **state)
{
    Machine machine = v100s(2);

    enqueue_for(&machine, ANN, shared(10), 2);
    assert_int_equal(place(&machine), 2);
    machine.quotas[ANN].max_gpus = 1;
    assert_int_equal(submit_for(&machine, ANN, shared(1)).verdict, VERDICT_GPU_QUOTA);
    finish(&machine, 1);
    assert_int_equal(gpus_of(&machine, 3), gpus_of(&machine, 2));
}

static void small_jobs_leave_the_quota_to_an_earlier_large_one(void **state)
{
    Machine machine = v100s(4);

    machine.quotas[ANN].max_gpus = 2;
    submit(&machine, whole(3));
    assert_int_equal(submit(&machine, whole(1)).verdict, VERDICT_START);
    assert_int_equal(submit(&machine, whole(2)).verdict, VERDICT_GPU_QUOTA);
    assert_int_equal(submit(&machine, whole(1)).ahead, 3);
    finish(&machine, 2);
    assert_true(machine.is_running[3] && !machine.is_running[4]);
}

static void a_quota_of_jobs_reserves_nothing(void **state)
{
    Machine machine = v100s(2);

    machine.quotas[ANN].max_running = 1;
    machine.standings[BOB].usage_gpu_s = 1e6;
    submit(&machine, whole(1));
    assert_int_equal(submit(&machine, whole(2)).verdict, VERDICT_JOB_QUOTA);
    assert_int_equal(submit_for(&machine, BOB, whole(1)).verdict, VERDICT_START);
}

static void a_line_shows_a_small_job_behind_many_large_ones(void **state)
{
    Demand large = whole(4), small = shared(1);
    g_autoptr(GArray) view = g_array_new(FALSE, FALSE, sizeof(Waiter));
    Line *line = line_new();

    for (int job = 1; job <= 10000; job++)
        assert_int_equal(line_add(line, &(Waiter){job, .demand = &large}, 2), job <= 3);
    assert_true(line_add(line, &(Waiter){10001, .demand = &small}, 2));
    assert_true(line_add(line, &(Waiter){10002, .priority = 1, .demand = &small}, 2));
    assert_true(line_remove(line, 1));
    assert_false(line_remove(line, 1));
    line_view(line, 2, view);

    const Waiter *seen = (const Waiter *)view->data;
    assert_int_equal(view->len, 4);
    assert_true(seen[0].job == 10002 && seen[1].job == 2 && seen[2].job == 3);
    assert_true(seen[3].job == 10001 && seen[2].hides_more && !seen[3].hides_more);
    assert_int_equal(line_first(line)->job, 10002);
    assert_int_equal(line_last_seen_like(line, 500, 2)->job, 3);
    assert_int_equal(line_count_before(line, line_find(line, 10001)), 10000);
    line_remove(line, 10002);
    assert_int_equal(line_first(line)->job, 2);
    line_free(line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_costs_the_larger_of_its_time_and_its_memory),
        cmocka_unit_test(usage_halves_however_often_it_is_charged),
        cmocka_unit_test(users_alternate_from_the_first_moment),
        cmocka_unit_test(running_jobs_usage_and_weight_all_count),
        cmocka_unit_test(priority_orders_own_jobs_and_urgency_everyones),
        cmocka_unit_test(a_reservation_is_firm_once_it_has_held_a_job_back),
        cmocka_unit_test(a_job_that_was_next_for_a_half_life_goes_first),
        cmocka_unit_test(a_quota_of_gpus_counts_each_gpu_once),
        cmocka_unit_test(a_user_beyond_the_quota_joins_none_of_their_gpus),
        cmocka_unit_test(small_jobs_leave_the_quota_to_an_earlier_large_one),
        cmocka_unit_test(a_quota_of_jobs_reserves_nothing),
        cmocka_unit_test(a_line_shows_a_small_job_behind_many_large_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
