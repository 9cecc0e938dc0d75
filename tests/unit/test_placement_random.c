/* What must hold of placement for any machine and any stream of jobs. Seeds are fixed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "machine.h"

#define N_SEEDS 20
#define N_TICKS 200
#define LONGEST_RUN_TICKS 12

/* How predictions relate to the truth. */
typedef enum {
    EXACT,
    TOO_LONG, /* as time limits are */
    UNKNOWN,
    RANDOM, /* drawn anew at each tick */
    EVER_EXTENDED,
    N_QUALITIES,
} Quality;

typedef struct {
    Machine machine;
    GRand *random;
    Quality quality;
    int ticks_left[MAX_JOBS];
    int margins[MAX_JOBS];
} World;

static int pick(World *world, int low, int high)
{
    return g_rand_int_range(world->random, low, high + 1);
}

static void make_world(World *world, unsigned seed, Quality quality)
{
    *world = (World){.random = g_rand_new_with_seed(seed), .quality = quality};
    world->machine = v100s((unsigned)pick(world, 1, 4));
    add_gpus(&world->machine, (unsigned)pick(world, 0, 3), "a100", 40);
    for (unsigned a = 0; a < world->machine.n_gpus; a++) {
        for (unsigned b = 0; b < a; b++)
            world->machine.links[a][b] = world->machine.links[b][a] = (uint16_t)pick(world, 1, 20);
    }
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

static void add_job(World *world, unsigned user)
{
    Waiter terms = {.user = user};

    terms.host.n_cpus = pick(world, 0, 2) ? 0 : (unsigned)pick(world, 1, 16);
    terms.host.mem_bytes = pick(world, 0, 2) ? 0 : (uint64_t)pick(world, 1, 64) * GIB;

    int job = enqueue_with(&world->machine, random_demand(world), terms);
    world->ticks_left[job] = pick(world, 1, LONGEST_RUN_TICKS);
    world->margins[job] = pick(world, 0, LONGEST_RUN_TICKS);
}

static double predict(World *world, int job)
{
    switch (world->quality) {
    case EXACT:
        return world->ticks_left[job];
    case TOO_LONG:
        return world->ticks_left[job] + world->margins[job];
    case RANDOM:
        return pick(world, 0, 4) ? (double)pick(world, 0, 30) : INFINITY;
    case EVER_EXTENDED:
        return world->machine.is_running[job] ? 100 : 1;
    default:
        return INFINITY;
    }
}

static void advance(World *world)
{
    Machine *machine = &world->machine;

    for (int job = 1; job <= machine->n_jobs; job++) {
        if (machine->is_running[job] && --world->ticks_left[job] == 0)
            machine->is_running[job] = false;
        machine->jobs[job].run_s = predict(world, job);
    }
    while (place(machine) > 0)
        continue;
}

static void shuffle_users(World *world)
{
    for (int user = 0; user < N_USERS; user++)
        world->machine.standings[user].usage_gpu_s = pick(world, 0, 100000);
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
        assert_string_equal(card->type, machine->gpus[__builtin_ctzll(gpus_of(machine, job))].type);
        n_jobs++;
        n_whole += demand_is_whole(demand);
        capped_bytes += demand_cap_bytes(demand, card);
    }
    assert_true(capped_bytes + card->foreign_bytes <= card->usable_bytes);
    assert_true(n_whole == 0 || (n_jobs == 1 && !card->has_foreign_compute));
    assert_true(n_jobs == 0 || !card->is_unavailable);
}

static void check_host_and_quotas(const Machine *machine)
{
    HostShare booked = {0};
    uint64_t gpus[N_USERS] = {0};
    unsigned n_running[N_USERS] = {0};

    for (int job = 1; job <= machine->n_jobs; job++) {
        const Waiter *terms = &machine->jobs[job];

        if (!machine->is_running[job])
            continue;
        assert_int_equal(__builtin_popcountll(gpus_of(machine, job)), terms->demand->n_gpus);
        booked.n_cpus += terms->host.n_cpus;
        booked.mem_bytes += terms->host.mem_bytes;
        gpus[terms->user] |= gpus_of(machine, job);
        n_running[terms->user]++;
    }
    assert_true(booked.n_cpus <= machine->host.n_cpus);
    assert_true(booked.mem_bytes <= machine->host.mem_bytes);
    for (int user = 0; user < N_USERS; user++) {
        assert_in_range(__builtin_popcountll(gpus[user]), 0, machine->quotas[user].max_gpus);
        assert_in_range(n_running[user], 0, machine->quotas[user].max_running);
    }
}

