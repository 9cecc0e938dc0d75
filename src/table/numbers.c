/* Works out which mark is the decimal one, checks the grouping, and leaves the rest to strtod. */
#include "table/numbers.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define MAX_LENGTH 400
#define DIGITS "0123456789"

/* Copies @text with one spelling for a minus sign, and a space for every mark that only groups. */
static bool simplify(const char *text, char *plain)
{
    static const char *const SPELLINGS[][2] = {
        {"\u2212", "-"}, {"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}, {"\u2019", " "},
    };
    size_t length = 0;

    for (; *text && length < MAX_LENGTH; length++, text++) {
        plain[length] = *text == '\'' ? ' ' : *text;
        for (size_t i = 0; (*text & 0x80) && i < G_N_ELEMENTS(SPELLINGS); i++) {
            if (g_str_has_prefix(text, SPELLINGS[i][0])) {
                plain[length] = *SPELLINGS[i][1];
                text += strlen(SPELLINGS[i][0]) - 1;
                break;
            }
        }
    }
    plain[length] = '\0';
    return !*text;
}

/* Whether the text up to @end is 1 to 3 digits, and then groups of 3 behind one kind of mark. */
static bool is_grouped(const char *digits, const char *end)
{
    const char *first = digits + strspn(digits, DIGITS);

    if (first == digits || first - digits > 3 || *digits == '0')
        return false;
    for (const char *mark = first; mark < end; mark += 4) {
        if (*mark != *first || strspn(mark + 1, DIGITS) != 3)
            return false;
    }
    return true;
}

/* Sets @decimal to the decimal mark among the digits and marks up to @end, or to @end. */
static NumberResult find_decimal(char *digits, char *end, NumberStyle *style, char **decimal)
{
    char *first = digits + strspn(digits, DIGITS);
    char *last = end;

    *decimal = end;
    if (first == end)
        return NUMBER_READ;
    while (g_ascii_isdigit(last[-1]))
        last--;
    last--;

    bool may_group = is_grouped(digits, end);
    if (may_group && (first != last || *last == ' '))
        return NUMBER_READ;
    if (may_group) {
        bool is_comma_file = style->has_decimal_comma && !style->has_decimal_point;

        if (*last == ',' && style->is_comma_separated && style->has_decimal_point &&
            !style->has_decimal_comma)
            return NUMBER_READ;
        if (*last == '.' && style->doubts_points && !style->has_decimal_point)
            return NUMBER_AMBIGUOUS;
        *decimal = last;
        return (*last == ',') == is_comma_file ? NUMBER_READ : NUMBER_AMBIGUOUS;
    }
    if (*last == ' ' || (first != last && (*first == *last || !is_grouped(digits, last))))
        return NUMBER_INVALID;
    *decimal = last;
    if (!*end || *end == 'e' || *end == 'E')
        *(*last == ',' ? &style->has_decimal_comma : &style->has_decimal_point) = true;
    return NUMBER_READ;
}

NumberResult numbers_read(const char *text, NumberStyle *style, double *number)
{
    char plain[MAX_LENGTH + 1];
    char *decimal = NULL;

    if (!simplify(text, plain))
        return NUMBER_INVALID;
    char *digits = plain + (*plain == '-' || *plain == '+');
    char *end = digits + strspn(digits, DIGITS "., ");
    if (end == digits || (*end && *end != 'e' && *end != 'E'))
        return NUMBER_INVALID;
    NumberResult result = find_decimal(digits, end, style, &decimal);
    if (result != NUMBER_READ)
        return result;

    char *kept = digits;
    for (const char *c = digits; *c; c++) {
        if (c >= end || g_ascii_isdigit(*c))
            *kept++ = *c;
        else if (c == decimal)
            *kept++ = '.';
    }
    *kept = '\0';
    *number = g_ascii_strtod(plain, &end) + 0.0;
    return end > plain && !*end && isfinite(*number) ? NUMBER_READ : NUMBER_INVALID;
}
