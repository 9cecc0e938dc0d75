/* libcsv takes the lines that have quotation marks. The rest, nearly all, are split in one pass. */
#include "table/cells.h"

#include <string.h>

#include "table/lines.h"

static bool is_blank(gunichar c)
{
    return g_unichar_isspace(c) || c == 0xfeff || c == 0x200b;
}

static void append_foreign(GString *text, const char *cell, size_t length)
{
    g_autofree char *raw = g_strndup(cell, length);
    g_autofree char *valid = lines_to_utf8(raw);
    const char *start = valid;
    const char *end = valid + strlen(valid);

    while (start < end && is_blank(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    while (start < end && is_blank(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    g_string_append_len(text, start, end - start);
}

static void on_cell(void *data, size_t length, void *user_data)
{
    Cells *cells = user_data;
    const char *cell = data;
    size_t start = cells->text->len;
    unsigned char bits = 0;

    while (length > 0 && g_ascii_isspace(cell[length - 1]))
        length--;
    for (; length > 0 && g_ascii_isspace(*cell); length--)
        cell++;
    for (size_t i = 0; i < length; i++)
        bits |= (unsigned char)cell[i];
    if (bits & 0x80)
        append_foreign(cells->text, cell, length);
    else
        g_string_append_len(cells->text, cell, (gssize)length);

    cells->n_seen++;
    if (cells->text->len > start)
        cells->n_filled = cells->n_seen;
    if (cells->n_cells < TABLE_MAX_COLUMNS)
        cells->starts[cells->n_cells++] = start;
    g_string_append_c(cells->text, '\0');
}

static void on_row_end(int terminator, void *user_data)
{
    ((Cells *)user_data)->is_open = false;
}

void cells_init(Cells *cells)
{
    *cells = (Cells){.separator = ',', .has_quotes = true, .text = g_string_new(NULL)};
    csv_init(&cells->parser, 0);
    csv_set_realloc_func(&cells->parser, g_realloc);
    csv_set_free_func(&cells->parser, g_free);
    csv_set_blk_size(&cells->parser, 4096);
}

void cells_clear(Cells *cells)
{
    csv_free(&cells->parser);
    g_string_free(cells->text, TRUE);
}

static void split_plain(Cells *cells, const char *line, size_t length)
{
    const char *end = line + length;

    for (const char *cell = line; cell <= end;) {
        const char *stop = cell;

        while (stop < end && *stop != cells->separator &&
               (cells->separator != ' ' || *stop != '\t'))
            stop++;
        if (stop > cell || cells->separator != ' ')
            on_cell((char *)cell, stop - cell, cells);
        cell = stop + 1;
    }
}

void cells_feed(Cells *cells, const char *line, size_t length)
{
    if (!cells->is_open) {
        g_string_truncate(cells->text, 0);
        cells->n_cells = cells->n_filled = cells->n_seen = 0;
        if (!cells->has_quotes || cells->separator == ' ' || !memchr(line, '"', length)) {
            split_plain(cells, line, length);
            return;
        }
    }
    cells->is_open = true;
    csv_set_delim(&cells->parser, cells->separator);
    csv_parse(&cells->parser, line, length, on_cell, on_row_end, cells);
    csv_parse(&cells->parser, "\n", 1, on_cell, on_row_end, cells);
}

void cells_abandon(Cells *cells)
{
    csv_fini(&cells->parser, on_cell, on_row_end, cells);
    cells->is_open = false;
}
