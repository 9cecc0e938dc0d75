/* Elastic caps and idle jobs: who shares with whom, and who makes way. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "policy/elastic.h"

#define GIB (UINT64_C(1) << 30)
#define MOST 16
#define SUSPENDS WAY_BIT(WAY_SUSPEND)
#define MOVES (WAY_BIT(WAY_SUSPEND) | WAY_BIT(WAY_MIGRATE))

/* GPUs of 16 GiB, with jobs numbered from 1 as they are added. */
typedef struct {
    PlacementGpu gpus[4];
    Demand demands[MOST];
    Holder holders[MOST];
    Booking bookings[2 * MOST];
    Waiter waiters[MOST];
    Decision decisions[MOST];
    Quota quota;
    Standing standing;
    Tuning tuning;
    Snapshot snapshot;
    Agenda agenda;
    Move moves[MOST];
    unsigned n_moves;
    int n_jobs;
} Lab;

static void open_lab(Lab *lab, unsigned n_gpus)
{
    *lab = (Lab){.quota = {QUOTA_NONE, QUOTA_NONE}, .standing.weight = 1, .tuning = TUNING_DEFAULT};
    lab->tuning.methods = 0;
    for (unsigned i = 0; i < n_gpus; i++)
        lab->gpus[i] = (PlacementGpu){"v100", "v100", 0, 16 * GIB, .usable_bytes = 16 * GIB};
    lab->snapshot = (Snapshot){.gpus = lab->gpus,
                               .n_gpus = n_gpus,
                               .host = {8, 64 * GIB},
                               .quotas = &lab->quota,
                               .n_users = 1,
                               .holders = lab->holders,
                               .bookings = lab->bookings,
                               .waiters = lab->waiters,
                               .tuning = &lab->tuning,
                               .standings = &lab->standing,
                               .n_kinds = 1};
    lab->agenda.n_starts = 1;
}

static Demand fixed(uint64_t gib)
{
    return (Demand){.n_gpus = 1, .mem_bytes = gib * GIB};
}

static Demand elastic(uint64_t gib)
{
    return (Demand){.n_gpus = 1, .mem_bytes = gib * GIB, .is_elastic = true};
}

/* The job fills its cap, on as many GPUs from @gpu on as it asks for. */
static Holder *run(Lab *lab, unsigned gpu, Demand demand, unsigned ways)
{
    size_t index = lab->snapshot.n_holders++;
    uint64_t bytes = demand_need_bytes(&demand, lab->gpus);
    int job = ++lab->n_jobs;

    lab->demands[job] = demand;
    for (unsigned i = 0; i < demand.n_gpus; i++)
        lab->bookings[lab->snapshot.n_bookings++] =
            (Booking){index, gpu + i, bytes, demand_is_whole(&demand)};
    lab->holders[index] = (Holder){job,
                                   .remaining_s = INFINITY,
                                   .demand = &lab->demands[job],
                                   .profile.ways = ways,
                                   .used_bytes = bytes,
                                   .peak_bytes = bytes};
    return &lab->holders[index];
}

static Holder *grow(Lab *lab, unsigned gpu, uint64_t from_gib, uint64_t to_gib, unsigned ways)
{
    Holder *holder = run(lab, gpu, elastic(from_gib), ways);

    holder->wish_bytes = to_gib * GIB;
    return holder;
}

static Holder *doze(Lab *lab, unsigned gpu, uint64_t gib, double idle_s)
{
    Holder *holder = run(lab, gpu, fixed(gib), SUSPENDS);

    holder->idle_s = idle_s;
    return holder;
}

static const Decision *queue(Lab *lab, Demand demand, unsigned ways)
{
    size_t index = lab->snapshot.n_waiters++;
    int job = ++lab->n_jobs;

    lab->demands[job] = demand;
    lab->waiters[index] =
        (Waiter){job, .demand = &lab->demands[job], .run_s = INFINITY, .profile.ways = ways};
    return &lab->decisions[index];
}

static unsigned decide(Lab *lab)
{
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));

    placement_decide(&lab->snapshot, &lab->agenda, lab->decisions);
    moves_decide(&lab->snapshot, lab->decisions, &lab->agenda, NULL, moves);
    for (lab->n_moves = 0; lab->n_moves < moves->len; lab->n_moves++)
        lab->moves[lab->n_moves] = g_array_index(moves, Move, lab->n_moves);
    return lab->n_moves;
}

