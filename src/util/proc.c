/* Reads /proc/PID/stat, for one process or for all. */
#include "util/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/fd.h"

/* Fields of the stat file, numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_SESSION = 6,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START = 22,
};

#define FLAG_EXITING 0x4

static bool parse_stat(char *line, Proc *proc)
{
    /* The name may itself hold spaces and brackets. */
    char *name = strchr(line, '('), *cursor = strrchr(line, ')');
    long long fields[FIELD_START + 1];

    if (!name || !cursor || strlen(cursor) < 4)
        return false;
    snprintf(proc->name, sizeof proc->name, "%.*s", (int)(cursor - name - 1), name + 1);

    char state = cursor[2];
    cursor += 3;
    for (int i = FIELD_PARENT; i <= FIELD_START; i++)
        fields[i] = strtoll(cursor, &cursor, 10);
    proc->parent = (pid_t)fields[FIELD_PARENT];
    proc->session = (pid_t)fields[FIELD_SESSION];
    proc->start_ticks = (uint64_t)fields[FIELD_START];
    proc->is_exiting = fields[FIELD_FLAGS] & FLAG_EXITING;
    proc->is_stopped = state == 'T' || state == 't';
    proc->is_dead = (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1;
    return true;
}

bool proc_read(pid_t pid, Proc *proc)
{
    char path[32], line[1024];
    struct stat status;

    snprintf(path, sizeof path, "/proc/%d", pid);
    auto_fd int folder = open(path, O_PATH | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) < 0)
        return false;

    auto_fd int fd = openat(folder, "stat", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, line, sizeof line - 1);
    if (length <= 0)
        return false;
    line[length] = '\0';
    *proc = (Proc){.pid = pid, .uid = status.st_uid};
    return parse_stat(line, proc);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const Proc *)a)->pid - ((const Proc *)b)->pid;
}

ProcTable proc_table_read(void)
{
    ProcTable table = {0};
    size_t capacity = 0;
    DIR *folder = opendir("/proc");

    if (!folder)
        return table;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        Proc proc;

        if (pid <= 0 || !proc_read(pid, &proc))
            continue;
        if (table.n_procs == capacity) {
            capacity = 2 * capacity + 256;
            Proc *grown = reallocarray(table.procs, capacity, sizeof(Proc));
            if (!grown)
                break;
            table.procs = grown;
        }
        table.procs[table.n_procs++] = proc;
    }
    closedir(folder);
    if (table.procs)
        qsort(table.procs, table.n_procs, sizeof(Proc), compare_pids);
    return table;
}

void proc_table_clear(ProcTable *table)
{
    free(table->procs);
    *table = (ProcTable){0};
}

Proc *proc_table_find(const ProcTable *table, pid_t pid)
{
    Proc key = {.pid = pid};

    if (!table->procs)
        return NULL;
    return bsearch(&key, table->procs, table->n_procs, sizeof(Proc), compare_pids);
}

void proc_table_mark_descendants(ProcTable *table)
{
    /* Children mostly have higher pids than their parents, so this takes few rounds. */
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < table->n_procs; i++) {
            Proc *proc = &table->procs[i];
            const Proc *parent = proc->marked ? NULL : proc_table_find(table, proc->parent);

            if (parent && parent->marked)
                proc->marked = grew = true;
        }
    }
}
