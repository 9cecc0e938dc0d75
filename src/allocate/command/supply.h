/* The GPUs to share out, as --gpus gives them. */
#pragma once

#include "allocate/allocate.h"

typedef struct {
    unsigned n_types;
    char *names[ALLOCATE_MAX_TYPES + 1]; /* NULL-terminated */
    double gpus[ALLOCATE_MAX_TYPES];
} Supply;

/* Adds the types of "k80=8,v100=4". Clear @supply even if it fails. */
bool supply_parse(Supply *supply, const char *spec, GError **error);
void supply_clear(Supply *supply);

/* Returns the type that @name spells, in any letter case, or -1. */
int supply_find(const Supply *supply, const char *name);
