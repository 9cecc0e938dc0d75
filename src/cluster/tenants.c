#include "cluster/tenants.h"

#include "allocate/shares.h"
#include "table/table.h"
#include "util/error.h"
#include "util/units.h"

#define MAX_BYTES (16 * MIB)
#define LEAST_WEIGHT 1e-3
#define MOST_WEIGHT 1e3

struct Tenants {
    GPtrArray *headings; /* by column */
    GHashTable *speeds;  /* from "TENANT\nJOB_TYPE" to a speed for each column */
    GHashTable *weights; /* from a tenant */
};

static const double *find_row(const Tenants *tenants, const char *tenant, const char *job_type)
{
    g_autofree char *key = g_strconcat(tenant, "\n", job_type, NULL);

    return g_hash_table_lookup(tenants->speeds, key);
}

static bool read_row(Tenants *tenants, TableReader *table, GError **error)
{
    int name = table_column(table, "tenant"), kind = table_column(table, "job_type");
    int weight = table_column(table, "weight");
    const char *tenant = table_text(table, name), *job_type = table_text(table, kind);
    g_autofree double *cells = g_new0(double, tenants->headings->len);

    if (!*tenant || find_row(tenants, tenant, job_type))
        return table_fail(table, name, error, "%s", *tenant ? "it is listed twice" : "it is blank");
    for (int column = 0; column < (int)tenants->headings->len; column++) {
        if (column == name || column == kind)
            continue;
        if (!table_number(table, column, column == weight, &cells[column], error))
            return false;
        if (cells[column] < 0)
            return table_fail(table, column, error, "it is negative");
    }
    if (*table_text(table, weight)) {
        if (cells[weight] < LEAST_WEIGHT || cells[weight] > MOST_WEIGHT)
            return table_fail(table, weight, error, "it is not between %g and %g", LEAST_WEIGHT,
                              MOST_WEIGHT);
        g_hash_table_insert(tenants->weights, g_strdup(tenant),
                            g_memdup2(&cells[weight], sizeof *cells));
    }
    g_hash_table_insert(tenants->speeds, g_strconcat(tenant, "\n", job_type, NULL),
                        g_steal_pointer(&cells));
    return true;
}

static bool read_table(Tenants *tenants, const char *path, GError **error)
{
    g_autoptr(TableReader) table =
        table_open(path, (TableLimits){MAX_BYTES, ALLOCATE_MAX_ROWS}, error);
    GError *cause = NULL;

    if (!table || !table_find_header(table, (const char *[]){"tenant", NULL}, error))
        return false;
    for (int column = 0; column < (int)table_n_columns(table); column++)
        g_ptr_array_add(tenants->headings, g_strdup(table_heading(table, column)));
    while (table_next(table, &cause) && read_row(tenants, table, &cause))
        continue;
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

Tenants *tenants_load(const char *path, GError **error)
{
    g_autoptr(Tenants) tenants = g_new(Tenants, 1);

    *tenants = (Tenants){
        g_ptr_array_new_with_free_func(g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    return !path || read_table(tenants, path, error) ? g_steal_pointer(&tenants) : NULL;
}

void tenants_free(Tenants *tenants)
{
    g_ptr_array_unref(tenants->headings);
    g_hash_table_unref(tenants->speeds);
    g_hash_table_unref(tenants->weights);
    g_free(tenants);
}

const char *tenants_type(const Tenants *tenants, unsigned i)
{
    for (unsigned column = 0; column < tenants->headings->len; column++) {
        const char *heading = tenants->headings->pdata[column];

        if (*heading && !table_same_heading(heading, "tenant") &&
            !table_same_heading(heading, "job_type") && !table_same_heading(heading, "weight") &&
            i-- == 0)
            return heading;
    }
    return NULL;
}

double tenants_weight(const Tenants *tenants, const char *tenant)
{
    const double *weight = g_hash_table_lookup(tenants->weights, tenant);

    return weight ? *weight : 1;
}

double tenants_speed(const Tenants *tenants, const char *tenant, const char *job_type,
                     const char *type)
{
    const double *row = find_row(tenants, tenant, job_type);

    row = row ? row : find_row(tenants, "*", job_type);
    row = row ? row : find_row(tenants, tenant, "");
    for (unsigned column = 0; row && column < tenants->headings->len; column++) {
        if (table_same_heading(tenants->headings->pdata[column], type))
            return row[column];
    }
    return SHARES_UNKNOWN;
}
