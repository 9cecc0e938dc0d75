/* Finds the job's processes in /proc, to signal or to measure them. */
#include "daemon/keeper/processes.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/proc.h"

#define BYTES_PER_KB 1024

/* Adds up the numbers on the lines of /proc/PID/@file that start with one of @keys, if any do. */
static bool sum_lines(pid_t pid, const char *file, const char *const *keys, int base, uint64_t *sum)
{
    char path[64], line[256];
    bool found = false;

    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    FILE *lines = fopen(path, "re");
    if (!lines)
        return false;
    while (fgets(line, sizeof line, lines)) {
        for (const char *const *key = keys; *key; key++) {
            if (strncmp(line, *key, strlen(*key)) == 0) {
                *sum += strtoull(line + strlen(*key), NULL, base);
                found = true;
            }
        }
    }
    fclose(lines);
    return found;
}

void processes_signal(int number)
{
    ProcTable table = proc_table_read_descendants(getpid());

    for (size_t i = 0; i < table.n_procs; i++)
        kill(table.procs[i].pid, number);
    proc_table_clear(&table);
}

void processes_continue(void)
{
    ProcTable table = proc_table_read_descendants(getpid());

    for (size_t i = 0; i < table.n_procs; i++)
        proc_continue(table.procs[i].pid);
    proc_table_clear(&table);
}

static bool is_in_mask(pid_t pid, const char *key, int number)
{
    uint64_t mask = 0;

    sum_lines(pid, "status", (const char *[]){key, NULL}, 16, &mask);
    return mask >> (number - 1) & 1;
}

bool process_ignores(pid_t pid, int number)
{
    return is_in_mask(pid, "SigIgn:", number);
}

static bool handles(pid_t pid, int number)
{
    return is_in_mask(pid, "SigCgt:", number);
}

static bool has_handling_ancestor(const ProcTable *table, const Proc *proc, int number)
{
    /* The count ends the walk if pids were used again while the table was read. */
    for (size_t i = 0; i < table->n_procs; i++) {
        proc = proc_table_find(table, proc->parent);
        if (!proc)
            break;
        if (handles(proc->pid, number))
            return true;
    }
    return false;
}

void processes_warn(int number, pid_t program)
{
    ProcTable table = proc_table_read_descendants(getpid());
    pid_t *targets = calloc(table.n_procs + 1, sizeof *targets);
    size_t n_targets = 0;

    /* All are chosen first, as one that gets the signal may exit or drop its handler. */
    for (size_t i = 0; targets && i < table.n_procs; i++) {
        const Proc *proc = &table.procs[i];

        if (handles(proc->pid, number) && !has_handling_ancestor(&table, proc, number))
            targets[n_targets++] = proc->pid;
    }
    for (size_t i = 0; i < n_targets; i++)
        kill(targets[i], number);
    if (n_targets == 0)
        kill(program, number);
    free(targets);
    proc_table_clear(&table);
}

static uint64_t resident_kb(pid_t pid)
{
    uint64_t kb = 0;

    sum_lines(pid, "status", (const char *[]){"VmRSS:", NULL}, 10, &kb);
    return kb;
}

/* Kernels before 5.3 do not split the figure, and those before 4.14 do not sum it up. */
static uint64_t proportional_kb(pid_t pid)
{
    static const char *const UNSPLIT[] = {"Pss:", NULL};
    uint64_t kb = 0;

    if (sum_lines(pid, "smaps_rollup", (const char *[]){"Pss_Anon:", "Pss_Shmem:", NULL}, 10,
                  &kb) ||
        sum_lines(pid, "smaps_rollup", UNSPLIT, 10, &kb) ||
        sum_lines(pid, "smaps", UNSPLIT, 10, &kb))
        return kb;
    return resident_kb(pid);
}

static uint64_t total_bytes(const ProcTable *table, uint64_t (*measure_kb)(pid_t))
{
    uint64_t kb = 0;

    for (size_t i = 0; i < table->n_procs; i++)
        kb += measure_kb(table->procs[i].pid);
    return kb * BYTES_PER_KB;
}

uint64_t processes_excess_memory(uint64_t limit_bytes)
{
    ProcTable table = proc_table_read_descendants(getpid());
    uint64_t bytes = total_bytes(&table, resident_kb);

    /* That was cheap, and is an upper bound. The true figure takes a walk over the page tables. */
    if (bytes > limit_bytes)
        bytes = total_bytes(&table, proportional_kb);
    proc_table_clear(&table);
    return bytes > limit_bytes ? bytes : 0;
}
