/*
 * Output goes to a nameless file in the target's folder, so that a run that fails or is interrupted
 * leaves nothing behind, and a path that cannot be written is found before the run.
 */
#include "simulate/command/output.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"

static bool is_same_file(const char *a, const char *b)
{
    g_autofree char *whole_a = g_canonicalize_filename(a, NULL);
    g_autofree char *whole_b = g_canonicalize_filename(b, NULL);
    struct stat x, y;

    if (stat(a, &x) == 0 && stat(b, &y) == 0)
        return S_ISREG(x.st_mode) && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
    return strcmp(whole_a, whole_b) == 0;
}

static FILE *open_nameless(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_build_filename(folder, ".fairslice-XXXXXX", NULL);
    int fd = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return NULL;
    unlink(name);
    return fdopen(fd, "w+");
}

bool output_open(Output *output, const char *path, const char *const *taken, GError **error)
{
    struct stat status;

    *output = (Output){.path = path};
    if (!path)
        return true;
    if (strcmp(path, "-") == 0) {
        output->file = stdout;
        return true;
    }
    for (; *taken; taken++) {
        if (is_same_file(path, *taken))
            return fail(error, ERROR_USAGE, "writing %s would destroy %s; choose another name",
                        path, *taken);
    }

    bool exists = stat(path, &status) == 0;
    if (!*path || (exists && !S_ISREG(status.st_mode))) {
        output->file = fopen(path, "we");
    } else if (!exists || access(path, W_OK) == 0) {
        output->is_staged = true;
        output->file = open_nameless(path);
    }
    return output->file || fail(error, ERROR_USAGE, "cannot write %s: %s", path, g_strerror(errno));
}

/* Each block is given back once it is copied, so that the disk need not hold the file twice. */
static bool copy_out(FILE *from, const char *path)
{
    FILE *to = fopen(path, "we");
    char block[1 << 16];
    off_t n_copied = 0;
    size_t length;

    if (!to)
        return false;
    rewind(from);
    while ((length = fread(block, 1, sizeof block, from)) > 0 && fwrite(block, length, 1, to)) {
        (void)fallocate(fileno(from), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, n_copied,
                        (off_t)length);
        n_copied += (off_t)length;
    }

    bool is_whole = !ferror(from) && !ferror(to);
    return fclose(to) == 0 && is_whole;
}

bool output_commit(Output *output, GError **error)
{
    if (output->file && (fflush(output->file) != 0 || ferror(output->file) ||
                         (output->is_staged && !copy_out(output->file, output->path))))
        return fail_errno(error, "cannot write %s", output->path);
    return true;
}

void output_clear(Output *output)
{
    if (output->file && output->file != stdout)
        fclose(output->file);
}
