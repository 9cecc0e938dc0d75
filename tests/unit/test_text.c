/* Text for terminals, bytes in JSON, and edits of environments. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "util/environment.h"
#include "util/json.h"
#include "util/text.h"

/* Takes @actual. */
static void assert_text(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    g_free(actual);
}

static void nothing_that_steers_a_terminal_gets_through(void **state)
{
    assert_text(text_safe("na\xc3\xafve \xe6\x97\xa5"), "na\xc3\xafve \xe6\x97\xa5");
    assert_text(text_safe("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
    assert_text(text_safe("\xc2\x9b"), "\\xc2\\x9b");
    assert_text(text_safe("\xe2\x80\x8f"), "\\xe2\\x80\\x8f");
    assert_text(text_safe("\xff\xe6\x97"), "\\xff\\xe6\\x97");
}

static void a_csv_cell_stays_one_cell_of_text(void **state)
{
    assert_text(text_csv_cell("a,\"b\"\n"), "\"a,\"\"b\"\"\\x0a\"");
    assert_text(text_csv_cell(" =1+1"), "\"' =1+1\"");
    assert_text(text_csv_cell("@x"), "\"'@x\"");
    assert_text(text_csv_cell(""), "\"\"");
}

static void text_is_cut_by_columns(void **state)
{
    assert_text(text_shorten("abcdef", 6), "abcdef");
    assert_text(text_shorten("abcdefg", 6), "abc...");
    assert_text(text_shorten("\xe6\x97\xa5\xe6\x97\xa5\xe6\x97\xa5\xe6\x97\xa5", 6),
                "\xe6\x97\xa5...");
}

static void only_a_near_word_is_suggested(void **state)
{
    const char *words[] = {"run", "submit", "ps", NULL};

    assert_string_equal(text_closest("sumbit", words), "submit");
    assert_string_equal(text_closest("rnu", words), "run");
    assert_null(text_closest("xy", words));
    assert_null(text_closest("a-word-that-is-far-too-long-to-be-compared", words));
}

static void any_bytes_survive_json(void **state)
{
    const char *words[] = {"", "plain", "a\n\"b\"", "\xff\xfe", "\xed\xa0\x80", NULL};
    g_autoptr(json_t) sent = json_from_strv((char *const *)words);
    g_autofree char *text = json_to_text(sent, false);
    g_autoptr(json_t) received = json_loads(text, 0, NULL);
    g_auto(GStrv) copy = json_to_strv(received);

    assert_true(g_strv_equal(words, (const char *const *)copy));
}

static void malformed_bytes_are_refused(void **state)
{
    const char *bad[] = {"[1]", "[null]", "[{}]", "[{\"base64\":\"!\"}]", "[{\"base64\":\"AA==\"}]",
                         "{}"};

    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(json_t) value = json_loads(bad[i], 0, NULL);

        assert_null(json_to_strv(value));
    }
}

static void a_prepended_entry_appears_once(void **state)
{
    g_auto(GStrv) env = g_strsplit("A=/x:/new:/y|B=", "|", -1);

    env = environment_prepend(env, "A", "/new");
    env = environment_prepend(env, "B", "/new");
    env = environment_prepend(env, "C", "/new");
    assert_text(g_strjoinv("|", env), "A=/new:/x:/y|B=/new|C=/new");
}

static void leaving_a_job_keeps_what_the_user_set(void **state)
{
    g_auto(GStrv) env = g_strsplit("FAIRSLICE_PAGE=/p|FAIRSLICE_JOB_ID=3|FAIRSLICE_JOB_PORT=20001|"
                                   "MASTER_PORT=1234|PET_MASTER_PORT=20001|FAIRSLICE_SOCKET=/s|"
                                   "LD_PRELOAD=/a/" INTERPOSER_NAME " mine.so:/b/" INTERPOSER_NAME,
                                   "|", -1);

    env = environment_leave_job(env);
    assert_text(g_strjoinv("|", env), "MASTER_PORT=1234|FAIRSLICE_SOCKET=/s|LD_PRELOAD=mine.so");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_that_steers_a_terminal_gets_through),
        cmocka_unit_test(a_csv_cell_stays_one_cell_of_text),
        cmocka_unit_test(text_is_cut_by_columns),
        cmocka_unit_test(only_a_near_word_is_suggested),
        cmocka_unit_test(any_bytes_survive_json),
        cmocka_unit_test(malformed_bytes_are_refused),
        cmocka_unit_test(a_prepended_entry_appears_once),
        cmocka_unit_test(leaving_a_job_keeps_what_the_user_set),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
