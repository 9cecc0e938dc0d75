/*
 * A command is left, by a jump, as soon as it has read its arguments or has refused them. So it
 * does nothing, and what it had allocated is lost. The linker sends these calls here.
 */
#include "command.h"

#include <argp.h>
#include <setjmp.h>
#include <stdlib.h>

#include "harness.h"

static jmp_buf leaving;
static bool is_in_command;

__attribute__((weak)) void __lsan_disable(void), __lsan_enable(void);
__typeof__(argp_parse) __real_argp_parse, __wrap_argp_parse;
__typeof__(argp_error) __wrap_argp_error;
__typeof__(exit) __real_exit, __wrap_exit;

error_t __wrap_argp_parse(const struct argp *argp, int argc, char **argv, unsigned flags,
                          int *index, void *input)
{
    __real_argp_parse(argp, argc, argv, flags | ARGP_SILENT, index, input);
    longjmp(leaving, 1);
}

void __wrap_argp_error(const struct argp_state *state, const char *format, ...)
{
    longjmp(leaving, 1);
}

void __wrap_exit(int status)
{
    if (!is_in_command)
        __real_exit(status);
    g_assert_cmpint(status, ==, EXIT_USAGE);
    longjmp(leaving, 1);
}

static void try_command(int (*command)(int, char **), char **argv)
{
    if (__lsan_disable)
        __lsan_disable();
    is_in_command = true;
    if (setjmp(leaving) == 0) {
        command((int)g_strv_length(argv), argv);
        g_assert_not_reached();
    }
    is_in_command = false;
    if (__lsan_enable)
        __lsan_enable();
}

void try_command_line(const NamedCommand *commands, const char *text)
{
    g_auto(GStrv) argv = g_strsplit(text, "\n", -1);
    /* A program may put its title in place of the first word. */
    g_autofree char **words = g_memdup2(argv, (g_strv_length(argv) + 1) * sizeof *argv);

    for (; commands->name; commands++) {
        if (g_strcmp0(argv[0], commands->name) == 0)
            try_command(commands->run, words);
    }
}
