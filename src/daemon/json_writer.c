/* Short cuts for the common values. The rest go through jansson. */
#include "daemon/json_writer.h"

#include <string.h>

#define MAX_PLAIN_NUMBER 1e12

static void append(GString *out, const char *text, size_t length)
{
    size_t end = out->len;

    if (end + length < out->allocated_len)
        out->len += length;
    else
        g_string_set_size(out, end + length);
    memcpy(out->str + end, text, length);
    out->str[out->len] = '\0';
}

static void write_key(GString *out, const char *key)
{
    bool is_first = out->str[out->len - 1] == '{';

    append(out, is_first ? "\"" : ",\"", is_first ? 1 : 2);
    append(out, key, strlen(key));
    append(out, "\":", 2);
}

static void append_digits(GString *out, uint64_t number, size_t min_digits)
{
    char digits[20];
    size_t n = 0;

    for (; number > 0 || n < min_digits; number /= 10)
        digits[sizeof digits - ++n] = (char)('0' + number % 10);
    append(out, digits + sizeof digits - n, n);
}

void write_raw(GString *out, const char *key, const char *text)
{
    write_key(out, key);
    append(out, text, strlen(text));
}

void write_value(GString *out, const char *key, json_t *value)
{
    g_autofree char *text = value ? json_to_text(value, false) : NULL;

    write_raw(out, key, text ? text : "null");
    json_decref(value);
}

void write_int(GString *out, const char *key, int64_t number)
{
    write_raw(out, key, number < 0 ? "-" : "");
    append_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

void write_real(GString *out, const char *key, double number)
{
    if (number >= 0 && number < MAX_PLAIN_NUMBER && number == (double)(int64_t)number)
        write_seconds(out, key, number);
    else
        write_value(out, key, json_real(number));
}

void write_seconds(GString *out, const char *key, double seconds)
{
    if (!(seconds >= 0 && seconds < MAX_PLAIN_NUMBER)) {
        write_raw(out, key, "null");
        return;
    }

    uint64_t us = (uint64_t)(seconds * G_USEC_PER_SEC), fraction = us % G_USEC_PER_SEC;
    write_key(out, key);
    append_digits(out, us / G_USEC_PER_SEC, 1);
    append(out, ".", 1);
    append_digits(out, fraction, fraction ? 6 : 1);
}

void write_int_or_null(GString *out, const char *key, int64_t number)
{
    if (number != 0)
        write_int(out, key, number);
    else
        write_raw(out, key, "null");
}

void write_real_or_null(GString *out, const char *key, double number)
{
    if (number != 0)
        write_real(out, key, number);
    else
        write_raw(out, key, "null");
}

static bool needs_no_escape(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            return false;
    }
    return true;
}

void write_bytes(GString *out, const char *key, const char *bytes)
{
    if (!bytes) {
        write_raw(out, key, "null");
    } else if (needs_no_escape(bytes)) {
        write_raw(out, key, "\"");
        append(out, bytes, strlen(bytes));
        append(out, "\"", 1);
    } else {
        write_value(out, key, json_from_bytes(bytes));
    }
}
