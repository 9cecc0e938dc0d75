/* Reads /proc/PID/stat, for one process, for its descendants or for all. */
#include "util/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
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
#define MOST_WALKS 6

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

void proc_continue(pid_t pid)
{
    Proc proc;

    if (proc_read(pid, &proc) && proc.is_stopped)
        kill(pid, SIGCONT);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const Proc *)a)->pid - ((const Proc *)b)->pid;
}

static void sort(ProcTable *table)
{
    if (table->procs)
        qsort(table->procs, table->n_procs, sizeof(Proc), compare_pids);
}

static bool append(ProcTable *table, size_t *capacity, const Proc *proc)
{
    if (table->n_procs == *capacity) {
        Proc *grown = reallocarray(table->procs, 2 * *capacity + 64, sizeof(Proc));

        if (!grown)
            return false;
        table->procs = grown;
        *capacity = 2 * *capacity + 64;
    }
    table->procs[table->n_procs++] = *proc;
    return true;
}

/* Returns the next entry that is a process or thread, or 0. */
static pid_t next_id(DIR *folder)
{
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

        if (id > 0)
            return id;
    }
    return 0;
}

ProcTable proc_table_read(void)
{
    ProcTable table = {0};
    size_t capacity = 0;
    DIR *folder = opendir("/proc");
    Proc proc;

    if (!folder)
        return table;
    for (pid_t pid; (pid = next_id(folder));) {
        if (proc_read(pid, &proc) && !append(&table, &capacity, &proc))
            break;
    }
    closedir(folder);
    sort(&table);
    return table;
}

/* One pass down the lists of children that the kernel keeps for each thread. */
typedef struct {
    ProcTable table;
    size_t capacity;
    uint64_t digest; /* of the threads and children that were met, and of which were dead */
    bool is_torn;    /* something that was listed could not be read */
} Walk;

static void digest(Walk *walk, uint64_t value)
{
    walk->digest = (walk->digest ^ value) * UINT64_C(0x100000001b3);
}

static void list_children_of_thread(Walk *walk, pid_t pid, pid_t thread)
{
    char path[64], *word = NULL;
    size_t size = 0;

    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, thread);
    FILE *list = fopen(path, "re");
    if (!list) {
        walk->is_torn = true;
        return;
    }
    digest(walk, (uint64_t)thread);
    while (getdelim(&word, &size, ' ', list) > 0) {
        Proc child = {.pid = (pid_t)strtol(word, NULL, 10)};

        digest(walk, (uint64_t)child.pid);
        walk->is_torn |= !append(&walk->table, &walk->capacity, &child);
    }
    free(word);
    fclose(list);
}

static void list_children(Walk *walk, pid_t pid)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads) {
        walk->is_torn = true;
        return;
    }
    for (pid_t thread; (thread = next_id(threads));)
        list_children_of_thread(walk, pid, thread);
    closedir(threads);
}

static Walk walk_down(pid_t root)
{
    Walk walk = {0};

    list_children(&walk, root);
    for (size_t i = 0; i < walk.table.n_procs && !walk.is_torn; i++) {
        pid_t pid = walk.table.procs[i].pid;

        /* In this order, so that one who has handed its children on is seen to be dead. */
        list_children(&walk, pid);
        walk.is_torn |= !proc_read(pid, &walk.table.procs[i]);
        digest(&walk, walk.table.procs[i].is_dead);
    }
    return walk;
}

/*
 * A walk can pass a process by: the kernel may skip one whose sibling is reaped meanwhile, and an
 * orphan moves to a list that may have been read. Either takes the death of a thread or process
 * that the walk has met, so that the next walk differs. Two that agree have missed nothing.
 */
static bool read_by_walking(pid_t root, ProcTable *table)
{
    Walk last = {.is_torn = true};

    if (access("/proc/thread-self/children", R_OK) < 0)
        return false;
    for (int i = 0; i < MOST_WALKS; i++) {
        Walk walk = walk_down(root);

        if (!walk.is_torn && !last.is_torn && walk.digest == last.digest) {
            *table = walk.table;
            sort(table);
            return true;
        }
        proc_table_clear(&walk.table);
        last = walk;
    }
    return false;
}

/* One whose parent was reaped while the table was read has a new parent by now. */
static void follow_orphans(ProcTable *table)
{
    for (size_t i = 0; i < table->n_procs; i++) {
        Proc *proc = &table->procs[i], again;

        if (proc->parent > 0 && !proc_table_find(table, proc->parent) &&
            proc_read(proc->pid, &again))
            *proc = again;
    }
}

ProcTable proc_table_read_descendants(pid_t root)
{
    ProcTable table = {0};
    size_t n_kept = 0;

    if (read_by_walking(root, &table))
        return table;
    table = proc_table_read();
    follow_orphans(&table);
    for (size_t i = 0; i < table.n_procs; i++)
        table.procs[i].marked = table.procs[i].parent == root;
    proc_table_mark_descendants(&table);
    for (size_t i = 0; i < table.n_procs; i++) {
        if (table.procs[i].marked)
            table.procs[n_kept++] = table.procs[i];
    }
    table.n_procs = n_kept;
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
