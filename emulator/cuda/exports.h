/* The table of everything that the library exports. It cannot use the ABI's prototypes. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    int since_version;
    int (*function)(void);
} Export;

extern const Export exports[];
extern const size_t n_exports;