static const Move *only_move(Lab *lab, int job, Way way, Cause cause)
{
    assert_int_equal(decide(lab), 1);
    assert_int_equal(lab->moves[0].job, job);
    assert_int_equal(lab->moves[0].way, way);
    assert_int_equal(lab->moves[0].cause, cause);
    return lab->moves;
}

static uint64_t new_cap(Lab *lab, int job)
{
    return only_move(lab, job, WAY_RESIZE, CAUSE_MEMORY)->cap_bytes;
}

static void a_cap_shrinks_once_the_peak_has_stood(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    Holder *job = run(&lab, 0, elastic(16), 0);
    job->peak_bytes = 4 * GIB;
    job->steady_s = lab.tuning.settle_s - 1;
    assert_int_equal(decide(&lab), 0);
    job->steady_s += 1;
    assert_int_equal(new_cap(&lab, 1), 4 * GIB + GIB / 2);
    job->expected_bytes = 10 * GIB;
    assert_int_equal(decide(&lab), 0);
    job->steady_s *= 100;
    assert_int_equal(decide(&lab), 1);
    job->peak_bytes = 0;
    assert_int_equal(decide(&lab), 0);
}

static void elastic_jobs_share_only_with_jobs_that_can_leave(void **state)
{
    for (unsigned i = 0; i < 16; i++) {
        bool holder_grows = i & 1, holder_leaves = i & 2, waiter_grows = i & 4,
             waiter_leaves = i & 8;
        bool clashes = (holder_grows && !waiter_leaves) || (waiter_grows && !holder_leaves);
        Lab lab;

        open_lab(&lab, 1);
        run(&lab, 0, holder_grows ? elastic(4) : fixed(4), holder_leaves ? SUSPENDS : 0);
        queue(&lab, waiter_grows ? elastic(4) : fixed(4), waiter_leaves ? SUSPENDS : 0);
        decide(&lab);
        assert_int_equal(lab.decisions[0].verdict, clashes ? VERDICT_NO_ROOM : VERDICT_START);
        assert_true(gpu_set_has(&lab.decisions[0].gpus, 0));
    }
}

static void a_job_that_may_not_share_is_not_passed_for_ever(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    run(&lab, 0, elastic(4), SUSPENDS);
    queue(&lab, fixed(4), 0);
    const Decision *later = queue(&lab, elastic(4), SUSPENDS);
    decide(&lab);
    assert_int_equal(later->verdict, VERDICT_BEHIND);
}

static void free_room_goes_to_a_wish_before_any_waiter(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    grow(&lab, 0, 4, 10, 0);
    run(&lab, 0, fixed(5), SUSPENDS);
    const Decision *waiter = queue(&lab, fixed(2), SUSPENDS);
    assert_int_equal(new_cap(&lab, 1), 11 * GIB);
    assert_int_equal(waiter->verdict, VERDICT_NO_ROOM);
    lab.snapshot.tuning = NULL;
    assert_int_equal(new_cap(&lab, 1), 11 * GIB);
}

static void neighbours_make_room_in_the_cheapest_way(void **state)
{
    Lab lab;

    open_lab(&lab, 2);
    grow(&lab, 0, 4, 7, MOVES);
    Holder *large = run(&lab, 0, elastic(8), MOVES), *small = run(&lab, 0, fixed(4), MOVES);
    large->used_bytes = 2 * GIB;
    assert_int_equal(new_cap(&lab, 2), 2 * GIB + GIB / 4);
    large->used_bytes = 8 * GIB;
    assert_true(gpu_set_has(&only_move(&lab, 3, WAY_MIGRATE, CAUSE_MEMORY)->to, 1));
    run(&lab, 1, fixed(14), 0);
    assert_int_equal(only_move(&lab, 3, WAY_SUSPEND, CAUSE_MEMORY)->for_job, 1);
    small->profile.ways = WAY_BIT(WAY_RESTART);
    only_move(&lab, 3, WAY_RESTART, CAUSE_MEMORY);
    small->transit = TRANSIT_OUT;
    assert_int_equal(decide(&lab), 0);
}

