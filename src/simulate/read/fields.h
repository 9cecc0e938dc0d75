/*
 * The kinds of cell that traces have. Each function reads the present row of @table, and its error
 * names the cell. Throughout this folder, a GError ** may not be NULL.
 */
#pragma once

#include "table/table.h"
#include "util/error.h"
#include "util/units.h"

#define FIELD_MAX_AMOUNT 1e15

/* Reads a number that is not negative. A blank is @if_blank, or an error if that is NAN. */
bool field_amount(TableReader *table, int column, double if_blank, double *amount, GError **error);

/* Reads a whole number that is not negative. */
bool field_count(TableReader *table, int column, unsigned *count, GError **error);

/* Reads seconds, [D-]H:M:S, or a number with s, m, h or d. A blank is 0. */
bool field_seconds(TableReader *table, int column, double *seconds, GError **error);

/*
 * Reads a size such as 8G into @bytes, or a percentage into @fraction. A blank is 0. A bare number
 * counts @unit_bytes. If that is 0 it is MiB or bytes, whichever a GPU could hold; and below the
 * size of a context, where GiB may have been meant, it is an error.
 */
bool field_memory(TableReader *table, int column, uint64_t unit_bytes, uint64_t *bytes,
                  double *fraction, GError **error);

/* What a column's earlier bare numbers say about its scale. It starts out zeroed. */
typedef struct {
    bool is_percent; /* by its heading */
    bool has_fractions;
    bool has_percents;
} PartScale;

/*
 * Reads 0.35, 35% or 35 as a part of one. A blank is 1. Bare numbers on both sides of 1 are an
 * error, and so is a bare 1 among percentages.
 */
bool field_part(TableReader *table, int column, PartScale *scale, double *part, GError **error);

/* Returns the column of utilisations, or TABLE_NO_COLUMN, and sets @scale by its heading. */
int find_utilisation(const TableReader *table, PartScale *scale);

/* Returns the first of the NULL-terminated headings that @table has, or TABLE_NO_COLUMN. */
int find_column(const TableReader *table, ...) G_GNUC_NULL_TERMINATED;

/* Fails, naming it, if one of the NULL-terminated @headings is missing. */
bool require_columns(const TableReader *table, const char *const *headings, GError **error);

bool starts_as_json(const TableReader *table);

/* Returns a table whose keys are strings in any letter case. */
GHashTable *caseless_table_new(GDestroyNotify free_key, GDestroyNotify free_value);
