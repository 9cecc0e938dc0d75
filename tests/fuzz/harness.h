/*
 * What the fuzz targets share. A target is a table of parsers. The first line of an input names
 * one of them, and the rest is given to it.
 *
 * A target links with libFuzzer for ./dev fuzz, and with replay.c for the unit suite.
 */
#pragma once

#include <math.h>
#include <string.h>

#include "util/error.h"
#include "util/json.h"

typedef struct {
    const char *name;
    void (*read)(const char *text, size_t size); /* @text has a NUL after @size bytes */
} Parser;

/* Each target defines it, ending with an empty entry. */
extern const Parser PARSERS[];

/* Returns the parser that @input names, or NULL. */
const Parser *fuzz_parser(const uint8_t *input, size_t size);

/* Gives @input, without its first line, to the @parser that it names. */
void fuzz_one(const Parser *parser, const uint8_t *input, size_t size);

/* Returns the path of a file that holds @text until the next call. */
const char *fuzz_file(const char *text, size_t size);

/* Returns a folder of this process's own, which is removed when it exits. */
const char *fuzz_folder(void);
void fuzz_empty_folder(void);

/* Returns the JSON in @text, or NULL. The caller drops the reference. */
json_t *fuzz_json(const char *text, size_t size);

/* Checks that a call set *@error, with a message, if and only if it failed. Returns @succeeded. */
bool check_outcome(bool succeeded, GError **error);

/* Checks that @text is UTF-8 with no control characters. */
void check_printable(const char *text);
