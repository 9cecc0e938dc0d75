/* Numbers with units. Bare numbers are left to the table reader, which knows the file's style. */
#include "simulate/read/fields.h"

#include <math.h>
#include <string.h>

#include "policy/placement.h"

#define MAX_COUNT 1e9
#define LEAST_PART 0.001

bool field_amount(TableReader *table, int column, double if_blank, double *amount, GError **error)
{
    if (!table_number(table, column, if_blank, amount, error))
        return false;
    if (*table_text(table, column) && (*amount < 0 || *amount > FIELD_MAX_AMOUNT))
        return table_fail(table, column, error, "%g is %s", *amount,
                          *amount < 0 ? "negative" : "too large");
    return true;
}

bool field_count(TableReader *table, int column, unsigned *count, GError **error)
{
    double amount = 0;

    if (!field_amount(table, column, NAN, &amount, error))
        return false;
    if (amount != floor(amount))
        return table_fail(table, column, error, "%g is not a whole number", amount);
    *count = (unsigned)fmin(amount, MAX_COUNT);
    return true;
}

/* Returns the cell without spaces, and with a decimal point for a comma that cannot be grouping. */
static char *compact_text(const TableReader *table, int column)
{
    GString *text = g_string_new(table_text(table, column));

    g_string_replace(text, "\u00a0", "", 0);
    g_string_replace(text, " ", "", 0);

    char *comma = strchr(text->str, ',');
    if (comma && strspn(comma + 1, "0123456789") != 3)
        *comma = '.';
    return g_string_free(text, FALSE);
}

static char last_character(const TableReader *table, int column)
{
    const char *text = table_text(table, column);

    return *text ? text[strlen(text) - 1] : '\0';
}

bool field_seconds(TableReader *table, int column, double *seconds, GError **error)
{
    const char *colon = strchr(table_text(table, column), ':');

    if (!colon && !g_ascii_isalpha(last_character(table, column)))
        return field_amount(table, column, 0, seconds, error);

    g_autofree char *text = compact_text(table, column);
    if (colon && !strchr(colon + 1, ':'))
        return table_fail(table, column, error,
                          "'%.40s' could be hours or minutes; write seconds or H:M:S", text);
    return duration_parse(text, seconds, NULL) ||
           table_fail(table, column, error, "'%.40s' is not a time; write seconds or H:M:S",
                      table_text(table, column));
}

static bool read_percent(TableReader *table, int column, double *part, GError **error)
{
    g_autofree char *text = compact_text(table, column);

    text[strlen(text) - 1] = '\0';
    if (!number_parse(text, part) || *part > 100)
        return table_fail(table, column, error, "'%.40s%%' is not a percentage up to 100", text);
    *part /= 100;
    return true;
}

bool field_memory(TableReader *table, int column, uint64_t unit_bytes, uint64_t *bytes,
                  double *fraction, GError **error)
{
    char last = last_character(table, column);
    double amount = 0;

    *bytes = 0;
    *fraction = 0;
    if (last == '%')
        return read_percent(table, column, fraction, error);
    if (g_ascii_isalpha(last)) {
        g_autofree char *text = compact_text(table, column);
        g_autoptr(GError) cause = NULL;

        return size_parse(text, bytes, &cause) ||
               table_fail(table, column, error, "%.200s", cause->message);
    }
    if (!field_amount(table, column, 0, &amount, error))
        return false;
    if (!unit_bytes && amount > 0 && amount * MIB < PLACEMENT_CONTEXT_BYTES)
        return table_fail(table, column, error,
                          "%g has no unit; write %gG, %gM or a percentage of the GPU", amount,
                          amount, amount);
    if (!unit_bytes)
        unit_bytes = amount > MIB ? 1 : MIB;
    *bytes = (uint64_t)fmin(amount * (double)unit_bytes, (double)MAX_SIZE_BYTES);
    return true;
}

static bool read_bare_part(TableReader *table, int column, PartScale *scale, double *part,
                           GError **error)
{
    if (!field_amount(table, column, NAN, part, error))
        return false;
    if (*part > 100)
        return table_fail(table, column, error, "%g is more than 100%%", *part);
    scale->has_fractions |= *part > 0 && *part <= 1;
    scale->has_percents |= *part > 1;
    if (!scale->is_percent && scale->has_fractions && scale->has_percents)
        return table_fail(table, column, error,
                          "%g and an earlier row disagree on whether these are fractions or "
                          "percentages; add %% to each, or _pct to the heading",
                          *part);
    if (scale->is_percent || scale->has_percents)
        *part /= 100;
    return true;
}

bool field_part(TableReader *table, int column, PartScale *scale, double *part, GError **error)
{
    char last = last_character(table, column);

    *part = 1;
    if (last && !(last == '%' ? read_percent(table, column, part, error)
                              : read_bare_part(table, column, scale, part, error)))
        return false;
    *part = fmax(*part, LEAST_PART);
    return true;
}

int find_column(const TableReader *table, ...)
{
    int column = TABLE_NO_COLUMN;
    const char *heading;
    va_list headings;

    va_start(headings, table);
    while (column == TABLE_NO_COLUMN && (heading = va_arg(headings, const char *)))
        column = table_column(table, heading);
    va_end(headings);
    return column;
}

int find_utilisation(const TableReader *table, PartScale *scale)
{
    int column = find_column(table, "gpu_util_pct", "utilisation_pct", "utilization_pct", NULL);

    *scale = (PartScale){.is_percent = column != TABLE_NO_COLUMN};
    return scale->is_percent ? column : find_column(table, "utilisation", "utilization", NULL);
}

bool require_columns(const TableReader *table, const char *const *headings, GError **error)
{
    for (const char *const *heading = headings; *heading; heading++) {
        if (table_column(table, *heading) != TABLE_NO_COLUMN)
            continue;

        g_autofree char *all = g_strjoinv(", ", (char **)headings);
        return table_fail(table, TABLE_NO_COLUMN, error,
                          "the header lacks the column %s; it needs %s", *heading, all);
    }
    return true;
}

bool starts_as_json(const TableReader *table)
{
    return g_regex_match_simple("\\A\\s*(\\{\\s*[\"}]|\\[\\s*[{\\]])", table_head(table), 0, 0);
}

static guint hash_caseless(gconstpointer key)
{
    guint hash = 5381;

    for (const char *c = key; *c; c++)
        hash = hash * 33 + (unsigned char)g_ascii_tolower(*c);
    return hash;
}

static gboolean equal_caseless(gconstpointer a, gconstpointer b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

GHashTable *caseless_table_new(GDestroyNotify free_key, GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_caseless, equal_caseless, free_key, free_value);
}
