/* Finds a table's header and separator in the head of the file, and then reads it row by row. */
#include "table/table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "table/cells.h"
#include "table/lines.h"
#include "table/numbers.h"
#include "util/error.h"
#include "util/text.h"

#define MAX_TITLE_ROWS 200
#define SHOWN_WIDTH 40

struct TableReader {
    Lines lines;
    Cells cells;
    NumberStyle style;
    char *head;
    GPtrArray *headings;
    uint64_t max_rows;
    uint64_t n_rows;
    uint64_t row;
    bool ignores_surplus;
};

TableReader *table_open(const char *path, TableLimits limits, GError **error)
{
    g_autoptr(TableReader) reader = g_new0(TableReader, 1);

    cells_init(&reader->cells);
    reader->headings = g_ptr_array_new_with_free_func(g_free);
    reader->max_rows = limits.max_rows;
    if (!lines_open(&reader->lines, path, limits.max_bytes, error))
        return NULL;
    reader->head = g_utf8_make_valid(reader->lines.text->str + reader->lines.start, -1);
    return g_steal_pointer(&reader);
}

void table_close(TableReader *reader)
{
    lines_close(&reader->lines);
    cells_clear(&reader->cells);
    g_ptr_array_unref(reader->headings);
    g_free(reader->head);
    g_free(reader);
}

const char *table_head(const TableReader *reader)
{
    return reader->head;
}

bool table_same_heading(const char *a, const char *b)
{
    static const char IGNORED[] = " \n_-#";

    for (;; a++, b++) {
        a += strspn(a, IGNORED);
        b += strspn(b, IGNORED);
        if (!*a || g_ascii_tolower(*a) != g_ascii_tolower(*b))
            return !*a && !*b;
    }
}

/* Splits the row of the head that starts at @text. Returns where the next one starts. */
static const char *preview_row(Cells *cells, const char *text)
{
    do {
        size_t length = strcspn(text, "\n");

        cells_feed(cells, text, length);
        text += length + (text[length] != '\0');
    } while (cells->is_open && *text);
    cells_abandon(cells);
    return text;
}

static void learn_number_style(TableReader *reader)
{
    Cells *cells = &reader->cells;
    double number;

    reader->style = (NumberStyle){.is_comma_separated = cells->separator == ',',
                                  .doubts_points = cells->separator == ';'};
    /* The last row of the head may be cut in the middle of a number. */
    for (const char *text = reader->head; *text;) {
        text = preview_row(cells, text);
        for (unsigned i = 0; i < cells->n_cells && (*text || reader->lines.at_end); i++)
            numbers_read(cells_get(cells, (int)i), &reader->style, &number);
    }
}

void table_set_separator(TableReader *reader, char separator, bool has_quotes)
{
    reader->cells.separator = separator;
    reader->cells.has_quotes = has_quotes;
    learn_number_style(reader);
}

void table_ignore_quotes(TableReader *reader)
{
    reader->cells.has_quotes = false;
}

void table_ignore_surplus(TableReader *reader)
{
    reader->ignores_surplus = true;
}

static bool read_row(TableReader *reader, GError **error)
{
    size_t n_bytes = 0;

    reader->row++;
    do {
        g_autoptr(GError) cause = NULL;
        size_t length;
        const char *line = lines_next(&reader->lines, &length, &cause);

        if (cause) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        n_bytes += length + 1;
        if (reader->cells.is_open && (!line || n_bytes > TABLE_MAX_ROW_BYTES))
            return table_fail(reader, (int)reader->cells.n_cells, error,
                              "a quotation mark opens here and is never closed");
        if (!line)
            return false;
        cells_feed(&reader->cells, line, length);
    } while (reader->cells.is_open);
    if (reader->cells.n_filled > TABLE_MAX_COLUMNS)
        return table_fail(reader, TABLE_NO_COLUMN, error,
                          "it has more than the limit of %d columns", TABLE_MAX_COLUMNS);
    return true;
}

/* A title may be a heading by chance, so a row with more than one cell wins a tie. */
static unsigned score_header(const Cells *cells, const char *const *headings)
{
    unsigned n_found = 0;

    for (; *headings; headings++) {
        unsigned i = 0;

        while (i < cells->n_filled && i < cells->n_cells &&
               !table_same_heading(cells_get(cells, (int)i), *headings))
            i++;
        n_found += i < cells->n_filled && i < cells->n_cells;
    }
    return n_found ? 2 * n_found + (cells->n_filled > 1) : 0;
}

static bool take_header(TableReader *reader, GError **error)
{
    for (int i = 0; i < (int)reader->cells.n_filled; i++) {
        const char *heading = table_text(reader, i);
        int earlier = table_column(reader, heading);

        g_ptr_array_add(reader->headings, g_strdup(heading));
        if (earlier != TABLE_NO_COLUMN && !table_same_heading(heading, ""))
            return table_fail(reader, i, error, "column %d has the same heading", earlier + 1);
    }
    return true;
}

