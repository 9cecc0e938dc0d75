/*
 * Opening the state file, and knowing which processes are alive.
 *
 * Locks are taken as the process's own, which a forked child does not inherit. Closing any
 * descriptor of the file would drop them, so a connection is never closed. They are tested as an
 * open file's, which also sees the caller's own: NVML may be loaded beside libcuda.
 */
#include "machine/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Set in an owner while the slot still holds its last owner's data. No lock is that far out. */
#define CLAIMING (UINT64_C(1) << 62)

/* A process's forks share a lock on the byte that is this far beyond its own. */
#define FORKS_OFFSET (UINT64_C(1) << 48)

static struct flock byte_lock(short type, uint64_t offset)
{
    return (struct flock){.l_type = type, .l_start = (off_t)offset, .l_len = 1};
}

bool machine_read_header(int fd, MachineHeader *header)
{
    struct stat status;

    if (pread(fd, header, sizeof *header, 0) != sizeof *header || fstat(fd, &status) != 0)
        return false;
    if (header->magic != MACHINE_MAGIC || header->n_gpus > MAX_GPUS ||
        (size_t)status.st_size != machine_file_bytes(header->n_gpus))
        return false;
    for (unsigned i = 0; i < header->n_gpus; i++) {
        if (header->gpus[i].model >= n_models)
            return false;
    }
    return true;
}

void machine_read_boot_id(char id[BOOT_ID_SIZE])
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);

    if (fd < 0 || read(fd, id, BOOT_ID_SIZE) != BOOT_ID_SIZE)
        memset(id, 0, BOOT_ID_SIZE);
    if (fd >= 0)
        close(fd);
}

/* Returns a descriptor that keeps setup from replacing the file, or -1. */
static int open_in_use(const char *path)
{
    for (;;) {
        struct flock lock = byte_lock(F_RDLCK, MACHINE_IN_USE_BYTE);
        struct stat status;
        int fd = open(path, O_RDWR | O_CLOEXEC);

        if (fd < 0)
            return -1;

        bool locked = TEMP_FAILURE_RETRY(fcntl(fd, F_SETLKW, &lock)) == 0;

        if (!locked || fstat(fd, &status) != 0) {
            close(fd);
            return -1;
        }
        if (status.st_nlink > 0)
            return fd;
        close(fd); /* replaced while we waited */
    }
}

static bool is_from_this_boot(const MachineHeader *header)
{
    char id[BOOT_ID_SIZE];

    machine_read_boot_id(id);
    return !id[0] || !header->boot_id[0] || memcmp(id, header->boot_id, sizeof id) == 0;
}

bool machine_open(Machine *machine)
{
    const char *folder = getenv(MACHINE_VARIABLE);
    char path[PATH_MAX];

    if (!folder || snprintf(path, sizeof path, "%s/" MACHINE_FILE, folder) >= (int)sizeof path)
        return false;
    machine->fd = open_in_use(path);
    if (machine->fd < 0)
        return false;
    if (machine_read_header(machine->fd, &machine->header) && is_from_this_boot(&machine->header)) {
        void *file = mmap(NULL, machine_file_bytes(machine->header.n_gpus), PROT_READ | PROT_WRITE,
                          MAP_SHARED, machine->fd, 0);

        if (file != MAP_FAILED) {
            /* The file is sparse: reading ahead would only fill the page cache with zeros. */
            madvise(file, machine_file_bytes(machine->header.n_gpus), MADV_RANDOM);
            machine->file = file;
            return true;
        }
    }
    close(machine->fd);
    return false;
}

bool machine_join(Machine *machine)
{
    machine->self = atomic_fetch_add(&machine->file->n_processes, 1) + 1;

    struct flock lock = byte_lock(F_WRLCK, machine->self);

    return fcntl(machine->fd, F_SETLK, &lock) == 0;
}

bool machine_is_alive(const Machine *machine, uint64_t process, pid_t *pid)
{
    struct flock lock = byte_lock(F_WRLCK, process);

    if (process == 0 || fcntl(machine->fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return false;
    if (pid)
        *pid = lock.l_pid;
    return true;
}

void machine_note_fork(const Machine *machine)
{
    struct flock lock = byte_lock(F_RDLCK, machine->self + FORKS_OFFSET);

    fcntl(machine->fd, F_SETLK, &lock);
}

bool machine_has_forks(const Machine *machine)
{
    return machine_is_alive(machine, machine->self + FORKS_OFFSET, NULL);
}

int machine_claim(const Machine *machine, Owner *owners, int n_owners)
{
    for (int i = 0; i < n_owners; i++) {
        uint64_t owner = atomic_load(&owners[i]);

        if (!machine_is_alive(machine, owner & ~CLAIMING, NULL) &&
            atomic_compare_exchange_strong(&owners[i], &owner, machine->self | CLAIMING))
            return i;
    }
    return -1;
}

void machine_format_uuid(const Machine *machine, unsigned gpu, char text[UUID_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *uuid = machine->header.gpus[gpu].uuid;
    char *end = stpcpy(text, "GPU");

    for (int i = 0; i < 16; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
            *end++ = '-';
        *end++ = digits[uuid[i] >> 4];
        *end++ = digits[uuid[i] & 15];
    }
    *end = '\0';
}
