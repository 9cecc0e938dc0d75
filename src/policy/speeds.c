#include "policy/speeds.h"

#include <math.h>

/* How much a new measurement counts against those before it. */
#define NEWS_PART 0.5

typedef struct {
    char *key;
    GList link;       /* in the queue by last use */
    double by_kind[]; /* as parts of the best; 0 where unknown */
} Entry;

struct Speeds {
    unsigned n_kinds;
    GHashTable *entries; /* from each one's key; owns them */
    GQueue by_use;
    double *sums; /* over the entries, by type */
    unsigned *counts;
    double *typical;
};

static void entry_free(void *data)
{
    Entry *entry = data;

    g_free(entry->key);
    g_free(entry);
}

Speeds *speeds_new(unsigned n_kinds)
{
    Speeds *speeds = g_new(Speeds, 1);

    *speeds = (Speeds){
        .n_kinds = n_kinds,
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
        .sums = g_new0(double, n_kinds + 1),
        .counts = g_new0(unsigned, n_kinds + 1),
        .typical = g_new0(double, n_kinds + 1),
    };
    return speeds;
}

void speeds_free(Speeds *speeds)
{
    g_hash_table_unref(speeds->entries);
    g_free(speeds->sums);
    g_free(speeds->counts);
    g_free(speeds->typical);
    g_free(speeds);
}

static bool is_known(double speed)
{
    return speed > 0 && isfinite(speed);
}

/* Adds @entry to what is typical, or with a @sign of -1 takes it out. */
static void tally(Speeds *speeds, const Entry *entry, int sign)
{
    for (unsigned kind = 0; kind < speeds->n_kinds; kind++) {
        if (!is_known(entry->by_kind[kind]))
            continue;
        speeds->sums[kind] += sign * entry->by_kind[kind];
        speeds->counts[kind] += (unsigned)sign;
        speeds->typical[kind] =
            speeds->counts[kind] ? speeds->sums[kind] / speeds->counts[kind] : 0;
    }
}

static Entry *find(Speeds *speeds, const char *key)
{
    Entry *entry = g_hash_table_lookup(speeds->entries, key);

    if (entry) {
        g_queue_unlink(&speeds->by_use, &entry->link);
        g_queue_push_tail_link(&speeds->by_use, &entry->link);
    }
    return entry;
}

static Entry *add(Speeds *speeds, const char *key)
{
    Entry *entry = g_malloc0(sizeof *entry + speeds->n_kinds * sizeof(double));

    if (speeds->by_use.length == SPEEDS_MAX_KEYS) {
        const Entry *stale = g_queue_pop_head_link(&speeds->by_use)->data;

        tally(speeds, stale, -1);
        g_hash_table_remove(speeds->entries, stale->key);
    }
    entry->key = g_strdup(key);
    entry->link.data = entry;
    g_hash_table_insert(speeds->entries, entry->key, entry);
    g_queue_push_tail_link(&speeds->by_use, &entry->link);
    return entry;
}

/* Returns what turns the unit of @from into that of @to, by the types that both know; or 0. */
static double scale_between(const Speeds *speeds, const double *from, const double *to)
{
    double from_sum = 0, to_sum = 0;

    for (unsigned kind = 0; kind < speeds->n_kinds; kind++) {
        if (is_known(from[kind]) && is_known(to[kind])) {
            from_sum += from[kind];
            to_sum += to[kind];
        }
    }
    return from_sum > 0 ? to_sum / from_sum : 0;
}

static unsigned count_known(const Speeds *speeds, const double *by_kind)
{
    unsigned count = 0;

    for (unsigned kind = 0; kind < speeds->n_kinds; kind++)
        count += is_known(by_kind[kind]);
    return count;
}

void speeds_note(Speeds *speeds, const char *key, const double *measured)
{
    if (count_known(speeds, measured) < 2)
        return;

    Entry *entry = find(speeds, key);
    entry = entry ? entry : add(speeds, key);
    tally(speeds, entry, -1);

    double scale = scale_between(speeds, measured, entry->by_kind), best = 0;
    for (unsigned kind = 0; kind < speeds->n_kinds; kind++) {
        double *kept = &entry->by_kind[kind];

        /* With no type in common the two cannot be compared, and the newer holds. */
        if (scale == 0)
            *kept = is_known(measured[kind]) ? measured[kind] : 0;
        else if (is_known(measured[kind]))
            *kept += (*kept > 0 ? NEWS_PART : 1) * (scale * measured[kind] - *kept);
        best = MAX(best, *kept);
    }
    for (unsigned kind = 0; kind < speeds->n_kinds; kind++)
        entry->by_kind[kind] /= best;
    tally(speeds, entry, 1);
}

bool speeds_complete(Speeds *speeds, const char *key, double *known)
{
    const Entry *entry = find(speeds, key);
    bool has_filled = false;

    if (!entry)
        return false;

    double scale = count_known(speeds, known) ? scale_between(speeds, entry->by_kind, known) : 1;
    for (unsigned kind = 0; kind < speeds->n_kinds; kind++) {
        if (!is_known(known[kind]) && is_known(scale * entry->by_kind[kind])) {
            known[kind] = scale * entry->by_kind[kind];
            has_filled = true;
        }
    }
    return has_filled;
}

const double *speeds_typical(const Speeds *speeds)
{
    return speeds->typical;
}
