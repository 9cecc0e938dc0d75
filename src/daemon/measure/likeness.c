#include "daemon/measure/likeness.h"

#include <string.h>

#include "util/units.h"

#define MAX_WORDS 4096
/* So that a likeness is exact in any reader of JSON. */
#define LIKENESS_BYTES 6

/* A sweep varies seeds and rates, as in 7 or 3e-4. The 50 of resnet50 is no such number. */
static void add_words(GChecksum *sum, const char *text, const char *separators)
{
    g_auto(GStrv) words = g_strsplit_set(text ? text : "", separators, MAX_WORDS);
    double number;

    for (char **word = words; *word; word++) {
        if (!number_parse(*word, &number))
            g_checksum_update(sum, (const guchar *)*word, (gssize)strlen(*word) + 1);
    }
}

int64_t likeness_of(const char *name, unsigned n_gpus, const Launch *launch)
{
    if (n_gpus == 0)
        return 0;

    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32], count = (guint8)n_gpus;
    gsize size = sizeof digest;
    int64_t likeness = 1;

    g_checksum_update(sum, &count, 1);
    add_words(sum, name, " -_");
    add_words(sum, launch->folder, "");
    add_words(sum, launch->script, " =\t\n");
    for (unsigned i = 0; launch->argv[i] && i < MAX_WORDS; i++)
        add_words(sum, launch->argv[i], " =\t\n");
    g_checksum_get_digest(sum, digest, &size);
    for (int i = 0; i < LIKENESS_BYTES; i++)
        likeness = likeness << 8 | digest[i];
    return likeness;
}
