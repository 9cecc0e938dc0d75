/* How the demo looks: colours on a terminal, and block characters where the locale has them. */
#pragma once

#include <glib.h>

typedef enum {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_GOOD,
    INK_FIRST,
    INK_SECOND,
} Ink;

void display(Ink ink, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Opens a part of the demo. */
void display_heading(const char *title, const char *explanation);

/* Draws a track of fixed width, filled between the fractions @from and @to. */
void display_bar(Ink ink, double from, double to);
