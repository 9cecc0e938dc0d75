/* The slice policy, driven by a model of GPUs that divide their time evenly among busy jobs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "policy/slices.h"
#include "util/clock.h"

#define TICK_NS (100 * NS_PER_US)
#define MAX_JOBS 101

/* A job that does `work_ns` on each of its GPUs, then rests. It queues one kernel ahead. */
typedef struct {
    SliceJob job;
    int64_t kernel_ns;
    int64_t work_ns; /* 0 for a job that never rests */
    int64_t rest_ns;
    int64_t wakes_ns;
    int64_t unlaunched_ns;
    double in_flight_ns;
    double done_ns;
    int64_t waited_ns, longest_wait_ns, closed_ns;
} Program;

typedef struct {
    Slices slices;
    Program programs[MAX_JOBS];
    size_t n_programs;
    SliceUser users[MAX_JOBS];
    bool has_user_for_each_job; /* then weights are the users', and else those of one user's jobs */
    int64_t now_ns;
} Machine;

static Program *add(Machine *machine, double weight, uint64_t gpus, int64_t kernel_ns)
{
    SliceUser *user = &machine->users[machine->has_user_for_each_job ? machine->n_programs : 0];
    Program *program = &machine->programs[machine->n_programs++];

    user->weight = machine->has_user_for_each_job ? weight : 1;
    *program = (Program){.job = slice_job(user, weight, gpus), .kernel_ns = kernel_ns};
    return program;
}

static void launch(Program *program, int64_t now_ns)
{
    if (program->unlaunched_ns <= 0 && program->in_flight_ns <= 0) {
        program->wakes_ns = now_ns + program->rest_ns;
        program->unlaunched_ns = program->work_ns ? program->work_ns : INT64_MAX;
    }

    bool wants = now_ns >= program->wakes_ns && program->unlaunched_ns > 0 &&
                 program->in_flight_ns <= (double)NS_PER_MS;

    if (wants && program->job.gate != GATE_CLOSED) {
        program->in_flight_ns += (double)program->kernel_ns;
        program->unlaunched_ns -= program->kernel_ns;
    }
    program->job.seen = (SliceObservation){
        .busy_gpus = program->in_flight_ns > 0 ? program->job.gpus : 0,
        .active = program->in_flight_ns > 0,
        .waiting = wants && program->job.gate == GATE_CLOSED,
    };
    program->closed_ns += program->job.gate == GATE_CLOSED ? TICK_NS : 0;
    program->waited_ns = program->job.seen.waiting ? program->waited_ns + TICK_NS : 0;
    if (program->waited_ns > program->longest_wait_ns)
        program->longest_wait_ns = program->waited_ns;
}

static void serve(Machine *machine, Program *program)
{
    unsigned n_sharing = 0;

    if (!program->job.seen.busy_gpus)
        return;
    for (size_t i = 0; i < machine->n_programs; i++)
        n_sharing += (machine->programs[i].job.seen.busy_gpus & program->job.gpus) != 0;
    program->in_flight_ns -= (double)TICK_NS / n_sharing;
    program->done_ns += (double)TICK_NS / n_sharing;
}

static void assert_one_lease_per_gpu(const Machine *machine)
{
    uint64_t leased = 0;

    for (size_t i = 0; i < machine->n_programs; i++) {
        const SliceJob *job = &machine->programs[i].job;
        uint64_t gpus = job->gpus & machine->slices.leased_gpus;

        if (job->gate == GATE_LEASED && job->seen.active) {
            assert_false(leased & gpus);
            leased |= gpus;
        }
    }
}

/* Runs for @seconds, counting finished work from zero. */
static void run(Machine *machine, double seconds)
{
    SliceJob *jobs[MAX_JOBS];

    for (size_t i = 0; i < machine->n_programs; i++) {
        jobs[i] = &machine->programs[i].job;
        machine->programs[i].done_ns = 0;
    }
    for (int64_t end_ns = machine->now_ns + (int64_t)(seconds * NS_PER_S); machine->now_ns < end_ns;
         machine->now_ns += TICK_NS) {
        for (size_t i = 0; i < machine->n_programs; i++)
            launch(&machine->programs[i], machine->now_ns);
        assert_true(slices_step(&machine->slices, jobs, machine->n_programs, machine->now_ns) >
                    machine->now_ns);
        assert_one_lease_per_gpu(machine);
        for (size_t i = 0; i < machine->n_programs; i++)
            serve(machine, &machine->programs[i]);
    }
}

