/* A table of counted rows. A job without a name has a row of its own. */
#include "simulate/schedulers/samples.h"

#include "allocate/shares.h"

typedef struct {
    const char *name;
    unsigned user;
    unsigned n_gpus;
} Likeness;

struct Samples {
    GHashTable *rows;
};

static guint hash_likeness(const void *data)
{
    const Likeness *likeness = data;

    return g_direct_hash(likeness->name) + 31 * likeness->user + 1021 * likeness->n_gpus;
}

static gboolean is_alike(const void *a, const void *b)
{
    const Likeness *first = a, *second = b;

    return first->name == second->name && first->user == second->user &&
           first->n_gpus == second->n_gpus;
}

Samples *samples_new(void)
{
    Samples *samples = g_new(Samples, 1);

    samples->rows = g_hash_table_new_full(hash_likeness, is_alike, g_free, g_rc_box_release);
    return samples;
}

void samples_free(Samples *samples)
{
    g_hash_table_unref(samples->rows);
    g_free(samples);
}

double *samples_acquire(Samples *samples, const SimJob *job)
{
    Likeness likeness = {job->name, job->user, job->n_gpus};
    double *row = job->name ? g_hash_table_lookup(samples->rows, &likeness) : NULL;

    if (row)
        return g_rc_box_acquire(row);
    row = g_rc_box_alloc0(CLUSTER_MAX_TYPES * sizeof *row);
    if (job->name)
        g_hash_table_insert(samples->rows, g_memdup2(&likeness, sizeof likeness),
                            g_rc_box_acquire(row));
    return row;
}

void samples_release(double *row)
{
    g_rc_box_release(row);
}

void samples_for_shares(const double *row, const SimJob *job, unsigned n_types, double *written)
{
    for (unsigned type = 0; type < n_types; type++) {
        if (sim_job_allows(job, type))
            written[type] = row[type] > 0 ? row[type] : SHARES_UNKNOWN;
        else
            written[type] = 0;
    }
}
