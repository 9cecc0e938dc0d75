/* Open addressing over one array of keys: nothing is allocated for each vector. */
#include "allocate/classes.h"

#include <string.h>

#include "allocate/vectors.h"

Classes classes_new(unsigned width, unsigned n_most)
{
    unsigned n_slots = 2U << g_bit_storage(n_most);

    return (Classes){
        .width = width,
        .keys = g_new(double, (size_t)width *n_most + 1),
        .slots = g_new0(unsigned, n_slots),
        .n_slots = n_slots,
    };
}

void classes_clear(Classes *classes)
{
    g_free(classes->keys);
    g_free(classes->slots);
}

unsigned classes_add(Classes *classes, const double *key)
{
    size_t width = classes->width;

    for (guint64 hash = vector_hash(key, width, 0);; hash++) {
        unsigned *slot = &classes->slots[hash & (classes->n_slots - 1)];

        if (*slot == 0) {
            memcpy(classes->keys + classes->n_classes * width, key, width * sizeof *key);
            *slot = ++classes->n_classes;
            return *slot - 1;
        }
        if (memcmp((const char *)(classes->keys + (*slot - 1) * width), (const char *)key,
                   width * sizeof *key) == 0)
            return *slot - 1;
    }
}