#define assert_share(program, seconds, low, high)                                                  \
    assert_in_range((program)->done_ns / (seconds) / 1e6, (low)*10, (high)*10)

static void job_alone_is_not_gated(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *first = add(&machine, 1, 0x1, NS_PER_MS), *second = add(&machine, 9, 0x2, NS_PER_MS);

    run(&machine, 1);
    assert_int_equal(first->job.gate, GATE_ALONE);
    assert_int_equal(second->job.gate, GATE_ALONE);
    assert_share(first, 1, 99.9, 100);
}

static void weights_hold_for_kernels_of_any_length(void **state)
{
    static const int64_t kernels_ms[][2] = {{1, 1}, {1, 50}, {50, 1}, {1, 400}};

    for (size_t i = 0; i < sizeof kernels_ms / sizeof kernels_ms[0]; i++) {
        Machine machine = {.has_user_for_each_job = *state != NULL};
        Program *heavy = add(&machine, 7, 0x1, kernels_ms[i][0] * NS_PER_MS);
        Program *light = add(&machine, 3, 0x1, kernels_ms[i][1] * NS_PER_MS);

        run(&machine, 30);
        assert_share(heavy, 30, 68.5, 71);
        assert_share(light, 30, 29, 31);
    }
}

static void random_weights_hold(void **state)
{
    for (unsigned seed = 1; seed <= 20; seed++) {
        unsigned random = seed;
        Machine machine = {.has_user_for_each_job = *state != NULL};
        double total_weight = 0;

        for (int n = 2 + rand_r(&random) % 7; n > 0; n--)
            total_weight +=
                add(&machine, 1 + rand_r(&random) % 20, 0x1, (1 + rand_r(&random) % 100) * TICK_NS)
                    ->job.weight;
        run(&machine, 1);
        run(&machine, 5);
        for (size_t i = 0; i < machine.n_programs; i++) {
            double owed = 100 * machine.programs[i].job.weight / total_weight;

            assert_share(&machine.programs[i], 5, owed > 1.5 ? owed - 1.5 : 0, owed + 1.5);
        }
    }
}

static Program *add_light(Machine *machine, int64_t rest_ns)
{
    Program *program = add(machine, 1, 0x1, NS_PER_MS);

    program->work_ns = 3 * NS_PER_MS;
    program->rest_ns = rest_ns;
    return program;
}

static void gpu_with_time_to_spare_is_not_gated(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *first = add_light(&machine, 7 * NS_PER_MS),
            *second = add_light(&machine, 30 * NS_PER_MS);

    run(&machine, 3);
    assert_int_equal(first->closed_ns + second->closed_ns, 0);
    assert_int_equal(first->job.gate, GATE_OPEN);
}

static void convoy_is_parted_and_then_left_alone(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *first = add_light(&machine, 7 * NS_PER_MS),
            *second = add_light(&machine, 7 * NS_PER_MS);

    run(&machine, 1);
    first->closed_ns = second->closed_ns = 0;
    run(&machine, 2);
    assert_share(first, 2, 29, 31);
    assert_share(second, 2, 29, 31);
    assert_int_equal(first->closed_ns + second->closed_ns, 0);
}

static void waking_job_that_is_behind_goes_next(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *hog = add(&machine, 1, 0x1, NS_PER_MS), *light = add_light(&machine, 20 * NS_PER_MS);

    run(&machine, 3);
    assert_true(light->closed_ns > 0);
    assert_true(light->longest_wait_ns <= 2 * TICK_NS);
    assert_share(hog, 3, 85, 90);
}

static void short_gaps_do_not_lose_the_lease(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *syncing = add(&machine, 7, 0x1, NS_PER_MS), *hog = add(&machine, 3, 0x1, NS_PER_MS);

    syncing->work_ns = NS_PER_MS;
    syncing->rest_ns = TICK_NS;
    run(&machine, 1);
    run(&machine, 5);
    assert_share(syncing, 5, 61, 66);
    assert_share(hog, 5, 28, 32);
}

static void pause_does_not_forfeit_what_is_owed(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *stepping = add(&machine, 7, 0x1, NS_PER_MS),
            *slow = add(&machine, 3, 0x1, 100 * NS_PER_MS);

    stepping->work_ns = 20 * NS_PER_MS;
    stepping->rest_ns = 5 * TICK_NS;
    run(&machine, 20);
    assert_share(stepping, 20, 67, 71);
    assert_share(slow, 20, 29, 32);
}

