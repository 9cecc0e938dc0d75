/* Reads a config file, however an editor has saved it, and names the line of each mistake. */
#include "util/config.h"

#include <string.h>

#include "util/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"

typedef struct {
    Config *config;
    ConfigSection *section; /* NULL under [daemon] */
    GHashTable *lines;      /* from each section's key that was set, to its line */
    unsigned line;
} Reader;

/* Cuts off a comment that follows a blank. */
static char *cut_comment(char *text)
{
    for (char *c = text; *c; c++) {
        if (*c == '#' && c > text && strchr(BLANKS, c[-1])) {
            *c = '\0';
            break;
        }
    }
    return g_strchomp(text);
}

static char *cut_quotes(char *text)
{
    size_t length = strlen(g_strchug(text));

    if (length < 2 || !strchr("\"'", text[0]) || strchr(text + 1, text[0]) != text + length - 1)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static void enter_section(Reader *reader, SectionKind kind, const char *name)
{
    for (unsigned i = 0; i < reader->config->sections->len; i++) {
        reader->section = reader->config->sections->pdata[i];
        if (reader->section->kind == kind && strcmp(reader->section->name, name) == 0)
            return;
    }
    reader->section = config_add_section(reader->config, kind, name, reader->line);
}

static bool read_heading(Reader *reader, char *line, GError **error)
{
    size_t length = strlen(cut_comment(line));
    g_autofree char *inside = g_strndup(line + 1, line[length - 1] == ']' ? length - 2 : 0);
    size_t word_length = strcspn(g_strstrip(inside), BLANKS);
    g_autofree char *word = g_ascii_strdown(inside, (gssize)word_length);
    const char *name = inside + word_length + strspn(inside + word_length, BLANKS);

    if (strcmp(word, "daemon") == 0 && !*name)
        reader->section = NULL;
    else if (strcmp(word, "default") == 0 && !*name)
        enter_section(reader, SECTION_DEFAULT, name);
    else if (strcmp(word, "user") == 0 && *name)
        enter_section(reader, SECTION_USER, name);
    else if (strcmp(word, "group") == 0 && *name)
        enter_section(reader, SECTION_GROUP, name);
    else
        return fail(error, ERROR_USAGE,
                    "unknown section %s; the sections are [daemon], [default], [user NAME] and "
                    "[group NAME]",
                    line);
    return true;
}

/* GKeyFile would take \n, \r, \s and \t too, and so change a path or a pattern without a word. */
static bool has_stray_backslash(const char *text)
{
    for (; (text = strchr(text, '\\')); text += 2) {
        if (text[1] != '\\' && text[1] != ';')
            return true;
    }
    return false;
}

/* Undoes GKeyFile's escapes, and splits a list. Returns NULL for a malformed value. */
static char **unescape(const char *key, const char *value)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) cause = NULL;
    g_auto(GStrv) values = NULL;

    if (has_stray_backslash(value))
        return NULL;
    g_key_file_set_value(file, "group", "key", value);
    if (config_key_is_list(key)) {
        values = g_key_file_get_string_list(file, "group", "key", NULL, &cause);
    } else {
        values = g_new0(char *, 2);
        values[0] = g_key_file_get_string(file, "group", "key", &cause);
    }
    return cause ? NULL : g_steal_pointer(&values);
}

/* Of two values for a key, neither is more likely to be the one that was meant. */
static bool check_is_first(Reader *reader, const char *key, GError **error)
{
    char *place = g_strdup_printf("%u %s", reader->section ? reader->section->line : 0, key);
    unsigned earlier = GPOINTER_TO_UINT(g_hash_table_lookup(reader->lines, place));

    g_hash_table_insert(reader->lines, place, GUINT_TO_POINTER(reader->line));
    if (earlier && !config_key_is_list(key))
        return fail(error, ERROR_USAGE, "%s is already set on line %u; keep one of them", key,
                    earlier);
    return true;
}

static bool read_setting(Reader *reader, char *line, GError **error)
{
    char *equals = strchr(line, '=');

    if (!equals || equals == line)
        return fail(error, ERROR_USAGE, "'%s' is not of the form key = value", line);

    g_autofree char *key = g_strchomp(g_ascii_strdown(line, equals - line));
    /* In free text a # may be meant. */
    bool is_free_text = strcmp(key, "note") == 0 || g_str_has_prefix(key, "on_");
    char *value = cut_quotes(is_free_text ? equals + 1 : cut_comment(equals + 1));
    g_auto(GStrv) values = unescape(key, value);
    if (!values)
        return fail(
            error, ERROR_USAGE,
            "%s: the value is not UTF-8, or has a stray backslash; write a backslash as \\\\", key);
    for (char **each = values; *each; each++) {
        if (reader->section ? !config_section_set(reader->section, key, *each, error)
                            : !config_set(reader->config, key, g_strchug(*each), error))
            return false;
    }
    if (strcmp(key, "admin_group") == 0)
        reader->config->admin_group_line = reader->line;
    return check_is_first(reader, key, error);
}

static bool read_line(Reader *reader, char *line, GError **error)
{
    if (!*line || *line == '#' || *line == ';')
        return true;
    return *line == '[' ? read_heading(reader, line, error) : read_setting(reader, line, error);
}

/* Returns the file's text in UTF-8, with LF for every kind of line end. */
static char *read_text(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *bytes = NULL;
    gsize length = 0;

    if (!g_file_get_contents(path, &bytes, &length, &cause)) {
        error_set(error, ERROR_USAGE, "cannot read the config file: %s", cause->message);
        return NULL;
    }
    if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff")) {
        g_autofree char *wide = g_steal_pointer(&bytes);

        bytes = g_convert(wide, (gssize)length, "UTF-8", "UTF-16", NULL, &length, NULL);
    }
    if (!bytes || strlen(bytes) != length) {
        error_set(error, ERROR_USAGE, "%s is not text; save it as UTF-8", path);
        return NULL;
    }

    GString *text = g_string_new(bytes);
    g_string_replace(text, BYTE_ORDER_MARK, "", 0);
    g_string_replace(text, NO_BREAK_SPACE, " ", 0);
    g_string_replace(text, "\r\n", "\n", 0);
    return g_strdelimit(g_string_free(text, FALSE), "\r", '\n');
}

bool config_load(Config *config, const char *path, GError **error)
{
    g_autofree char *text = read_text(path, error);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {.config = config, .lines = seen};

    if (!text)
        return false;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (reader.line = 1; lines[reader.line - 1]; reader.line++) {
        if (!read_line(&reader, g_strstrip(lines[reader.line - 1]), error)) {
            g_prefix_error(error, "%s:%u: ", path, reader.line);
            return false;
        }
    }
    return true;
}
