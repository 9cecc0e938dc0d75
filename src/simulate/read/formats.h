/* The reader of each format. */
#pragma once

#include "simulate/read/builder.h"
#include "simulate/read/fields.h"

typedef struct {
    Builder *builder;
    TableReader *table;
    const char *path;
    const char *tenant;
    bool is_merged; /* other files are read too */
    DateOrder date_order;
    uint64_t n_rows, n_gpus; /* of the rows given to source_add() so far */
} Source;

/* Each reads to the end of the file. */
typedef bool FormatReader(Source *source, GError **error);

/* The table is past its header. */
FormatReader read_native, read_sacct, read_alibaba, read_muri;

/* The table has its separator. */
FormatReader read_gavel, read_swf, read_history;

/* As builder_add(), but the error names the row, and a spreadsheet's total is no job. */
bool source_add(Source *source, const Row *row, GError **error);

/* Fails with @problem and the sacct command that makes a usable file. */
bool refuse_sacct(const Source *source, const char *problem, GError **error);
