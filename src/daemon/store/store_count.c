/* The number has a fixed width, so it is overwritten in place and needs no room on a full disk. */
#include "daemon/store/store_count.h"

#include <fcntl.h>
#include <glib.h>

#include "util/fd.h"

#define N_DIGITS 18

struct StoreCount {
    char *path;
    int fd; /* -1 until the first write */
};

StoreCount *store_count_new(const char *store_path)
{
    StoreCount *count = g_new(StoreCount, 1);

    *count = (StoreCount){g_strconcat(store_path, STORE_COUNT_SUFFIX, NULL), -1};
    return count;
}

void store_count_free(StoreCount *count)
{
    fd_close(&count->fd);
    g_free(count->path);
    g_free(count);
}

int64_t store_count_read(const StoreCount *count)
{
    auto_fd int fd = open(count->path, O_RDONLY | O_CLOEXEC);
    char text[N_DIGITS + 1] = {0};
    int64_t n_commits = 0;

    if (fd < 0 || read(fd, text, N_DIGITS) != N_DIGITS ||
        !g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, &n_commits, NULL))
        return 0;
    return n_commits;
}

void store_count_write(StoreCount *count, int64_t n_commits)
{
    char line[N_DIGITS + 2];

    g_snprintf(line, sizeof line, "%0*" G_GINT64_FORMAT "\n", N_DIGITS, n_commits);
    if (count->fd < 0)
        count->fd = open(count->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (count->fd >= 0 && pwrite(count->fd, line, N_DIGITS + 1, 0) < 0)
        fd_close(&count->fd);
}