bool table_find_header(TableReader *reader, const char *const *headings, GError **error)
{
    unsigned best_score = 0;
    unsigned best_row = 0;
    char best_separator = ',';

    for (const char *separator = ",;\t|"; *separator; separator++) {
        const char *text = reader->head;

        reader->cells.separator = *separator;
        for (unsigned row = 1; *text && row <= MAX_TITLE_ROWS; row++) {
            text = preview_row(&reader->cells, text);
            unsigned score = score_header(&reader->cells, headings);
            if (score > best_score) {
                best_score = score;
                best_row = row;
                best_separator = *separator;
            }
        }
    }
    if (!reader->head[strspn(reader->head, " \t\n")])
        return fail(error, ERROR_USAGE, "%s is empty", reader->lines.name);
    if (best_score == 0) {
        g_autofree char *names = g_strjoinv(", ", (char **)headings);

        return fail(error, ERROR_USAGE,
                    "%s has no header: none of its first %d rows has any of the columns %s",
                    reader->lines.name, MAX_TITLE_ROWS, names);
    }
    table_set_separator(reader, best_separator, true);
    while (reader->row < best_row) {
        if (!read_row(reader, error))
            return false;
    }
    return take_header(reader, error);
}

unsigned table_n_columns(const TableReader *reader)
{
    return reader->headings->len;
}

const char *table_heading(const TableReader *reader, int column)
{
    return (unsigned)column < reader->headings->len ? reader->headings->pdata[column] : "";
}

int table_column(const TableReader *reader, const char *heading)
{
    for (unsigned i = 0; i < reader->headings->len; i++) {
        if (table_same_heading(reader->headings->pdata[i], heading))
            return (int)i;
    }
    return TABLE_NO_COLUMN;
}

/* "#1,2,3" is data: a name may start with that sign. */
static bool is_comment(const TableReader *reader)
{
    const char *first = table_text(reader, 0);

    if (reader->cells.n_filled == 1 && g_str_has_prefix(first, "```"))
        return true;
    return first[0] == '#' && (first[1] == ' ' || first[1] == '#' || reader->cells.n_filled == 1 ||
                               reader->headings->len == 0);
}

static bool repeats_header(const TableReader *reader)
{
    if (reader->cells.n_filled != reader->headings->len)
        return false;
    for (int i = 0; i < (int)reader->headings->len; i++) {
        if (!table_same_heading(table_text(reader, i), table_heading(reader, i)))
            return false;
    }
    return true;
}

bool table_next(TableReader *reader, GError **error)
{
    unsigned n_columns = reader->headings->len;

    do {
        if (!read_row(reader, error))
            return false;
    } while (reader->cells.n_filled == 0 || is_comment(reader) || repeats_header(reader));

    if (++reader->n_rows > reader->max_rows && reader->max_rows)
        return table_fail(reader, TABLE_NO_COLUMN, error,
                          "the table has more than the limit of %" PRIu64 " rows",
                          reader->max_rows);
    if (n_columns > 0 && reader->cells.n_filled > n_columns && !reader->ignores_surplus)
        return table_fail(reader, (int)reader->cells.n_filled - 1, error,
                          "the header has only %u column%s; a cell that holds a '%c' needs "
                          "quotation marks",
                          n_columns, text_plural(n_columns), reader->cells.separator);
    return true;
}

bool table_says_total(const TableReader *reader, int column)
{
    const char *text = table_text(reader, column);

    /* The first letter spares most rows the compiling of the pattern. */
    return *text && strchr("gGsStT", *text) &&
           g_regex_match_simple("^((grand |sub)?totals?|sum):?$", text, G_REGEX_CASELESS, 0);
}

uint64_t table_row(const TableReader *reader)
{
    return reader->row;
}

unsigned table_n_cells(const TableReader *reader)
{
    return reader->cells.n_cells;
}

const char *table_text(const TableReader *reader, int column)
{
    return cells_get(&reader->cells, column);
}

bool table_number(TableReader *reader, int column, double if_blank, double *number, GError **error)
{
    const char *text = table_text(reader, column);

    *number = if_blank;
    if (!*text)
        return !isnan(if_blank) || table_fail(reader, column, error, "a number is missing");

    NumberResult result = numbers_read(text, &reader->style, number);
    if (result == NUMBER_READ)
        return true;
    g_autofree char *shown = text_shorten(text, SHOWN_WIDTH);
    if (result == NUMBER_INVALID)
        return table_fail(reader, column, error, "'%s' is not a number", shown);
    return table_fail(reader, column, error,
                      "'%s' could be a decimal or thousands; write '%s0' for the decimal, or leave "
                      "the mark out",
                      shown, shown);
}

void table_error(const TableReader *reader, int column, GError **error, const char *format, ...)
{
    g_autoptr(GString) message = g_string_new(NULL);
    g_autofree char *heading = text_shorten(table_heading(reader, column), SHOWN_WIDTH);
    va_list args;

    g_string_printf(message, "%s: row %" PRIu64, reader->lines.name, reader->row);
    if (column != TABLE_NO_COLUMN)
        g_string_append_printf(message, ", column %d", column + 1);
    if (*heading)
        g_string_append_printf(message, " (%s)", heading);
    g_string_append(message, ": ");
    va_start(args, format);
    g_string_append_vprintf(message, format, args);
    va_end(args);
    error_set(error, ERROR_USAGE, "%s", message->str);
}
