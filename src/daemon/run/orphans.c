/*
 * Without their keeper, a job's processes no longer have one ancestor. They are the program, the
 * user's processes in the keeper's session or with the job's UUID in their environment, and all
 * descendants of those.
 */
#include "daemon/run/orphans.h"

#include <signal.h>
#include <string.h>

#include "util/proc.h"

static bool has_variable(pid_t pid, const char *variable)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autofree char *env = NULL;
    gsize length = 0;

    return g_file_get_contents(path, &env, &length, NULL) &&
           memmem(env, length, variable, strlen(variable) + 1);
}

static void mark_if_same(ProcTable *table, pid_t pid, uint64_t start_ticks)
{
    Proc *proc = proc_table_find(table, pid);

    if (proc && proc->start_ticks == start_ticks)
        proc->marked = true;
}

bool orphans_kill(const Job *job, const KeeperRecord *record, pid_t session, GArray *known)
{
    g_autofree char *mark = g_strconcat("FAIRSLICE_JOB_UUID=", job->uuid, NULL);
    ProcTable table = proc_table_read();

    for (size_t i = 0; i < table.n_procs; i++) {
        Proc *proc = &table.procs[i];

        proc->marked = proc->uid == job->uid &&
                       ((session && proc->session == session) || has_variable(proc->pid, mark));
    }
    mark_if_same(&table, record->program_pid, record->program_start_ticks);
    /* A dying process loses its environment before it gives back its GPU memory. */
    for (unsigned i = 0; i < known->len; i++) {
        const Proc *proc = &g_array_index(known, Proc, i);

        mark_if_same(&table, proc->pid, proc->start_ticks);
    }
    proc_table_mark_descendants(&table);

    g_array_set_size(known, 0);
    for (size_t i = 0; i < table.n_procs; i++) {
        const Proc *proc = &table.procs[i];

        if (proc->marked && !proc->is_dead) {
            kill(proc->pid, SIGKILL);
            g_array_append_vals(known, proc, 1);
        }
    }
    proc_table_clear(&table);
    return known->len > 0;
}
