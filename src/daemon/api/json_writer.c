/* Short cuts for the common values. The rest go through jansson. */
#include "daemon/api/json_writer.h"

#include <math.h>

#define MAX_PLAIN_NUMBER 1e12

static void append_null(GString *out)
{
    append_text(out, "null", 4);
}

static void append_digits(GString *out, uint64_t number, size_t min_digits)
{
    char digits[20];
    size_t n = 0;

    for (; number > 0 || n < min_digits; number /= 10)
        digits[sizeof digits - ++n] = (char)('0' + number % 10);
    append_text(out, digits + sizeof digits - n, n);
}

void append_value(GString *out, json_t *value)
{
    g_autofree char *text = value ? json_to_text(value, false) : NULL;

    if (text)
        append_text(out, text, strlen(text));
    else
        append_null(out);
    json_decref(value);
}

void append_int(GString *out, int64_t number)
{
    if (number < 0)
        append_text(out, "-", 1);
    append_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

void append_real(GString *out, double number)
{
    if (isnan(number))
        append_null(out);
    else if (number >= 0 && number < MAX_PLAIN_NUMBER && number == (double)(int64_t)number)
        append_seconds(out, number);
    else
        append_value(out, json_real(number));
}

void append_seconds(GString *out, double seconds)
{
    if (!(seconds >= 0 && seconds < MAX_PLAIN_NUMBER)) {
        append_null(out);
        return;
    }

    uint64_t us = (uint64_t)(seconds * G_USEC_PER_SEC), fraction = us % G_USEC_PER_SEC;
    append_digits(out, us / G_USEC_PER_SEC, 1);
    append_text(out, ".", 1);
    append_digits(out, fraction, fraction ? 6 : 1);
}

static bool needs_no_escape(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            return false;
    }
    return true;
}

void append_bytes(GString *out, const char *bytes)
{
    if (!bytes) {
        append_null(out);
    } else if (needs_no_escape(bytes)) {
        append_text(out, "\"", 1);
        append_text(out, bytes, strlen(bytes));
        append_text(out, "\"", 1);
    } else {
        append_value(out, json_from_bytes(bytes));
    }
}
