/* Processes as /proc shows them. Needs libc alone, so the keeper may use it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A pid may be used again; together with its start time it names one process. */
typedef struct {
    pid_t pid;
    pid_t parent;
    pid_t session;
    uid_t uid;
    uint64_t start_ticks;
    bool is_exiting; /* it may have closed its files, and still hold GPU memory */
    bool is_dead;    /* a zombie with no thread left */
    bool is_stopped; /* by a signal or a debugger */
    char name[16];
    bool marked; /* for the caller's use */
} Proc;

typedef struct {
    Proc *procs; /* sorted by pid */
    size_t n_procs;
} ProcTable;

/* Returns false if there is no such process, or it is hidden. */
bool proc_read(pid_t pid, Proc *proc);

/*
 * Sends SIGCONT only if the process is stopped. That signal discards a pending SIGSTOP, and whoever
 * is attaching with ptrace then waits for ever: a debugger, or LeakSanitizer as the process exits.
 */
void proc_continue(pid_t pid);

/* Lists the processes that can be seen. Free the table with proc_table_clear(). */
ProcTable proc_table_read(void);

/*
 * Lists only the descendants of @root. Where the kernel has lists of children, and the family keeps
 * still for a moment, the cost does not grow with the machine's other processes.
 */
ProcTable proc_table_read_descendants(pid_t root);

void proc_table_clear(ProcTable *table);

Proc *proc_table_find(const ProcTable *table, pid_t pid);

/* Marks every descendant of a marked process. */
void proc_table_mark_descendants(ProcTable *table);
