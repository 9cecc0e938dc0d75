/* Numbers as spreadsheets write them in different countries. */
#pragma once

#include <stdbool.h>

/* What the numbers of a file have shown of its habits. */
typedef struct {
    bool has_decimal_point;
    bool has_decimal_comma;
    bool is_comma_separated;
    bool doubts_points; /* 1.234 is a decimal only if another number shows a decimal point */
} NumberStyle;

typedef enum {
    NUMBER_READ,
    NUMBER_INVALID,
    NUMBER_AMBIGUOUS, /* 1,234 or 1.234, where @style does not settle which mark that is */
} NumberResult;

/* Reads @text, and notes in @style a decimal mark that could be nothing else. */
NumberResult numbers_read(const char *text, NumberStyle *style, double *number);
