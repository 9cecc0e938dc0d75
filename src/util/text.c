/* Escaping, measuring and matching text. */
#include "util/text.h"

#include <stdbool.h>
#include <string.h>

#define MAX_WORD_LENGTH 32

static bool is_safe(gunichar c)
{
    if (!g_unichar_validate(c))
        return false;
    switch (g_unichar_type(c)) {
    case G_UNICODE_CONTROL:
    case G_UNICODE_FORMAT:
    case G_UNICODE_LINE_SEPARATOR:
    case G_UNICODE_PARAGRAPH_SEPARATOR:
        return false;
    default:
        return true;
    }
}

/* Returns how many bytes at the start of @text are printable ASCII. */
static size_t plain_length(const char *text)
{
    size_t length = 0;

    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return length;
}

char *text_safe(const char *text)
{
    if (!text[plain_length(text)])
        return g_strdup(text);

    GString *safe = g_string_new(NULL);
    while (*text) {
        if (is_safe(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);

            g_string_append_len(safe, text, next - text);
            text = next;
        } else {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(safe, FALSE);
}

static unsigned char_width(const char *text)
{
    gunichar c = g_utf8_get_char(text);

    if (c < 0x80)
        return 1;
    if (g_unichar_iszerowidth(c))
        return 0;
    return g_unichar_iswide(c) ? 2 : 1;
}

unsigned text_width(const char *text)
{
    unsigned width = (unsigned)plain_length(text);

    for (text += width; *text; text = g_utf8_next_char(text))
        width += char_width(text);
    return width;
}

char *text_shorten(const char *text, unsigned width)
{
    if (text_width(text) <= width)
        return g_strdup(text);

    const char *end = text;
    for (unsigned used = 3; used + char_width(end) <= width; end = g_utf8_next_char(end))
        used += char_width(end);
    return g_strdup_printf("%.*s...", (int)(end - text), text);
}

/* Counts the insertions, deletions, changes and swaps of neighbours that turn @a into @b. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t n_a = strlen(a), n_b = strlen(b);
    size_t cost[MAX_WORD_LENGTH + 1][MAX_WORD_LENGTH + 1] = {{0}};

    if (n_a > MAX_WORD_LENGTH || n_b > MAX_WORD_LENGTH)
        return G_MAXSIZE;
    for (size_t i = 0; i <= n_a; i++) {
        for (size_t j = 0; j <= n_b; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[n_a][n_b];
}

const char *text_closest(const char *typo, const char *const *words)
{
    size_t best = strlen(typo) <= 4 ? 2 : 3;
    const char *closest = NULL;

    for (; *words; words++) {
        size_t distance = edit_distance(typo, *words);

        if (distance < best) {
            best = distance;
            closest = *words;
        }
    }
    return closest;
}

char *text_csv_cell(const char *text)
{
    g_autofree char *safe = text_safe(text);
    GString *cell = g_string_new(safe);
    char first = safe[strspn(safe, " ")];

    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_prepend(cell, first && strchr("=+-@", first) ? "\"'" : "\"");
    return g_string_free(g_string_append_c(cell, '"'), FALSE);
}
