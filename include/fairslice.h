/*
 * What a job may tell fairslice. For C and C++; there is nothing to link. Outside a job it does
 * nothing.
 */
#ifndef FAIRSLICE_H
#define FAIRSLICE_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Says that @done of the whole job's @total steps are finished, in any unit. It takes a few
 * microseconds, may be called from any thread, and keeps errno. A report that cannot be written,
 * as on a full disk, is dropped. Call it from one rank only.
 */
static inline void fairslice_progress(double done, double total)
{
    const char *path = getenv("FAIRSLICE_PROGRESS");
    int saved_errno = errno;
    FILE *file = path && total > 0 && done >= 0 ? fopen(path, "r+e") : NULL;

    if (file) {
        /* One width, so that it covers the last line, and no decimal mark, which locales change. */
        fprintf(file, "%13.0f/1000000000000\n", done < total ? 1e12 * (done / total) : 1e12);
        fclose(file);
    }
    errno = saved_errno;
}

#endif
