/* The driver worker's reports, and the short names of GPUs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gpu/inventory.h"

static void product_names_become_short_models(void **state)
{
    const char *names[][2] = {
        {"Tesla K80", "k80"},
        {"Tesla V100-SXM2-16GB", "v100"},
        {"Tesla P100-PCIE-16GB", "p100"},
        {"NVIDIA A100 80GB PCIe", "a100"},
        {"NVIDIA H100 80GB HBM3", "h100"},
        {"NVIDIA H200 NVL", "h200"},
        {"NVIDIA GeForce RTX 3090", "rtx3090"},
        {"GeForce RTX 2080 Ti", "rtx2080ti"},
        {"NVIDIA RTX 6000 Ada Generation", "rtx6000ada"},
        {"NVIDIA L40S", "l40s"},
        {"", "gpu"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *model = inventory_model_of(names[i][0]);

        assert_string_equal(model, names[i][1]);
    }
}

static void the_size_is_added_only_where_a_model_has_two(void **state)
{
    g_autoptr(Inventory) inventory = inventory_parse(
        "{\"gpus\": ["
        "{\"uuid\": \"a\", \"name\": \"NVIDIA A100-PCIE-40GB\", \"total_bytes\": 42949672960},"
        "{\"uuid\": \"b\", \"name\": \"NVIDIA A100 80GB PCIe\", \"total_bytes\": 85520809984},"
        "{\"uuid\": \"c\", \"name\": \"Tesla T4\", \"total_bytes\": 16106127360},"
        "{\"uuid\": \"d\", \"name\": \"Tesla T4\", \"total_bytes\": 17179869184}]}",
        NULL);

    assert_string_equal(inventory->gpus[0].type, "a100-40gb");
    assert_string_equal(inventory->gpus[1].type, "a100-80gb");
    assert_string_equal(inventory->gpus[2].type, "t4");
    assert_string_equal(inventory->gpus[3].type, "t4");
    assert_int_equal(inventory_find(inventory, "c"), 2);
    assert_int_equal(inventory_find(inventory, "e"), -1);
}

static void a_failure_or_nonsense_is_an_error(void **state)
{
    g_autoptr(GError) error = NULL;

    assert_null(inventory_parse("{\"gpus\": [", NULL));
    assert_null(inventory_parse("{\"error\": \"no driver\"}", &error));
    assert_string_equal(error->message, "no driver");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(product_names_become_short_models),
        cmocka_unit_test(the_size_is_added_only_where_a_model_has_two),
        cmocka_unit_test(a_failure_or_nonsense_is_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