static void nothing_is_ever_overbooked(void **state)
{
    static World world;

    for (unsigned seed = 0; seed < N_SEEDS; seed++) {
        make_world(&world, seed, seed % N_QUALITIES);
        world.machine.quotas[0].max_gpus = (unsigned)pick(&world, 1, 3);
        world.machine.quotas[1].max_running = (unsigned)pick(&world, 1, 3);
        for (unsigned gpu = 0; gpu < world.machine.n_gpus; gpu++) {
            PlacementGpu *card = &world.machine.gpus[gpu];

            card->has_foreign_compute = card->foreign_is_lasting = !pick(&world, 0, 3);
            card->foreign_bytes = card->has_foreign_compute * (uint64_t)pick(&world, 1, 9) * GIB;
            card->is_unavailable = !pick(&world, 0, 9);
        }
        for (int tick = 0; tick < N_TICKS; tick++) {
            add_job(&world, (unsigned)pick(&world, 0, N_USERS - 1));
            shuffle_users(&world);
            advance(&world);
            for (unsigned gpu = 0; gpu < world.machine.n_gpus; gpu++)
                check_gpu(&world.machine, gpu);
            check_host_and_quotas(&world.machine);
        }
        g_rand_free(world.random);
    }
}

/* One run for the seniors to leave, and one for the jobs that passed meanwhile. */
static void under_overload_the_oldest_job_waits_for_two_runs_at_most(void **state)
{
    static World world;
    Machine *machine = &world.machine;

    for (unsigned seed = 0; seed < N_SEEDS; seed++) {
        int oldest = 1, oldest_since = 0;

        make_world(&world, seed, seed % N_QUALITIES);
        for (int tick = 0; tick < N_TICKS; tick++) {
            add_job(&world, 0);
            add_job(&world, 0);
            advance(&world);
            for (; oldest <= machine->n_jobs && !machine->is_waiting[oldest]; oldest++)
                oldest_since = tick;
            assert_in_range(tick - oldest_since, 0, 2 * LONGEST_RUN_TICKS);
        }
        g_rand_free(world.random);
    }
}

static void a_firm_reservation_is_met_however_the_order_changes(void **state)
{
    static World world;
    Machine *machine = &world.machine;
    int n_met = 0;

    for (unsigned seed = 0; seed < N_SEEDS; seed++) {
        int firm = 0, firm_since = 0;

        make_world(&world, seed, seed % N_QUALITIES);
        for (int tick = 0; tick < N_TICKS; tick++) {
            add_job(&world, (unsigned)pick(&world, 0, N_USERS - 1));
            shuffle_users(&world);
            advance(&world);
            n_met += firm && !machine->is_waiting[firm];
            if (!machine->is_waiting[firm]) {
                firm = machine->agenda.is_firm ? (int)machine->agenda.reservations[0].job : 0;
                firm_since = tick;
            }
            assert_in_range(tick - firm_since, 0, 2 * LONGEST_RUN_TICKS);
        }
        g_rand_free(world.random);
    }
    assert_true(n_met > 10 * N_SEEDS);
}

static void the_heaviest_user_waits_for_a_half_life_and_two_runs_at_most(void **state)
{
    static World world;
    Machine *machine = &world.machine;

    for (unsigned seed = 0; seed < N_SEEDS; seed++) {
        int next = 1;

        make_world(&world, seed, seed % N_QUALITIES);
        machine->half_life_s = 20;
        machine->standings[0].usage_gpu_s = 1e12;
        add_job(&world, 0);
        for (int tick = 0; tick < N_TICKS; tick++) {
            add_job(&world, 1);
            add_job(&world, 2);
            advance(&world);
            /* It may first have to wait out another job's firm reservation. */
            assert_true(++machine->standings[0].stalled_s <= 20 + 2 * 2 * LONGEST_RUN_TICKS);
            if (!machine->is_waiting[next]) {
                add_job(&world, 0);
                next = machine->n_jobs;
                machine->standings[0].stalled_s = 0;
            }
        }
        g_rand_free(world.random);
    }
}

static void backfilling_never_delays_the_reserved_job_while_predictions_hold(void **state)
{
    static World world;
    Machine *machine = &world.machine;
    int n_passed = 0;

    for (unsigned seed = 0; seed < 2 * N_SEEDS; seed++) {
        int reserved = 0;
        double promised = 0;

        make_world(&world, seed, seed % 2 ? EXACT : TOO_LONG);
        for (int tick = 0; tick < N_TICKS; tick++) {
            add_job(&world, 0);
            advance(&world);
            if (machine->is_waiting[reserved]) {
                assert_true(tick < promised);
                n_passed += machine->is_running[machine->n_jobs];
            } else if (machine->agenda.n_reservations > 0) {
                reserved = (int)machine->agenda.reservations[0].job;
                promised = tick + machine->agenda.reservations[0].shadow_s;
            }
        }
        g_rand_free(world.random);
    }
    assert_true(n_passed > 10 * N_SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_ever_overbooked),
        cmocka_unit_test(under_overload_the_oldest_job_waits_for_two_runs_at_most),
        cmocka_unit_test(a_firm_reservation_is_met_however_the_order_changes),
        cmocka_unit_test(the_heaviest_user_waits_for_a_half_life_and_two_runs_at_most),
        cmocka_unit_test(backfilling_never_delays_the_reserved_job_while_predictions_hold),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
