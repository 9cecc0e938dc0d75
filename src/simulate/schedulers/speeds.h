/* The speeds that sampling has shown. Jobs of one user, name and size are taken to be alike. */
#pragma once

#include "simulate/world.h"

typedef struct Speeds Speeds;

Speeds *speeds_new(void);
void speeds_free(Speeds *speeds);

/* Returns the job's row, by type, with 0 for unknown. Give it back with speeds_release(). */
double *speeds_acquire(Speeds *speeds, const SimJob *job);
void speeds_release(double *row);

/* Writes @row as shares_solve() wants it: 0 where @job cannot run, else known or unknown. */
void speeds_for_shares(const double *row, const SimJob *job, unsigned n_types, double *written);
