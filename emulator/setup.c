/*
 * setup SPEC DIR: makes sure that DIR holds an emulated machine with the GPUs in SPEC.
 *
 * A machine that matches is left alone, jobs and all. After a reboot it starts afresh with the
 * same UUIDs. A different one is replaced only while no process has it open. The settings in SPEC,
 * and the defaults of those that it leaves out, take effect in any case.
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
#define MAX_MOVE_COST_PERCENT 10000
#define DRAFT_FILE MACHINE_FILE ".new"

static bool refuse_spec(const char *spec, const char *cause, const char *item, size_t length)
{
    fprintf(stderr, "cannot emulate '%s': %s '%.*s'.\n", spec, cause, (int)length, item);
    fprintf(stderr, "Give up to %d GPUs as TYPE[:COUNT],... such as v100:2,k80. Types:", MAX_GPUS);
    for (size_t i = 0; i < n_models; i++)
        fprintf(stderr, " %s%s", models[i].type, i + 1 < n_models ? "," : ".\n");
    fprintf(stderr, "Settings may follow: move-cost=PERCENT, forks=hold|free, driver=");
    for (size_t i = 0; i < n_driver_releases; i++)
        fprintf(stderr, "%s%s", driver_releases[i].branch, i + 1 < n_driver_releases ? "|" : ".\n");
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

/* Reads the digits from @text up to @end. */
static bool parse_number(const char *text, const char *end, unsigned long *number)
{
    *number = strtoul(text, NULL, 10);
    return text < end && text + strspn(text, "0123456789") == end;
}

static bool parse_gpus(const char *spec, const char *item, size_t length, MachineHeader *header)
{
    size_t type_length = strcspn(item, ",:");
    size_t model = find_model(item, type_length);
    unsigned long count = 1;

    if (model == n_models)
        return refuse_spec(spec, "unknown GPU type", item, type_length);
    if (type_length < length &&
        (!parse_number(item + type_length + 1, item + length, &count) || count == 0))
        return refuse_spec(spec, "the count is not a positive number in", item, length);
    if (count > MAX_GPUS - header->n_gpus)
        return refuse_spec(spec, "too many GPUs with", item, length);
    while (count-- > 0)
        header->gpus[header->n_gpus++].model = model;
    return true;
}

/* Whether the text from @start up to @end is @word. */
static bool is_word(const char *start, const char *end, const char *word)
{
    return strlen(word) == (size_t)(end - start) && strncmp(start, word, end - start) == 0;
}

static bool parse_setting(const char *key, const char *value, const char *end, Settings *settings)
{
    unsigned long percent = 0;

    if (is_word(key, value, "move-cost=") && parse_number(value, end, &percent)) {
        settings->move_cost_percent = (uint32_t)percent;
        return percent <= MAX_MOVE_COST_PERCENT;
    }
    if (is_word(key, value, "forks=")) {
        settings->forks_free = is_word(value, end, "free");
        return settings->forks_free || is_word(value, end, "hold");
    }
    for (uint32_t i = 0; is_word(key, value, "driver=") && i < n_driver_releases; i++) {
        settings->driver = i;
        if (is_word(value, end, driver_releases[i].branch))
            return true;
    }
    return false;
}

static bool parse_spec(const char *spec, MachineHeader *header, Settings *settings)
{
    for (const char *item = spec;; item++) {
        size_t length = strcspn(item, ",");
        const char *equals = memchr(item, '=', length);

        if (equals && !parse_setting(item, equals + 1, item + length, settings))
            return refuse_spec(spec, "unknown setting or wrong value", item, length);
        if (!equals && !parse_gpus(spec, item, length, header))
            return false;
        item += length;
        if (!*item)
            return header->n_gpus > 0 || refuse_spec(spec, "no GPU is in", spec, strlen(spec));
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

static bool write_settings(int fd, const Settings *settings)
{
    return pwrite(fd, settings, sizeof *settings, offsetof(MachineFile, settings)) ==
           sizeof *settings;
}

/* The rest of a new machine is all zeros. The file appears whole or not at all. */
static bool write_machine(int folder, const MachineHeader *header, const Settings *settings)
{
    if (unlinkat(folder, DRAFT_FILE, 0) != 0 && errno != ENOENT)
        return false;

    int fd = openat(folder, DRAFT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    return fd >= 0 && write(fd, header, sizeof *header) == sizeof *header &&
           write_settings(fd, settings) &&
           ftruncate(fd, (off_t)machine_file_bytes(header->n_gpus)) == 0 && close(fd) == 0 &&
           renameat(folder, DRAFT_FILE, folder, MACHINE_FILE) == 0;
}

static int fail(const char *path)
{
    fprintf(stderr, "cannot set up emulated GPUs in %s: %s. Name a folder that you can write to.\n",
            path, strerror(errno));
    return EXIT_FAILURE;
}

static int set_up(const char *path, MachineHeader *wanted, const Settings *settings)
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
            return write_settings(old, settings) ? EXIT_SUCCESS : fail(path);
        memcpy(wanted->gpus, found.gpus, sizeof found.gpus);
    }
    if (old >= 0 && fcntl(old, F_SETLK, &sole_use) != 0) {
        fprintf(stderr,
                "%s holds other emulated GPUs, which are in use. Ask for the same GPUs as before, "
                "end the processes that use them, or name another folder.\n",
                path);
        return EXIT_FAILURE;
    }
    return write_machine(folder, wanted, settings) ? EXIT_SUCCESS : fail(path);
}

int main(int argc, char **argv)
{
    MachineHeader wanted = {.magic = MACHINE_MAGIC, .created_ns = clock_now_ns()};
    Settings settings = {.move_cost_percent = 100};

    if (argc != 3) {
        fprintf(stderr, "usage: %s TYPE[:COUNT],...[,SETTING=VALUE...] DIR\n", argv[0]);
        return EXIT_USAGE;
    }
    if (!parse_spec(argv[1], &wanted, &settings))
        return EXIT_USAGE;
    machine_read_boot_id(wanted.boot_id);
    umask(0); /* like device nodes, the GPUs are for everyone who can reach them */
    return set_up(argv[2], &wanted, &settings);
}