static void no_job_makes_room_by_taking_its_user_beyond_the_quota(void **state)
{
    for (unsigned max_gpus = 1; max_gpus <= 2; max_gpus++) {
        Quota quotas[] = {{QUOTA_NONE, QUOTA_NONE}, {max_gpus, QUOTA_NONE}};
        Standing standings[] = {{.weight = 1}, {.weight = 1}};
        Lab lab;

        open_lab(&lab, 2);
        lab.tuning = TUNING_DEFAULT;
        lab.snapshot.quotas = quotas;
        lab.snapshot.standings = standings;
        lab.snapshot.n_users = 2;
        for (int i = 0; i < 2; i++) {
            Holder *holder = run(&lab, 0, fixed(4), WAY_BIT(WAY_MIGRATE));

            holder->user = 1;
            holder->placed_s = 3600;
        }
        run(&lab, 1, fixed(10), 0);
        queue(&lab, fixed(12), 0);
        if (max_gpus == 1)
            assert_int_equal(decide(&lab), 0);
        else
            only_move(&lab, 1, WAY_MIGRATE, CAUSE_DEFRAGMENT);
    }
}

static void a_job_of_two_gpus_gets_room_on_both_or_neither(void **state)
{
    Lab lab;
    Demand pair = elastic(4);

    pair.n_gpus = 2;
    open_lab(&lab, 2);
    run(&lab, 0, pair, 0)->wish_bytes = 10 * GIB;
    run(&lab, 0, fixed(8), SUSPENDS);
    Holder *second = run(&lab, 1, fixed(8), SUSPENDS);
    assert_int_equal(decide(&lab), 2);
    second->profile.ways = 0;
    assert_int_equal(decide(&lab), 0);
}

static void of_two_that_grow_at_once_the_younger_leaves(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    Holder *older = grow(&lab, 0, 8, 12, MOVES), *younger = grow(&lab, 0, 8, 12, MOVES);
    only_move(&lab, 2, WAY_SUSPEND, CAUSE_MEMORY);
    younger->profile.ways = WAY_BIT(WAY_RESTART);
    only_move(&lab, 1, WAY_SUSPEND, CAUSE_MEMORY);
    older->profile.ways = 0;
    assert_int_equal(new_cap(&lab, 2), ELASTIC_DENIAL);
}

static void a_job_beside_a_fixture_leaves_or_waits_a_while(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    Holder *job = grow(&lab, 0, 4, 12, SUSPENDS), *other = run(&lab, 0, fixed(8), SUSPENDS);
    other->urgency = 1;
    only_move(&lab, 1, WAY_SUSPEND, CAUSE_MEMORY);
    job->profile.ways = 0;
    assert_int_equal(decide(&lab), 0);
    job->wishing_s = lab.tuning.growth_wait_s;
    assert_int_equal(new_cap(&lab, 1), ELASTIC_DENIAL);
}

static void nobody_leaves_for_a_wish_that_the_card_cannot_meet(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    lab.gpus[0].foreign_bytes = 2 * GIB;
    grow(&lab, 0, 4, 15, SUSPENDS);
    run(&lab, 0, fixed(8), SUSPENDS);
    assert_int_equal(new_cap(&lab, 1), ELASTIC_DENIAL);
}

/* Takes the job of @move off the GPU, or gives it its cap. */
static void apply(Lab *lab, const Move *move)
{
    Holder *holder = &lab->holders[move->holder];
    bool is_denied = move->way == WAY_RESIZE && move->cap_bytes == ELASTIC_DENIAL;

    if (!is_denied)
        lab->bookings[move->holder].bytes = move->way == WAY_RESIZE ? move->cap_bytes : 0;
    if (move->way == WAY_RESIZE && !is_denied)
        assert_true(move->cap_bytes >= MAX(holder->wish_bytes, holder->used_bytes));
    holder->wish_bytes = 0;
}

