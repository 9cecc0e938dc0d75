/*
 * Reads tables as people and spreadsheets save them, a row at a time: plain or gzip; UTF-8, UTF-16
 * or Windows-1252; any line ending; cells parted by , ; tab or |; decimal points or commas; titles
 * above the header; blank rows; '#' comments; headings in any letter case.
 *
 * Rows are numbered as a spreadsheet shows them. Errors are ERROR_USAGE, and name the file, the row
 * and the column. Link table_dep.
 *
 *     while (table_next(reader, &error))
 *         use(table_text(reader, column));
 *     if (error) ...
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define TABLE_MAX_COLUMNS 1024
#define TABLE_MAX_ROW_BYTES (1 << 20)
#define TABLE_HEAD_BYTES (1 << 16) /* the header lies within these */
#define TABLE_NO_COLUMN (-1)

typedef struct TableReader TableReader;

typedef struct {
    uint64_t max_bytes; /* after decompression; 0 for no limit */
    uint64_t max_rows;  /* that are not blank, below the header; 0 for no limit */
} TableLimits;

/* Opens @path, or stdin for "-". The caller closes it. */
TableReader *table_open(const char *path, TableLimits limits, GError **error);
void table_close(TableReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableReader, table_close)

/* The start of the file as UTF-8, up to about TABLE_HEAD_BYTES, for telling formats apart. */
const char *table_head(const TableReader *reader);

/*
 * Finds the header and the separator: the row that has most of the NULL-terminated @headings, and
 * at least one. Reading goes on below it. If it fails, another call may try other headings.
 */
bool table_find_header(TableReader *reader, const char *const *headings, GError **error);

/*
 * Instead, for a file with no header. A @separator of ' ' means any run of spaces and tabs. Unless
 * @has_quotes, a quotation mark is an ordinary character, and each line is a row.
 */
void table_set_separator(TableReader *reader, char separator, bool has_quotes);

/* After table_find_header(): for formats such as sacct's, which never quote. */
void table_ignore_quotes(TableReader *reader);

/* For a last column of free text that is not quoted: it is cut at its first separator. */
void table_ignore_surplus(TableReader *reader);

unsigned table_n_columns(const TableReader *reader);
const char *table_heading(const TableReader *reader, int column);

/* Returns the column, or TABLE_NO_COLUMN. Letter case, spaces, '_' and '-' do not count. */
int table_column(const TableReader *reader, const char *heading);

/* Whether two headings are the same in that sense. */
bool table_same_heading(const char *a, const char *b);

/*
 * Goes to the next row that is not blank, a comment or the header again. Returns false at the end,
 * or with @error set. A row with text beyond the header's last column is an error.
 */
bool table_next(TableReader *reader, GError **error);

uint64_t table_row(const TableReader *reader);
unsigned table_n_cells(const TableReader *reader);

/* The cell as valid UTF-8, trimmed, until the next row; "" if the row or table lacks @column. */
const char *table_text(const TableReader *reader, int column);

/* Whether the cell is a word that spreadsheets put before a row of sums. */
bool table_says_total(const TableReader *reader, int column);

/*
 * Reads a finite number, with a sign, an exponent or grouped thousands if it has them. An empty
 * cell gives @if_blank, or an error if that is NAN. Where 1,234 could be either, as could 1.234
 * between semicolons, the other numbers of the file decide, and failing that it is an error.
 */
bool table_number(TableReader *reader, int column, double if_blank, double *number, GError **error);

/* Sets "FILE: row R, column C (heading): MESSAGE" for this row, or no column for TABLE_NO_COLUMN.
 */
void table_error(const TableReader *reader, int column, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
#define table_fail(...) (table_error(__VA_ARGS__), false)
