/* The daemon's quick writer of JSON. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/api/json_writer.h"

static void an_object_may_go_on_in_a_new_piece(void **state)
{
    g_autoptr(GString) first = g_string_new("{");
    g_autoptr(GString) second = g_string_new(NULL);

    write_int(first, "id", 1);
    write_int(second, "n_folded", 2);
    assert_string_equal(first->str, "{\"id\":1");
    assert_string_equal(second->str, ",\"n_folded\":2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_object_may_go_on_in_a_new_piece)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