static void wishes_never_overbook_and_never_wait_only_for_each_other(void **state)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);

    for (int trial = 0; trial < 2000; trial++) {
        bool has_wish = false, has_worker = false;
        Lab lab;

        open_lab(&lab, 1);
        for (int i = 0; i < 4; i++) {
            Holder *holder = grow(&lab, 0, g_rand_int_range(dice, 1, 5),
                                  g_rand_int_range(dice, 5, 17), g_rand_int_range(dice, 0, 8));

            holder->wish_bytes *= g_rand_boolean(dice);
            holder->used_bytes /= g_rand_int_range(dice, 1, 4);
            holder->urgency = g_rand_int_range(dice, 0, 2);
        }
        for (int round = 0; decide(&lab) > 0; round++) {
            uint64_t booked_bytes = 0;

            assert_true(round < 20);
            for (unsigned i = 0; i < lab.n_moves; i++)
                apply(&lab, &lab.moves[i]);
            for (int i = 0; i < 4; i++)
                booked_bytes += lab.bookings[i].bytes;
            assert_true(booked_bytes <= 16 * GIB);
        }
        for (int i = 0; i < 4; i++) {
            has_wish |= lab.holders[i].wish_bytes > 0;
            has_worker |= lab.holders[i].wish_bytes == 0 && lab.bookings[i].bytes > 0;
        }
        assert_true(has_worker || !has_wish);
    }
}

static void an_idle_job_is_suspended_only_if_that_lets_a_waiter_start(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    Holder *notebook = doze(&lab, 0, 8, lab.tuning.idle_s);
    run(&lab, 0, fixed(4), SUSPENDS);
    assert_int_equal(decide(&lab), 0);
    queue(&lab, fixed(13), 0);
    assert_int_equal(decide(&lab), 0);
    lab.demands[3] = fixed(12);
    notebook->idle_s -= 1;
    assert_int_equal(decide(&lab), 0);
    notebook->idle_s += 1;
    assert_int_equal(only_move(&lab, 1, WAY_SUSPEND, CAUSE_IDLE)->for_job, 3);
    assert_int_equal(lab.agenda.promises[0].job, 3);
    notebook->transit = TRANSIT_OUT;
    assert_int_equal(decide(&lab), 0);
}

static void the_longest_idle_go_first_and_no_more_than_it_takes(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    doze(&lab, 0, 1, 9000);
    doze(&lab, 0, 7, 7000);
    doze(&lab, 0, 8, 8000);
    queue(&lab, fixed(6), 0);
    only_move(&lab, 3, WAY_SUSPEND, CAUSE_IDLE);
    lab.agenda = (Agenda){0};
    lab.demands[4] = fixed(0);
    assert_int_equal(decide(&lab), 3);
}

static void an_idle_job_that_cannot_move_or_holds_nothing_stays(void **state)
{
    Lab lab;

    open_lab(&lab, 2);
    doze(&lab, 0, 12, 9000)->profile.ways = WAY_BIT(WAY_RESTART);
    doze(&lab, 1, 12, 9000)->used_bytes = 0;
    queue(&lab, fixed(8), 0);
    assert_int_equal(decide(&lab), 0);
}

static void an_idle_job_that_makes_way_for_growth_sleeps_until_called(void **state)
{
    Lab lab;

    open_lab(&lab, 1);
    grow(&lab, 0, 4, 12, 0);
    doze(&lab, 0, 8, 9000);
    only_move(&lab, 2, WAY_SUSPEND, CAUSE_IDLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cap_shrinks_once_the_peak_has_stood),
        cmocka_unit_test(elastic_jobs_share_only_with_jobs_that_can_leave),
        cmocka_unit_test(a_job_that_may_not_share_is_not_passed_for_ever),
        cmocka_unit_test(free_room_goes_to_a_wish_before_any_waiter),
        cmocka_unit_test(neighbours_make_room_in_the_cheapest_way),
        cmocka_unit_test(no_job_makes_room_by_taking_its_user_beyond_the_quota),
        cmocka_unit_test(a_job_of_two_gpus_gets_room_on_both_or_neither),
        cmocka_unit_test(of_two_that_grow_at_once_the_younger_leaves),
        cmocka_unit_test(a_job_beside_a_fixture_leaves_or_waits_a_while),
        cmocka_unit_test(nobody_leaves_for_a_wish_that_the_card_cannot_meet),
        cmocka_unit_test(wishes_never_overbook_and_never_wait_only_for_each_other),
        cmocka_unit_test(an_idle_job_is_suspended_only_if_that_lets_a_waiter_start),
        cmocka_unit_test(the_longest_idle_go_first_and_no_more_than_it_takes),
        cmocka_unit_test(an_idle_job_that_cannot_move_or_holds_nothing_stays),
        cmocka_unit_test(an_idle_job_that_makes_way_for_growth_sleeps_until_called),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
