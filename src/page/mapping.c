/* Mappings that survive a shortened file. One thread opens and closes them; any may touch them. */
#include "page/mapping.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#define MAX_MAPPINGS 16384

/* Global, since a signal handler can reach nothing else. */
static struct {
    _Atomic(char *) start;
    size_t bytes;
} mappings[MAX_MAPPINGS];

static struct sigaction previous_action;

static void on_bus_error(int signal_number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    for (size_t i = 0; i < MAX_MAPPINGS; i++) {
        char *start = mappings[i].start;

        if (start && (uintptr_t)info->si_addr - (uintptr_t)start < mappings[i].bytes &&
            mmap(start, mappings[i].bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
            errno = saved_errno;
            return;
        }
    }
    sigaction(SIGBUS, &previous_action, NULL);
    raise(SIGBUS);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, current;

    if (sigaction(SIGBUS, &action, &current) == 0 && current.sa_sigaction != on_bus_error)
        previous_action = current;
}

void *mapping_open(int fd, size_t bytes)
{
    install_handler();
    for (size_t i = 0; i < MAX_MAPPINGS; i++) {
        if (mappings[i].start)
            continue;

        void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

        if (address == MAP_FAILED)
            return NULL;
        mappings[i].bytes = bytes;
        mappings[i].start = address;
        return address;
    }
    errno = ENOMEM;
    return NULL;
}

void mapping_close(void *address)
{
    for (size_t i = 0; i < MAX_MAPPINGS; i++) {
        if (mappings[i].start == address) {
            mappings[i].start = NULL;
            munmap(address, mappings[i].bytes);
            return;
        }
    }
}
