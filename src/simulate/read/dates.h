/* Dates as Slurm, scripts and spreadsheets write them. One without a zone is taken for UTC. */
#pragma once

#include "table/table.h"

typedef enum {
    DATES_UNKNOWN,
    DATES_DAY_FIRST,
    DATES_MONTH_FIRST,
} DateOrder;

/* Returns the order that a date such as 13/11/2024 in @text gives away, if one does. */
DateOrder dates_guess_order(const char *text);

/* Whether @text is meant as a date, and not as a number or a length of time. */
bool dates_resembles(const char *text);

/*
 * Reads a date with a time of day, seconds since 1970, or a spreadsheet's days since 1900, as
 * seconds since 1970. While @order is unknown, 01/02/2024 is an error.
 */
bool field_date(TableReader *table, int column, DateOrder *order, double *seconds, GError **error);
