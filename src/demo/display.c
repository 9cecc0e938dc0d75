/* The demo's output. Each piece is flushed, since seconds of measuring may follow it. */
#include "demo/display.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define BAR_COLUMNS 40

static bool has_colour(void)
{
    const char *no_colour = g_getenv("NO_COLOR");

    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void display(Ink ink, const char *format, ...)
{
    static const char *const codes[] = {
        [INK_STRONG] = "1", [INK_FAINT] = "2",   [INK_GOOD] = "1;32",
        [INK_FIRST] = "36", [INK_SECOND] = "33",
    };
    bool is_inked = ink != INK_PLAIN && has_colour();
    va_list values;

    if (is_inked)
        printf("\033[%sm", codes[ink]);
    va_start(values, format);
    vprintf(format, values);
    va_end(values);
    if (is_inked)
        printf("\033[0m");
    fflush(stdout);
}

void display_heading(const char *title, const char *explanation)
{
    display(INK_STRONG, "\n%s\n", title);
    display(INK_FAINT, "%s\n\n", explanation);
}

static void repeat(Ink ink, const char *cell, long count)
{
    g_autoptr(GString) cells = g_string_new(NULL);

    while (count-- > 0)
        g_string_append(cells, cell);
    display(ink, "%s", cells->str);
}

void display_bar(Ink ink, double from, double to)
{
    bool is_utf8 = g_get_charset(NULL);
    const char *full = is_utf8 ? "█" : "#";
    const char *empty = is_utf8 ? "·" : ".";
    long first = lround(CLAMP(from, 0, 1) * BAR_COLUMNS);
    long end = lround(CLAMP(to, from, 1) * BAR_COLUMNS);

    repeat(INK_FAINT, empty, first);
    repeat(ink, full, end - first);
    repeat(INK_FAINT, empty, BAR_COLUMNS - end);
}
