/* The lines of a text file, whatever its compression, encoding and line ending. */
#pragma once

#include <zlib.h>

#include "table/table.h"

typedef enum {
    ENCODING_BYTES,
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE,
} Encoding;

typedef struct {
    char *name; /* for messages */
    gzFile file;
    Encoding encoding;
    uint64_t max_bytes;
    uint64_t n_bytes;
    GString *text; /* decoded, with '\n' for every line ending */
    size_t start;  /* of what has not been handed out */
    gunichar high_surrogate;
    bool after_cr;
    bool at_end;
} Lines;

/* Reads the first TABLE_HEAD_BYTES into @lines->text. Call lines_close() even if it fails. */
bool lines_open(Lines *lines, const char *path, uint64_t max_bytes, GError **error);
void lines_close(Lines *lines);

/*
 * Returns the next line without its ending, which the caller may change until the next call.
 * Returns NULL at the end, or with @error set.
 */
char *lines_next(Lines *lines, size_t *length, GError **error);

/* Returns @text as UTF-8, taking it for Windows-1252 if it is not. The caller frees it. */
char *lines_to_utf8(const char *text);
