/* Decompresses and decodes a file a block at a time, so that memory does not grow with it. */
#include "table/lines.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/fd.h"
#include "util/units.h"

#define REPLACEMENT_CHARACTER 0xfffd

static void append_utf16(Lines *lines, const unsigned char *bytes, size_t length)
{
    int high = lines->encoding == ENCODING_UTF16_LE;

    for (size_t i = 0; i + 1 < length; i += 2) {
        gunichar unit = (gunichar)bytes[i + high] << 8 | bytes[i + 1 - high];
        gunichar before = lines->high_surrogate;
        bool is_low = (unit & 0xfc00) == 0xdc00;

        lines->high_surrogate = (unit & 0xfc00) == 0xd800 ? unit : 0;
        if (is_low != (before != 0))
            g_string_append_unichar(lines->text, REPLACEMENT_CHARACTER);
        if (is_low && before)
            g_string_append_unichar(lines->text,
                                    0x10000 + ((before & 0x3ff) << 10) + (unit & 0x3ff));
        else if (!is_low && !lines->high_surrogate)
            g_string_append_unichar(lines->text, unit);
    }
}

static void unify_endings(Lines *lines, size_t from)
{
    GString *text = lines->text;
    size_t kept = from;

    if (!lines->after_cr && !memchr(text->str + from, '\r', text->len - from))
        return;
    for (size_t i = from; i < text->len; i++) {
        char c = text->str[i];

        if (c != '\n' || !lines->after_cr)
            text->str[kept++] = c == '\r' ? '\n' : c;
        lines->after_cr = c == '\r';
    }
    g_string_truncate(text, kept);
}

static Encoding detect_encoding(const unsigned char *bytes, size_t length)
{
    if (length < 2)
        return ENCODING_BYTES;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return ENCODING_UTF16_LE;
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
        return ENCODING_UTF16_BE;
    return ENCODING_BYTES;
}

static bool is_workbook(const unsigned char *bytes, size_t length)
{
    return length >= 4 &&
           (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "\xd0\xcf\x11\xe0", 4) == 0);
}

static bool refuse_size(const Lines *lines, GError **error)
{
    return fail(error, ERROR_USAGE, "%s is larger than the limit of %s", lines->name,
                size_format(lines->max_bytes).text);
}

static bool read_block(Lines *lines, GError **error)
{
    unsigned char bytes[TABLE_HEAD_BYTES];
    int length = gzread(lines->file, bytes, sizeof bytes);
    int code = Z_OK;

    gzerror(lines->file, &code);
    if (length < 0 || code != Z_OK)
        return fail(error, ERROR_USAGE, "cannot read %s: %s", lines->name,
                    code == Z_ERRNO ? g_strerror(errno) : "the gzip data is damaged or cut short");
    if (lines->n_bytes == 0 && is_workbook(bytes, length))
        return fail(error, ERROR_USAGE, "%s is a workbook or an archive; save the table as CSV",
                    lines->name);
    if (lines->n_bytes == 0)
        lines->encoding = detect_encoding(bytes, length);
    lines->n_bytes += length;
    lines->at_end = (size_t)length < sizeof bytes;
    if (lines->max_bytes && lines->n_bytes > lines->max_bytes)
        return refuse_size(lines, error);

    g_string_erase(lines->text, 0, (gssize)lines->start);
    lines->start = 0;
    size_t from = lines->text->len;
    if (lines->encoding == ENCODING_BYTES)
        g_string_append_len(lines->text, (const char *)bytes, length);
    else
        append_utf16(lines, bytes, length);
    if (memchr(lines->text->str + from, 0, lines->text->len - from))
        return fail(error, ERROR_USAGE, "%s is not text in UTF-8 or UTF-16: it has NUL bytes",
                    lines->name);
    unify_endings(lines, from);
    return true;
}

bool lines_open(Lines *lines, const char *path, uint64_t max_bytes, GError **error)
{
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    bool is_stdin = strcmp(path, "-") == 0;
    struct stat status;

    *lines = (Lines){
        .name = g_strdup(is_stdin ? "standard input" : path),
        .max_bytes = max_bytes,
        .text = g_string_new(NULL),
    };
    auto_fd int fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || !(lines->file = gzdopen(fd, "rb")))
        return fail(error, ERROR_USAGE, "cannot read %s: %s", lines->name, g_strerror(errno));
    fd_steal(&fd);
    if (max_bytes && S_ISREG(status.st_mode) && (uint64_t)status.st_size > max_bytes)
        return refuse_size(lines, error);
    if (!read_block(lines, error))
        return false;
    while (g_str_has_prefix(lines->text->str + lines->start, BYTE_ORDER_MARK))
        lines->start += strlen(BYTE_ORDER_MARK);
    return true;
}

void lines_close(Lines *lines)
{
    if (lines->file)
        gzclose(lines->file);
    g_string_free(lines->text, TRUE);
    g_free(lines->name);
}

char *lines_next(Lines *lines, size_t *length, GError **error)
{
    for (;;) {
        char *line = lines->text->str + lines->start;
        size_t n_left = lines->text->len - lines->start;
        char *end = memchr(line, '\n', n_left);

        *length = end ? (size_t)(end - line) : n_left;
        if (*length > TABLE_MAX_ROW_BYTES) {
            error_set(error, ERROR_USAGE, "%s has a line longer than the limit of %s", lines->name,
                      size_format(TABLE_MAX_ROW_BYTES).text);
            return NULL;
        }
        if (end || (lines->at_end && n_left > 0)) {
            line[*length] = '\0';
            lines->start += *length + (end != NULL);
            return line;
        }
        if (lines->at_end || !read_block(lines, error))
            return NULL;
    }
}

char *lines_to_utf8(const char *text)
{
    if (g_utf8_validate(text, -1, NULL))
        return g_strdup(text);

    char *converted = g_convert(text, -1, "UTF-8", "WINDOWS-1252", NULL, NULL, NULL);
    return converted ? converted : g_utf8_make_valid(text, -1);
}
