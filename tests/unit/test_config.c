/* Config files, good and bad. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* util/error.h has its own */

#include <string.h>
#include <sys/mman.h>

#include "util/config.h"
#include "util/error.h"
#include "util/fd.h"

static Config *load(const char *text, GError **error)
{
    g_autoptr(Config) config = config_new();
    auto_fd int fd = memfd_create("config", MFD_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

    assert_true(fd_write_all(fd, text, strlen(text)));
    return config_load(config, path, error) ? g_steal_pointer(&config) : NULL;
}

static void settings_are_read_with_or_without_the_group(void **state)
{
    g_autoptr(Config) config = load("socket = /a b\n\n[daemon]\n# kill_grace = 1s\nkill_grace=2m\n"
                                    "job_env = A=1; B=x\\;y\njob_env = C=\nkeep_logs = unlimited\n"
                                    "note = C:\\\\data\\\\\n",
                                    NULL);

    assert_string_equal(config->socket, "/a b");
    assert_true(config->kill_grace_s == 120);
    assert_true(config->keep_logs_s > DBL_MAX);
    assert_int_equal(config->job_env->len, 3);
    assert_string_equal(config->job_env->pdata[1], "B=x;y");
    assert_string_equal(config->note, "C:\\data\\");
    assert_null(config->state_dir);
}

static void a_file_from_windows_reads_the_same(void **state)
{
    g_autoptr(Config) config = load("\xef\xbb\xbf[daemon]\r\nemulate = v100:2\r\n", NULL);

    assert_string_equal(config->emulate, "v100:2");
}

static void each_mistake_is_refused_with_its_line(void **state)
{
    const char *mistakes[][2] = {
        {"sockte = /a", "did you mean 'socket'"},
        {"colour = red", "the keys are"},
        {"socket[de] = /a", "unknown key"},
        {"socket = relative", "absolute"},
        {"kill_grace = 10", "unit"},
        {"kill_grace = soon", "unit"},
        {"job_env = NAME", "NAME=VALUE"},
        {"job_env = =1", "NAME=VALUE"},
        {"note = \xff", "UTF-8"},
        {"note = a\\q", "backslash"},
        {"note = a\\;b\\;c", "backslash"},
        {"job_env = A=C:\\new\\table", "backslash"},
        {"on_job_end = grep '\\s'", "backslash"},
        {"note = a\\\\\\", "backslash"},
        {"just words", "key = value"},
        {"[users]", "unknown section"},
        {"[user]", "unknown section"},
        {"[user ada", "unknown section"},
        {"weight = 2", "belongs under [default]"},
        {"balance = maybe", "'on' or 'off'"},
        {"host_cpus = 0", "above 0"},
        {"host_mem = 64", "unit"},
        {"keep_logs = never", "forever"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *text = g_strconcat("# first\n\n", mistakes[i][0], "\n", NULL);

        assert_null(load(text, &error));
        assert_true(error_is(error, ERROR_USAGE));
        assert_non_null(strstr(error->message, ":3: "));
        assert_non_null(strstr(error->message, mistakes[i][1]));
    }
}

static void sections_are_read_as_people_type_them(void **state)
{
    g_autoptr(Config) config = load("[ User  ada ] # a note\r  Weight\t= 2.5 # more\r"
                                    "[default]\rmax_gpus\xc2\xa0= 0\r; a comment\r"
                                    "[user ada]\rmax_queued = 'Unlimited'\r"
                                    "[daemon]\rnote = ask in #gpu # or not",
                                    NULL);
    const ConfigSection *ada = config->sections->pdata[0], *rest = config->sections->pdata[1];

    assert_int_equal(config->sections->len, 2);
    assert_string_equal(ada->name, "ada");
    assert_true(ada->weight == 2.5 && ada->max_gpus == CONFIG_UNSET);
    assert_true(ada->max_queued == CONFIG_UNLIMITED && rest->max_gpus == 0);
    assert_string_equal(config->note, "ask in #gpu # or not");
}

static void mistakes_in_a_section_are_refused_with_their_line(void **state)
{
    const char *mistakes[][2] = {
        {"wieght = 2", "did you mean 'weight'"},
        {"weight = 0", "0.001"},
        {"weight = 1,5", "0.5"},
        {"max_gpus = -1", "whole number"},
        {"max_gpus = 99999999999", "whole number"},
        {"max_running = 2", "already set on line 2"},
        {"kill_grace = 1s", "belongs under [daemon]"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *text = g_strconcat("[group a]\nmax_running = 1\n", mistakes[i][0], NULL);

        assert_null(load(text, &error));
        assert_non_null(strstr(error->message, ":3: "));
        assert_non_null(strstr(error->message, mistakes[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_are_read_with_or_without_the_group),
        cmocka_unit_test(a_file_from_windows_reads_the_same),
        cmocka_unit_test(each_mistake_is_refused_with_its_line),
        cmocka_unit_test(sections_are_read_as_people_type_them),
        cmocka_unit_test(mistakes_in_a_section_are_refused_with_their_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
