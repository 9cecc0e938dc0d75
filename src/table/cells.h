/* Splits lines into the cells of one row. */
#pragma once

#include <csv.h>

#include "table/table.h"

typedef struct {
    char separator; /* ' ' for any run of white space */
    bool has_quotes;
    struct csv_parser parser;
    bool is_open; /* a quoted cell runs on into the next line */
    GString *text;
    unsigned n_cells;  /* at most TABLE_MAX_COLUMNS */
    unsigned n_filled; /* up to the last that is not empty, however many there are */
    unsigned n_seen;
    unsigned starts[TABLE_MAX_COLUMNS];
} Cells;

void cells_init(Cells *cells);
void cells_clear(Cells *cells);

/* Starts a new row with @line, or goes on with the row if it is open. */
void cells_feed(Cells *cells, const char *line, size_t length);

/* Ends an open row. */
void cells_abandon(Cells *cells);

static inline const char *cells_get(const Cells *cells, int column)
{
    return (unsigned)column < cells->n_cells ? cells->text->str + cells->starts[column] : "";
}
