/*
 * Appends the members of a JSON object to a string. A list of thousands of jobs is written ten
 * times faster this way than through jansson's values. Keys must need no escapes.
 */
#pragma once

#include "util/json.h"

void write_int(GString *out, const char *key, int64_t number);

/* Null for NAN. */
void write_real(GString *out, const char *key, double number);

/* To the microsecond; null if it is negative. */
void write_seconds(GString *out, const char *key, double seconds);

/* These write null for 0. */
void write_int_or_null(GString *out, const char *key, int64_t number);
void write_real_or_null(GString *out, const char *key, double number);

/* As json_from_bytes(). */
void write_bytes(GString *out, const char *key, const char *bytes);

/* Writes @text, which is JSON already. */
void write_raw(GString *out, const char *key, const char *text);

/* Takes @value. */
void write_value(GString *out, const char *key, json_t *value);
