/* The parts of the interposer that need no driver. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "interpose/mask.h"
#include "interpose/sizes.h"
#include "interpose/table.h"

#define MIB (UINT64_C(1) << 20)

static void masks_never_leave_the_job(void **state)
{
    static const Page page = {
        .n_devices = 2,
        .devices = {{.uuid = "GPU-aaaa", .index = 1}, {.uuid = "GPU-bbbb", .index = 3}},
    };
    static const char *const cases[][2] = {
        {NULL, "GPU-aaaa,GPU-bbbb"},
        {"1,3", "GPU-aaaa,GPU-bbbb"},
        {"3, 1", "GPU-bbbb,GPU-aaaa"},
        {"3", "GPU-bbbb"},
        {"3,3", "GPU-bbbb"},
        {"GPU-bb", "GPU-bbbb"},
        {"3,-1,1", "GPU-bbbb"},
        {"0", "GPU-bbbb"},
        {"1", "GPU-aaaa"},
        {"0,1", "GPU-bbbb,GPU-aaaa"},
        {"0,1,2,3,4,5,6,7", "GPU-bbbb,GPU-aaaa"},
        {"7", "GPU-aaaa,GPU-bbbb"},
        {"GPU-cccc", "GPU-aaaa,GPU-bbbb"},
        {"99999999999999999999", "GPU-aaaa,GPU-bbbb"},
        {"", ""},
        {"-1", ""},
        {"NoDevFiles", ""},
    };

    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char uuids[MASK_SIZE];

        mask_translate(&page, cases[i][0], uuids);
        assert_string_equal(uuids, cases[i][1]);
    }
}

static void ranks_that_count_from_zero_get_different_gpus(void **state)
{
    static Page page;

    for (unsigned gpus = 1; gpus < 256; gpus++) {
        unsigned seen = 0;

        page.n_devices = 0;
        for (unsigned index = 0; index < 8; index++) {
            if (gpus >> index & 1) {
                page.devices[page.n_devices].index = index;
                snprintf(page.devices[page.n_devices++].uuid, PAGE_UUID_SIZE, "GPU-%u", index);
            }
        }
        for (unsigned rank = 0; rank < page.n_devices; rank++) {
            char uuids[MASK_SIZE];

            mask_translate(&page, (char[]){'0' + rank, '\0'}, uuids);
            assert_int_equal(strlen(uuids), 5);
            seen |= 1U << (uuids[4] - '0');
        }
        assert_int_equal(seen, gpus);
    }
}

static void sizes_round_as_the_driver_does(void **state)
{
    assert_int_equal(size_of_allocation(0), 0);
    assert_int_equal(size_of_allocation(1), 512);
    assert_int_equal(size_of_allocation(MIB), MIB);
    assert_int_equal(size_of_allocation(MIB + 1), 2 * MIB);
    assert_int_equal(size_of_allocation(4 * MIB + 1), 6 * MIB);
}

static void huge_sizes_do_not_wrap(void **state)
{
    CUDA_ARRAY3D_DESCRIPTOR vast = {SIZE_MAX, SIZE_MAX, 2, CU_AD_FORMAT_FLOAT, 4, 0};

    assert_true(size_of_allocation(UINT64_MAX) > MIB * MIB);
    assert_true(size_of_rows(UINT64_C(1) << 32, UINT64_C(1) << 32) > MIB * MIB);
    assert_true(size_of_array(&vast, UINT32_MAX) > MIB * MIB);
}

static void arrays_count_every_level_and_layer(void **state)
{
    CUDA_ARRAY3D_DESCRIPTOR array = {4096, 4096, 0, CU_AD_FORMAT_FLOAT, 4, 0};

    assert_int_equal(size_of_array(&array, 1), 256 * MIB);
    assert_int_equal(size_of_array(&array, 3), (256 + 64 + 16) * MIB);
    array.Depth = 2;
    assert_int_equal(size_of_array(&array, 2), (512 + 64) * MIB);
    array.Flags = CUDA_ARRAY3D_LAYERED;
    assert_int_equal(size_of_array(&array, 2), (512 + 128) * MIB);
    array.Flags = CUDA_ARRAY3D_SPARSE;
    assert_int_equal(size_of_array(&array, 2), 0);
}

static bool is_odd_page(const TableNode *node, const void *data)
{
    return node->key / (2 * MIB) % 2 == 1;
}

static void table_keeps_records_as_it_grows(void **state)
{
    enum {
        N_NODES = 5000
    };
    static TableNode nodes[N_NODES];
    Table table = {0};
    size_t n_odd = 0;

    for (size_t i = 0; i < N_NODES; i++) {
        nodes[i].key = i * 2 * MIB;
        table_put(&table, &nodes[i]);
    }
    assert_non_null(table_find_if(&table, is_odd_page, NULL));
    for (const TableNode *node = table_take_if(&table, is_odd_page, NULL); node; node = node->next)
        n_odd++;
    assert_int_equal(n_odd, N_NODES / 2);
    assert_null(table_find_if(&table, is_odd_page, NULL));
    for (size_t i = 0; i < N_NODES; i++) {
        assert_ptr_equal(table_find(&table, nodes[i].key), i % 2 ? NULL : &nodes[i]);
        assert_ptr_equal(table_take(&table, nodes[i].key), i % 2 ? NULL : &nodes[i]);
    }
    assert_int_equal(table.n_nodes, 0);
    free(table.buckets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_never_leave_the_job),
        cmocka_unit_test(ranks_that_count_from_zero_get_different_gpus),
        cmocka_unit_test(sizes_round_as_the_driver_does),
        cmocka_unit_test(huge_sizes_do_not_wrap),
        cmocka_unit_test(arrays_count_every_level_and_layer),
        cmocka_unit_test(table_keeps_records_as_it_grows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
