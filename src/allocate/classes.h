/* Numbers the distinct vectors among many, in the order in which they first come. */
#pragma once

#include <glib.h>

typedef struct {
    unsigned width;
    unsigned n_classes;
    double *keys; /* by class, @width numbers each */
    unsigned *slots;
    unsigned n_slots;
} Classes;

/* With room for @n_most distinct vectors. */
Classes classes_new(unsigned width, unsigned n_most);
void classes_clear(Classes *classes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Classes, classes_clear)

/* Returns the class of the vectors with the very bits of @key, which may be a new one. */
unsigned classes_add(Classes *classes, const double *key);
