/*
 * libevent takes these from glibc 2.36 where it was built there. With them here, and libevent
 * linked in, a bundle made on Debian 12 also starts on Ubuntu 22.04 and EL9.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

#if __GLIBC_PREREQ(2, 36)

void arc4random_buf(void *buf, size_t size)
{
    for (size_t n_done = 0; n_done < size;) {
        ssize_t n_read = getrandom((char *)buf + n_done, size - n_done, 0);

        if (n_read < 0 && errno != EINTR)
            abort();
        n_done += n_read > 0 ? (size_t)n_read : 0;
    }
}

uint32_t arc4random(void)
{
    uint32_t number;

    arc4random_buf(&number, sizeof number);
    return number;
}

#endif
