/* Arithmetic on one row of a problem. */
#pragma once

#include <glib.h>
#include <stdbool.h>

static inline double vector_dot(const double *a, const double *b, unsigned n)
{
    double sum = 0;

    for (unsigned i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

static inline double vector_sum(const double *a, unsigned n)
{
    double sum = 0;

    for (unsigned i = 0; i < n; i++)
        sum += a[i];
    return sum;
}

/* Returns the index of the first of the largest. */
static inline unsigned vector_largest(const double *a, unsigned n)
{
    unsigned largest = 0;

    for (unsigned i = 1; i < n; i++) {
        if (a[i] > a[largest])
            largest = i;
    }
    return largest;
}

/* Lists the indices of the positive entries, largest first, and returns how many there are. */
static inline unsigned vector_rank(const double *a, unsigned n, unsigned char *order)
{
    unsigned n_ranked = 0;

    for (unsigned i = 0; i < n; i++) {
        if (a[i] <= 0)
            continue;

        unsigned place = n_ranked++;
        for (; place > 0 && a[order[place - 1]] < a[i]; place--)
            order[place] = order[place - 1];
        order[place] = i;
    }
    return n_ranked;
}

/* Hashes the bits, so 0 and -0 differ. */
static inline guint64 vector_hash(const double *a, unsigned n, guint64 hash)
{
    for (unsigned i = 0; i < n; i++) {
        union {
            double number;
            guint64 bits;
        } entry = {a[i]};

        hash = (hash ^ entry.bits) * G_GUINT64_CONSTANT(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}
