/* The table of tenants and their speeds, and the problem that it poses. */
#pragma once

#include "allocate/command/supply.h"

#define SHEET_MAX_BYTES (16 << 20)
#define SHEET_MAX_NAME_BYTES 200

typedef struct {
    char *name;
    double weight; /* 0 until a row gives one */
    GArray *rows;  /* unsigned */
} Tenant;

typedef struct {
    char *job_type; /* "" if it has no name */
    char *label;    /* "tenant", or "tenant/job type" for one of several */
    double gang;    /* 0 unless the row is one job */
} SheetRow;

typedef struct {
    const Supply *supply;
    AllocateProblem problem; /* of the arrays below */
    GArray *tenants;         /* Tenant, in the table's order */
    GArray *rows;            /* SheetRow */
    GArray *speeds;
    GArray *weights;
    GArray *demands;
    GArray *owners;
} Sheet;

/* Reads @path, or stdin for "-". @supply must outlive the result, which the caller frees. */
Sheet *sheet_read(const char *path, const Supply *supply, GError **error);
void sheet_free(Sheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)

static inline const SheetRow *sheet_row(const Sheet *sheet, unsigned row)
{
    return &g_array_index(sheet->rows, SheetRow, row);
}
