/* A controller's round, where running jobs can neither stop nor move. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>

#include "cluster/fair_round.h"
#include "util/fd.h"

#define N_WAITING 8

static void add_bids(GArray *bids, const char *tenant, int type, unsigned n)
{
    bool runs = type != SHARES_NONE;
    Bid bid = {tenant, "", 1, runs ? 1U << type : 3, type, runs, runs};

    while (n-- > 0)
        g_array_append_val(bids, bid);
}

/* "early" runs @held jobs on each of two types, and both wait for more. Returns all that it gets.
 */
static unsigned decide(FairRound *round, double gpus, const unsigned held[2], bool is_first,
                       double elapsed_s)
{
    Supply supply = {0};
    g_autoptr(GArray) bids = g_array_new(FALSE, FALSE, sizeof(Bid));
    unsigned n_early = 0, n_all = 0;

    supply_add(&supply, "slow", gpus);
    supply_add(&supply, "fast", gpus);
    add_bids(bids, "late", SHARES_NONE, is_first ? 0 : N_WAITING);
    add_bids(bids, "early", 0, held[0]);
    add_bids(bids, "early", 1, held[1]);
    add_bids(bids, "early", SHARES_NONE, N_WAITING);
    add_bids(bids, "late", SHARES_NONE, is_first ? N_WAITING : 0);
    assert_true(fair_round_decide(round, &supply, (Bid *)bids->data, bids->len, elapsed_s, NULL));
    for (const Bid *bid = (Bid *)bids->data; bid < (Bid *)bids->data + bids->len; bid++) {
        n_all += bid->type != SHARES_NONE;
        n_early += bid->type != SHARES_NONE && g_str_equal(bid->tenant, "early");
    }
    assert_int_equal(n_all, 2 * gpus);
    return n_early;
}

static void equal_tenants_end_level_whichever_types_one_is_stuck_on(void **state)
{
    g_autoptr(Tenants) tenants = tenants_load(NULL, NULL);

    for (AllocatePolicy policy = 0; policy < ALLOCATE_N_POLICIES; policy++) {
        for (unsigned i = 0; i < 5 * 5 * 2; i++) {
            g_autoptr(FairRound) round = fair_round_new(policy, 300, tenants, NULL);
            const unsigned held[] = {i % 5, i / 5 % 5};

            assert_int_equal(decide(round, 4, held, i / 25, 0), MAX(held[0] + held[1], 4));
        }
    }
}

/* "early" is owed all the slow GPUs and a little of the fast, and "late" the rest of the fast. */
static void what_is_owed_from_the_past_on_one_type_is_set_against_the_other(void **state)
{
    static const char TABLE[] = "tenant,slow,fast\nearly,1,1.2\nlate,1,1.3\n";
    auto_fd int fd = memfd_create("tenants", MFD_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

    assert_int_equal(write(fd, TABLE, strlen(TABLE)), strlen(TABLE));

    g_autoptr(Tenants) tenants = tenants_load(path, NULL);
    g_autoptr(FairRound) round = fair_round_new(ALLOCATE_OEF_COOP, 300, tenants, NULL);
    for (int n = 0; n < 3; n++)
        assert_int_equal(decide(round, 4, (unsigned[]){0, 4}, true, 300), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_tenants_end_level_whichever_types_one_is_stuck_on),
        cmocka_unit_test(what_is_owed_from_the_past_on_one_type_is_set_against_the_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
