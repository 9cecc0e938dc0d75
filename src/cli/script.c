/* Finds out whether a file is a script, however an editor saved it, and goes through its lines. */
#include "cli/script.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/directives.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/units.h"

#define MAX_SCRIPT_BYTES MIB
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"

static const char *const KEYWORDS[] = {"#FAIRSLICE", "#SBATCH"};
static const char *const SUFFIXES[] = {".sh", ".bash", ".sbatch", ".slurm"};

static bool is_utf16(const GString *bytes)
{
    return g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff");
}

/* Returns a little over the most that a script may have; or NULL for what is no text file. */
static GString *read_start(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;

    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) bytes = g_string_new(NULL);
    char piece[8192];
    ssize_t length = 0;
    while (bytes->len <= MAX_SCRIPT_BYTES && (length = read(fd, piece, sizeof piece)) > 0) {
        g_string_append_len(bytes, piece, length);
        if (!is_utf16(bytes) && memchr(piece, '\0', (size_t)length))
            return NULL;
    }
    return length < 0 ? NULL : g_steal_pointer(&bytes);
}

static void convert_utf16(GString *bytes)
{
    g_autofree gunichar2 *units = g_memdup2(bytes->str, bytes->len);
    size_t n_units = bytes->len / sizeof *units;

    for (size_t i = 1; units[0] != 0xfeff && i < n_units; i++)
        units[i] = GUINT16_SWAP_LE_BE(units[i]);

    g_autofree char *text = g_utf16_to_utf8(units + 1, (glong)n_units - 1, NULL, NULL, NULL);
    g_string_assign(bytes, text ? text : "");
}

/* A lone carriage return is a line's end only in a file that has no other kind. */
static void normalise(GString *text)
{
    size_t length = 0;

    if (is_utf16(text))
        convert_utf16(text);
    if (g_str_has_prefix(text->str, UTF8_MARK))
        g_string_erase(text, 0, strlen(UTF8_MARK));
    if (!strchr(text->str, '\n'))
        g_strdelimit(text->str, "\r", '\n');
    for (const char *c = text->str; *c; c++) {
        while (*c == '\n' && length > 0 && text->str[length - 1] == '\r')
            length--;
        text->str[length++] = *c;
    }
    g_string_truncate(text, length);
}

/* Returns the keyword that the line starts with, if need be indented or in another case; or NULL.
 */
static const char *find_keyword(const char *line)
{
    line += strspn(line, BLANKS);
    for (size_t i = 0; i < G_N_ELEMENTS(KEYWORDS); i++) {
        size_t length = strlen(KEYWORDS[i]);

        if (g_ascii_strncasecmp(line, KEYWORDS[i], length) == 0 && !g_ascii_isalnum(line[length]))
            return KEYWORDS[i];
    }
    return NULL;
}

static bool is_command(const char *line)
{
    line += strspn(line, BLANKS);
    return *line && *line != '#';
}

static bool has_directives(char *const *lines)
{
    for (; *lines && !is_command(*lines); lines++) {
        const char *keyword = find_keyword(*lines);

        if (keyword && strstr(*lines, keyword))
            return true;
    }
    return false;
}

static bool has_suffix(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SUFFIXES); i++) {
        if (g_str_has_suffix(path, SUFFIXES[i]))
            return true;
    }
    return false;
}

/* As the kernel reads a "#!" line: a program, and at most one argument. */
static char **read_interpreter(const char *text)
{
    text += strspn(text, BLANKS "\n");

    g_autofree char *line =
        g_str_has_prefix(text, "#!") ? g_strndup(text + 2, strcspn(text + 2, "\n")) : g_strdup("");
    char **words = g_strsplit_set(*g_strstrip(line) ? line : "/bin/sh", BLANKS, 2);
    if (words[1])
        g_strstrip(words[1]);
    return words;
}

static bool read_directive(Script *script, const char *line, const char *place, GError **error)
{
    const char *keyword = find_keyword(line);
    bool is_sbatch = strcmp(keyword, "#SBATCH") == 0;

    if (!g_str_has_prefix(line, keyword)) {
        say("%s: warning: this is ignored; a directive starts the line with %s in capitals", place,
            keyword);
        return true;
    }

    /* Web pages, from which such lines are copied, put these between the words. */
    g_autoptr(GString) rest = g_string_new(line + strlen(keyword));
    g_string_replace(rest, NO_BREAK_SPACE, " ", 0);
    script->is_for_sbatch |= is_sbatch;
    if (directive_apply(&script->options, rest->str, is_sbatch, place, error))
        return true;
    g_prefix_error(error, "%s: ", place);
    return false;
}

/* As for sbatch, directives end at the first command: a later one may be another script's. */
static bool read_directives(Script *script, char *const *lines, const char *path, GError **error)
{
    bool has_begun = false;

    for (unsigned i = 0; lines[i]; i++) {
        has_begun |= is_command(lines[i]);
        if (!find_keyword(lines[i]))
            continue;

        g_autofree char *place = g_strdup_printf("%s, line %u", path, i + 1);
        if (has_begun) {
            say("%s: warning: directives after the first command are ignored", place);
            break;
        }
        if (!read_directive(script, lines[i], place, error))
            return false;
    }
    return true;
}

bool script_read(Script *script, const char *path, bool trusts_suffix, GError **error)
{
    g_autoptr(GString) text = read_start(path);

    *script = (Script){.options = job_options_make()};
    if (!text)
        return true;

    bool is_too_large = text->len > MAX_SCRIPT_BYTES;
    normalise(text);

    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    if (!has_directives(lines) && !(trusts_suffix && has_suffix(path)))
        return true;
    if (is_too_large)
        return fail(error, ERROR_USAGE, "the script %s is over %s; keep its data in another file",
                    path, size_format(MAX_SCRIPT_BYTES).text);
    if (text->len == 0)
        return fail(error, ERROR_USAGE, "the script %s is empty", path);
    script->text = g_strdup(text->str);
    script->interpreter = read_interpreter(text->str);
    return read_directives(script, lines, path, error);
}

void script_clear(Script *script)
{
    g_free(script->text);
    g_strfreev(script->interpreter);
    job_options_clear(&script->options);
}
