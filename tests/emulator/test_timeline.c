/* The emulated GPU's division of time, with the clock passed in. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "machine/timeline.h"

#define FOREVER_NS (100 * NS_PER_S)

static void ask(Timeline *timeline, uint32_t context, int64_t demand_ns)
{
    timeline_submit(timeline, &(Runner){.context = context, .demand_ns = demand_ns});
}

static void advance(Timeline *timeline, int64_t now_ns)
{
    timeline_advance(timeline, now_ns, NULL, NULL);
}

static int64_t served(const Timeline *timeline, uint32_t context)
{
    const Runner *runner = timeline_find(timeline, context);

    return runner ? runner->served_ns : -1;
}

static void lone_context_gets_all_the_time(void **state)
{
    Timeline timeline = {0};

    ask(&timeline, 0, FOREVER_NS);
    advance(&timeline, NS_PER_S);
    assert_int_equal(served(&timeline, 0), NS_PER_S);
}

static void two_contexts_alternate_and_pay_for_each_switch(void **state)
{
    Timeline timeline = {.loaded = 9};

    ask(&timeline, 1, FOREVER_NS);
    ask(&timeline, 2, FOREVER_NS);
    advance(&timeline, 500 * (QUANTUM_NS + SWITCH_NS));
    assert_int_equal(served(&timeline, 1), 250 * QUANTUM_NS);
    assert_int_equal(served(&timeline, 2), 250 * QUANTUM_NS);
}

static void newcomer_waits_for_the_end_of_the_quantum(void **state)
{
    Timeline timeline = {0};

    ask(&timeline, 0, FOREVER_NS);
    advance(&timeline, 5 * QUANTUM_NS + 1);
    ask(&timeline, 1, 100);
    assert_int_equal(timeline_predict(&timeline, 1, 100, FOREVER_NS),
                     6 * QUANTUM_NS + SWITCH_NS + 100);
}

static void context_that_runs_dry_hands_over_at_once(void **state)
{
    Timeline timeline = {0};

    ask(&timeline, 0, 100);
    ask(&timeline, 1, FOREVER_NS);
    advance(&timeline, 100 + SWITCH_NS + 7);
    assert_null(timeline_find(&timeline, 0));
    assert_int_equal(served(&timeline, 1), 7);
}

static void spinning_context_uses_up_its_turns(void **state)
{
    Timeline timeline = {.loaded = 9};

    timeline_submit(&timeline, &(Runner){.context = 1, .demand_ns = 10, .spinning = true});
    ask(&timeline, 2, FOREVER_NS);
    advance(&timeline, 10 * (QUANTUM_NS + SWITCH_NS));
    assert_int_equal(served(&timeline, 1), 10);
    assert_int_equal(served(&timeline, 2), 5 * QUANTUM_NS);
}

static void removing_the_holder_starts_the_next_turn(void **state)
{
    Timeline timeline = {0};

    ask(&timeline, 0, FOREVER_NS);
    ask(&timeline, 1, FOREVER_NS);
    advance(&timeline, 100);
    timeline_remove(&timeline, 0);
    advance(&timeline, 100 + SWITCH_NS + 7);
    assert_int_equal(served(&timeline, 1), 7);
}

static void crowd(Timeline *timeline)
{
    for (uint32_t context = 0; context < MAX_CONTEXTS; context++)
        ask(timeline, context, (context * 7919 % 61 + 1) * 171 * NS_PER_US);
}

static void result_does_not_depend_on_how_often_one_looks(void **state)
{
    Timeline once = {0}, often = {0};

    crowd(&once);
    crowd(&often);
    advance(&once, NS_PER_S);
    for (int64_t now_ns = 0; now_ns < NS_PER_S; now_ns += 13331)
        advance(&often, now_ns);
    advance(&often, NS_PER_S);
    assert_true(once.n_runners > 1);
    assert_int_equal(once.sampled_busy_ns, often.sampled_busy_ns);
    for (uint32_t context = 0; context < MAX_CONTEXTS; context++)
        assert_int_equal(served(&once, context), served(&often, context));
}

static void prediction_is_exact(void **state)
{
    for (uint32_t context = 0; context < MAX_CONTEXTS; context += 17) {
        Timeline timeline = {0};

        crowd(&timeline);

        int64_t demand_ns = timeline.runners[context].demand_ns;
        int64_t end_ns = timeline_predict(&timeline, context, demand_ns, FOREVER_NS);

        advance(&timeline, end_ns - 1);
        assert_int_equal(served(&timeline, context), demand_ns - 1);
        advance(&timeline, end_ns);
        assert_null(timeline_find(&timeline, context));
    }
}

static void sample_covers_the_last_whole_period(void **state)
{
    Timeline timeline = {0};

    ask(&timeline, 0, 5 * SAMPLE_PERIOD_NS + SAMPLE_PERIOD_NS / 4);
    advance(&timeline, 6 * SAMPLE_PERIOD_NS + 1);
    assert_int_equal(timeline.sampled_busy_ns, SAMPLE_PERIOD_NS / 4);
    advance(&timeline, 7 * SAMPLE_PERIOD_NS);
    assert_int_equal(timeline.sampled_busy_ns, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lone_context_gets_all_the_time),
        cmocka_unit_test(two_contexts_alternate_and_pay_for_each_switch),
        cmocka_unit_test(newcomer_waits_for_the_end_of_the_quantum),
        cmocka_unit_test(context_that_runs_dry_hands_over_at_once),
        cmocka_unit_test(spinning_context_uses_up_its_turns),
        cmocka_unit_test(removing_the_holder_starts_the_next_turn),
        cmocka_unit_test(result_does_not_depend_on_how_often_one_looks),
        cmocka_unit_test(prediction_is_exact),
        cmocka_unit_test(sample_covers_the_last_whole_period),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
