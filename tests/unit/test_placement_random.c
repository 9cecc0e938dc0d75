/* What must hold of placement for any machine and any stream of jobs. Seeds are fixed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "machine.h"

#define N_SEEDS 40
#define N_TICKS 200
#define LONGEST_RUN_TICKS 12

typedef struct {
    Machine machine;
    GRand *random;
    int ends_at[MAX_JOBS];
} World;

static int pick(World *world, int low, int high)
{
    return g_rand_int_range(world->random, low, high + 1);
}

static void make_world(World *world, unsigned seed)
{
    *world = (World){.random = g_rand_new_with_seed(seed)};
    add_gpus(&world->machine, (unsigned)pick(world, 1, 4), "v100", 16);
    add_gpus(&world->machine, (unsigned)pick(world, 0, 3), "a100", 40);
}

static Demand random_demand(World *world)
{
    static char v100[] = "v100";

    for (;;) {
        Demand demand = {.n_gpus = pick(world, 0, 3) ? 1 : (unsigned)pick(world, 0, 4)};
        int kind = pick(world, 0, 5);

        demand.mem_bytes = kind < 3 ? (uint64_t)pick(world, 1, 60) * GIB / 3 : 0;
        demand.mem_fraction = kind == 3 ? pick(world, 1, 100) / 100.0 : 0;
        demand.types = pick(world, 0, 4) ? NULL : v100;
        if (demand_obstacle(&demand, world->machine.gpus, world->machine.n_gpus) == OBSTACLE_NONE)
            return demand;
    }
}

static void advance(World *world, int tick)
{
    Machine *machine = &world->machine;

    for (int job = 1; job <= machine->n_jobs; job++)
        machine->is_running[job] &= world->ends_at[job] > tick;
    place(machine);
    for (int job = 1; job <= machine->n_jobs; job++) {
        if (machine->is_running[job] && world->ends_at[job] == 0)
            world->ends_at[job] = tick + pick(world, 1, LONGEST_RUN_TICKS);
    }
}

static void check_gpu(const Machine *machine, unsigned gpu)
{
    const PlacementGpu *card = &machine->gpus[gpu];
    uint64_t capped_bytes = 0;
    int n_jobs = 0, n_whole = 0;

    for (int job = 1; job <= machine->n_jobs; job++) {
        if (!(gpus_of(machine, job) >> gpu & 1))
            continue;

        const Demand *demand = &machine->demands[job];
        assert_int_equal(demand_obstacle_on(demand, card), OBSTACLE_NONE);
        assert_int_equal(__builtin_popcountll(gpus_of(machine, job)), demand->n_gpus);
        assert_string_equal(card->type, machine->gpus[__builtin_ctzll(gpus_of(machine, job))].type);
        n_jobs++;
        n_whole += demand_is_whole(demand);
        capped_bytes += demand_cap_bytes(demand, card);
    }
    assert_true(capped_bytes + card->foreign_bytes <= card->usable_bytes);
    assert_true(n_whole == 0 || (n_jobs == 1 && !card->has_foreign_compute));
    assert_true(n_jobs == 0 || !card->is_unavailable);
}

static void no_gpu_is_ever_overbooked(void **state)
{
    static World world;

    for (unsigned seed = 0; seed < N_SEEDS; seed++) {
        make_world(&world, seed);
        for (unsigned gpu = 0; gpu < world.machine.n_gpus; gpu++) {
            PlacementGpu *card = &world.machine.gpus[gpu];

            card->has_foreign_compute = card->foreign_is_lasting = !pick(&world, 0, 3);
            card->foreign_bytes = card->has_foreign_compute * (uint64_t)pick(&world, 1, 9) * GIB;
            card->is_unavailable = !pick(&world, 0, 9);
        }
        for (int tick = 0; tick < N_TICKS; tick++) {
            enqueue(&world.machine, random_demand(&world));
            advance(&world, tick);
            for (unsigned gpu = 0; gpu < world.machine.n_gpus; gpu++)
                check_gpu(&world.machine, gpu);
        }
        g_rand_free(world.random);
    }
}

/* Even if every later job runs for ever. */
static void a_job_starts_once_all_earlier_ones_have_ended(void **state)
{
    static World world;
    Machine *machine = &world.machine;

    for (unsigned seed = 0; seed < 50 * N_SEEDS; seed++) {
        make_world(&world, seed);

        int n_earlier = pick(&world, 1, 8);
        for (int i = 0; i < n_earlier; i++) {
            enqueue(machine, random_demand(&world));
            place(machine);
        }
        for (int job = 1; job <= n_earlier; job++)
            machine->is_waiting[job] = false;

        int patient = enqueue(machine, random_demand(&world));
        for (int job = 1; job <= n_earlier; job++) {
            for (int i = 0; i < 3; i++) {
                enqueue(machine, random_demand(&world));
                place(machine);
            }
            machine->is_running[job] = false;
        }
        place(machine);
        assert_true(machine->is_running[patient]);
        g_rand_free(world.random);
    }
}

static void under_overload_the_oldest_job_waits_for_one_run_at_most(void **state)
{
    static World world;
    Machine *machine = &world.machine;

    for (unsigned seed = 0; seed < N_SEEDS; seed++) {
        int oldest = 1, oldest_since = 0;

        make_world(&world, seed);
        for (int tick = 0; tick < N_TICKS; tick++) {
            enqueue(machine, random_demand(&world));
            enqueue(machine, random_demand(&world));
            advance(&world, tick);
            for (; oldest <= machine->n_jobs && !machine->is_waiting[oldest]; oldest++)
                oldest_since = tick;
            assert_in_range(tick - oldest_since, 0, LONGEST_RUN_TICKS);
        }
        g_rand_free(world.random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_gpu_is_ever_overbooked),
        cmocka_unit_test(a_job_starts_once_all_earlier_ones_have_ended),
        cmocka_unit_test(under_overload_the_oldest_job_waits_for_one_run_at_most),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
