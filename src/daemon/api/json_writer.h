/*
 * Appends the members of a JSON object to a string. A list of thousands of jobs is written ten
 * times faster this way than through jansson's values. Keys must need no escapes. They are written
 * inline, where the compiler knows their lengths.
 */
#pragma once

#include <string.h>

#include "util/json.h"

#define WRITER static inline __attribute__((always_inline)) void

/* Values without a key, for the functions below. */
void append_int(GString *out, int64_t number);
void append_real(GString *out, double number);
void append_seconds(GString *out, double seconds);
void append_bytes(GString *out, const char *bytes);
void append_value(GString *out, json_t *value);

WRITER append_text(GString *out, const char *text, size_t length)
{
    size_t end = out->len;

    if (end + length < out->allocated_len)
        out->len += length;
    else
        g_string_set_size(out, end + length);

    char *place = out->str + end;
    memcpy(place, text, length);
    place[length] = '\0';
}

/* An empty @out goes on with an object whose first members were sent in an earlier piece. */
WRITER write_key(GString *out, const char *key)
{
    if (out->len > 0 && out->str[out->len - 1] == '{')
        append_text(out, "\"", 1);
    else
        append_text(out, ",\"", 2);
    append_text(out, key, strlen(key));
    append_text(out, "\":", 2);
}

/* Writes @text, which is JSON already. */
WRITER write_raw(GString *out, const char *key, const char *text)
{
    write_key(out, key);
    append_text(out, text, strlen(text));
}

WRITER write_int(GString *out, const char *key, int64_t number)
{
    write_key(out, key);
    append_int(out, number);
}

/* Null for NAN. */
WRITER write_real(GString *out, const char *key, double number)
{
    write_key(out, key);
    append_real(out, number);
}

/* To the microsecond; null if it is negative. */
WRITER write_seconds(GString *out, const char *key, double seconds)
{
    write_key(out, key);
    append_seconds(out, seconds);
}

/* These two write null for 0. */

WRITER write_int_or_null(GString *out, const char *key, int64_t number)
{
    write_key(out, key);
    if (number != 0)
        append_int(out, number);
    else
        append_text(out, "null", 4);
}

WRITER write_real_or_null(GString *out, const char *key, double number)
{
    write_key(out, key);
    if (number != 0)
        append_real(out, number);
    else
        append_text(out, "null", 4);
}

/* As json_from_bytes(). */
WRITER write_bytes(GString *out, const char *key, const char *bytes)
{
    write_key(out, key);
    append_bytes(out, bytes);
}

/* Takes @value. */
WRITER write_value(GString *out, const char *key, json_t *value)
{
    write_key(out, key);
    append_value(out, value);
}
