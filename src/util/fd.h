/* File descriptors: closing by scope and complete writes. Needs libc alone. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

/* Closes *@fd unless it is -1, sets it to -1, and keeps errno. */
static inline void fd_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

#define auto_fd __attribute__((cleanup(fd_close)))

static inline int fd_steal(int *fd)
{
    int stolen = *fd;

    *fd = -1;
    return stolen;
}

/* Returns false with errno set if not all of @data could be written. */
static inline bool fd_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t n = write(fd, (const char *)data + done, length - done);

        if (n < 0 && errno != EINTR)
            return false;
        done += n > 0 ? (size_t)n : 0;
    }
    return true;
}
