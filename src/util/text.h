/* Text that comes from users and goes to terminals. The caller frees every returned string. */
#pragma once

#include <glib.h>

/*
 * Returns @text as valid UTF-8 that cannot steer a terminal: control characters, marks that turn
 * the direction of writing, and invalid bytes become \xNN.
 */
char *text_safe(const char *text);

/* Returns the terminal columns that the valid UTF-8 @text takes. */
unsigned text_width(const char *text);

/* Returns the valid UTF-8 @text, cut with "..." if it takes more than @width (>= 3) columns. */
char *text_shorten(const char *text, unsigned width);

/* Returns the entry of the NULL-terminated @words that @typo was likely meant to be, or NULL. */
const char *text_closest(const char *typo, const char *const *words);

/* Returns @text, made safe, as a quoted CSV cell that no spreadsheet takes for a formula. */
char *text_csv_cell(const char *text);

static inline const char *text_plural(unsigned long count)
{
    return count == 1 ? "" : "s";
}
