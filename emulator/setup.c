/*
 * setup SPEC DIR: makes sure that DIR holds an emulated machine with the GPUs in SPEC.
 *
 * A machine that matches is left alone, jobs and all. After a reboot it starts afresh with the
 * same UUIDs. A different one is replaced only while no process has it open.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine/machine.h"

#define EXIT_USAGE 2
#define DRAFT_FILE MACHINE_FILE ".new"

static bool refuse_spec(const char *spec, const char *cause, const char *item, size_t length)
{
    fprintf(stderr, "cannot emulate '%s': %s '%.*s'.\n", spec, cause, (int)length, item);
    fprintf(stderr, "Give up to %d GPUs as TYPE[:COUNT],... such as v100:2,k80. Types:", MAX_GPUS);
    for (size_t i = 0; i < n_models; i++)
        fprintf(stderr, " %s%s", models[i].type, i + 1 < n_models ? "," : ".\n");
    return false;
}

static size_t find_model(const char *type, size_t length)
{
    size_t i = 0;

    while (i < n_models &&
           (strlen(models[i].type) != length || strncasecmp(models[i].type, type, length) != 0))
        i++;
    return i;
}

static bool parse_spec(const char *spec, MachineHeader *header)
{
    for (const char *item = spec;; item++) {
        size_t length = strcspn(item, ",");
        size_t type_length = strcspn(item, ",:");
        size_t model = find_model(item, type_length);
        unsigned long count = 1;

        if (model == n_models)
            return refuse_spec(spec, "unknown GPU type", item, type_length);
        if (type_length < length) {
            const char *digits = item + type_length + 1;

            count = strtoul(digits, NULL, 10);
            if (count == 0 || digits + strspn(digits, "0123456789") != item + length)
                return refuse_spec(spec, "the count is not a positive number in", item, length);
        }
        if (count > MAX_GPUS - header->n_gpus)
            return refuse_spec(spec, "too many GPUs with", item, length);
        while (count-- > 0)
            header->gpus[header->n_gpus++].model = model;
        item += length;
        if (!*item)
            return true;
    }
}

static bool has_same_gpus(const MachineHeader *a, const MachineHeader *b)
{
    for (unsigned i = 0; i < a->n_gpus; i++) {
        if (a->gpus[i].model != b->gpus[i].model)
            return false;
    }
    return a->n_gpus == b->n_gpus;
}

static bool draw_uuids(MachineHeader *header)
{
    for (unsigned i = 0; i < header->n_gpus; i++) {
        if (getentropy(header->gpus[i].uuid, sizeof header->gpus[i].uuid) != 0)
            return false;
    }
    return true;
}

/* Returns the folder, locked against another setup, or -1. */
static int open_folder(const char *path)
{
    bool created = mkdir(path, 0755) == 0;

    if (!created && errno != EEXIST)
        return -1;

    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return folder >= 0 && flock(folder, LOCK_EX) == 0 ? folder : -1;
}

/* Past the header, a new machine is all zeros. The file appears whole or not at all. */
static bool write_machine(int folder, const MachineHeader *header)
{
    if (unlinkat(folder, DRAFT_FILE, 0) != 0 && errno != ENOENT)
        return false;

    int fd = openat(folder, DRAFT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    return fd >= 0 && write(fd, header, sizeof *header) == sizeof *header &&
           ftruncate(fd, (off_t)machine_file_bytes(header->n_gpus)) == 0 && close(fd) == 0 &&
           renameat(folder, DRAFT_FILE, folder, MACHINE_FILE) == 0;
}

static int fail(const char *path)
{
    fprintf(stderr, "cannot set up emulated GPUs in %s: %s. Name a folder that you can write to.\n",
            path, strerror(errno));
    return EXIT_FAILURE;
}

static int set_up(const char *path, MachineHeader *wanted)
{
    int folder = open_folder(path);

    if (folder < 0 || !draw_uuids(wanted))
        return fail(path);

    int old = openat(folder, MACHINE_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct flock sole_use = {.l_type = F_WRLCK, .l_start = MACHINE_IN_USE_BYTE, .l_len = 1};
    MachineHeader found;

    if (old < 0 && errno != ENOENT)
        return fail(path);
    if (old >= 0 && machine_read_header(old, &found) && has_same_gpus(&found, wanted)) {
        if (memcmp(found.boot_id, wanted->boot_id, BOOT_ID_SIZE) == 0)
            return EXIT_SUCCESS;
        memcpy(wanted->gpus, found.gpus, sizeof found.gpus);
    }
    if (old >= 0 && fcntl(old, F_SETLK, &sole_use) != 0) {
        fprintf(stderr,
                "%s holds other emulated GPUs, which are in use. Ask for the same GPUs as before, "
                "end the processes that use them, or name another folder.\n",
                path);
        return EXIT_FAILURE;
    }
    return write_machine(folder, wanted) ? EXIT_SUCCESS : fail(path);
}

int main(int argc, char **argv)
{
    MachineHeader wanted = {.magic = MACHINE_MAGIC, .created_ns = clock_now_ns()};

    if (argc != 3) {
        fprintf(stderr, "usage: %s TYPE[:COUNT],... DIR\n", argv[0]);
        return EXIT_USAGE;
    }
    if (!parse_spec(argv[1], &wanted))
        return EXIT_USAGE;
    machine_read_boot_id(wanted.boot_id);
    umask(0); /* like device nodes, the GPUs are for everyone who can reach them */
    return set_up(argv[2], &wanted);
}
