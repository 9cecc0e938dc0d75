/* The file is the struct as it lies in memory. */
#include "state.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool state_load(const char *path, State *state)
{
    FILE *file = fopen(path, "re");
    uint64_t seed = state->seed;

    if (!file && errno == ENOENT)
        return false;
    if (!file)
        err(2, "cannot read %s", path);
    if (fread(state, sizeof *state, 1, file) != 1 || fgetc(file) != EOF || state->seed != seed)
        errx(2, "%s was not saved by a run with this seed; remove it, or name another file", path);
    fclose(file);
    return true;
}

void state_save(const char *path, const State *state)
{
    char *draft = NULL;
    FILE *file = asprintf(&draft, "%s.new", path) < 0 ? NULL : fopen(draft, "we");

    if (!file || fwrite(state, sizeof *state, 1, file) != 1 || fflush(file) != 0 ||
        fsync(fileno(file)) < 0 || fclose(file) != 0 || rename(draft, path) < 0)
        err(1, "cannot write %s", path);
    free(draft);
}
