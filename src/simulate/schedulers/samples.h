/* The speeds that sampling has shown. Jobs of one user, name and size are taken to be alike. */
#pragma once

#include "simulate/world.h"

typedef struct Samples Samples;

Samples *samples_new(void);
void samples_free(Samples *samples);

/* Returns the job's row, by type, with 0 for unknown. Give it back with samples_release(). */
double *samples_acquire(Samples *samples, const SimJob *job);
void samples_release(double *row);

/* Writes @row as shares_solve() wants it: 0 where @job cannot run, else known or unknown. */
void samples_for_shares(const double *row, const SimJob *job, unsigned n_types, double *written);