static void sleeping_earns_little_credit(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *steady = add(&machine, 1, 0x1, NS_PER_MS), *late = add(&machine, 1, 0x1, NS_PER_MS);

    late->rest_ns = 10 * NS_PER_S;
    run(&machine, 12);
    assert_share(late, 2, 49, 53);
    assert_true(steady->longest_wait_ns < 150 * NS_PER_MS);
}

static void endless_kernel_does_not_stall_its_rival(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *stuck = add(&machine, 1, 0x1, 60 * NS_PER_S),
            *rival = add(&machine, 9, 0x1, NS_PER_MS);

    run(&machine, 20);
    assert_share(rival, 20, 48, 50);
    assert_true(rival->longest_wait_ns < 200 * NS_PER_MS);

    /* Its debt is bounded, so it runs again soon after the kernel ends. */
    stuck->in_flight_ns = 0;
    stuck->kernel_ns = NS_PER_MS;
    run(&machine, 30);
    run(&machine, 5);
    assert_share(stuck, 5, 9, 11);
}

static void job_on_two_gpus_is_not_starved_by_jobs_on_one(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};
    Program *left = add(&machine, 1, 0x1, NS_PER_MS), *right = add(&machine, 1, 0x2, 7 * NS_PER_MS);
    Program *wide = add(&machine, 1, 0x3, NS_PER_MS);

    run(&machine, 1);
    run(&machine, 10);
    assert_share(wide, 10, 44, 52);
    assert_share(left, 10, 44, 52);
    assert_share(right, 10, 44, 56);
}

static void jobs_fill_a_gpu_fairly_while_a_wider_job_waits(void **state)
{
    Machine machine = {.has_user_for_each_job = *state != NULL};

    add(&machine, 50, 0x1, NS_PER_MS);
    add(&machine, 1, 0x3, NS_PER_MS);

    Program *heavy = add(&machine, 3, 0x2, NS_PER_MS), *light = add(&machine, 1, 0x2, NS_PER_MS);

    run(&machine, 30);
    run(&machine, 10);
    assert_share(heavy, 10, 68, 76);
    assert_share(light, 10, 21, 27);
}

static void user_gains_nothing_by_more_jobs_or_larger_weights(void **state)
{
    Machine machine = {0};
    Program *single = add(&machine, 1, 0x1, NS_PER_MS);

    machine.users[1].weight = 1;
    for (int i = 0; i < 100; i++)
        add(&machine, 1000, 0x1, NS_PER_MS)->job.user = &machine.users[1];
    run(&machine, 1);
    run(&machine, 1);
    assert_share(single, 1, 47, 52);
    assert_true(single->longest_wait_ns < 300 * NS_PER_MS);
    machine.users[0].weight = 3;
    run(&machine, 1);
    assert_share(single, 1, 72, 77);
}

int main(void)
{
#define AS_JOBS_AND_AS_USERS(test)                                                                 \
    cmocka_unit_test(test),                                                                        \
    {                                                                                              \
#test "_between_users", test, NULL, NULL, &as_users                                        \
    }
    static bool as_users = true;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(user_gains_nothing_by_more_jobs_or_larger_weights),
        AS_JOBS_AND_AS_USERS(job_alone_is_not_gated),
        AS_JOBS_AND_AS_USERS(weights_hold_for_kernels_of_any_length),
        AS_JOBS_AND_AS_USERS(random_weights_hold),
        AS_JOBS_AND_AS_USERS(gpu_with_time_to_spare_is_not_gated),
        AS_JOBS_AND_AS_USERS(convoy_is_parted_and_then_left_alone),
        AS_JOBS_AND_AS_USERS(waking_job_that_is_behind_goes_next),
        AS_JOBS_AND_AS_USERS(short_gaps_do_not_lose_the_lease),
        AS_JOBS_AND_AS_USERS(pause_does_not_forfeit_what_is_owed),
        AS_JOBS_AND_AS_USERS(sleeping_earns_little_credit),
        AS_JOBS_AND_AS_USERS(endless_kernel_does_not_stall_its_rival),
        AS_JOBS_AND_AS_USERS(job_on_two_gpus_is_not_starved_by_jobs_on_one),
        AS_JOBS_AND_AS_USERS(jobs_fill_a_gpu_fairly_while_a_wider_job_waits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
