#include "cluster/slurm/jobs.h"

#include <string.h>

enum {
    ID,
    USER,
    STATE,
    REASON,
    PER_NODE,
    PER_JOB,
    N_NODES,
    NODES,
    FEATURES,
    NAME,
    COMMENT,
    REQUEUE,
    N_FIELDS
};

static const char *const FIELDS[] = {
    "JobArrayID", "UserName", "StateCompact", "Reason", "tres-per-node", "tres-per-job",
    "NumNodes",   "NodeList", "Feature",      "Name",   "Comment",       "Requeue",
    NULL};

static SlurmState read_state(const char *state, const char *reason)
{
    static const char *const RUNNING[] = {"R", "CF", "S", "ST", "SI", "RS", NULL};
    static const char *const BLOCKED[] = {
        "JobHeldUser",       "Dependency",        "BeginTime", "DependencyNeverSatisfied",
        "JobArrayTaskLimit", "JobHoldMaxRequeue", NULL};

    if (g_strv_contains(RUNNING, state))
        return SLURM_RUNNING;
    if (g_str_equal(state, "CG") || g_str_equal(state, "RQ"))
        return SLURM_STOPPING;
    if (!g_str_equal(state, "PD") && !g_str_equal(state, "RH"))
        return g_str_equal(state, "CA") ? SLURM_CANCELLED : SLURM_ENDED;
    if (g_str_equal(reason, "JobHeldAdmin") || strstr(reason, "held state"))
        return SLURM_HELD;
    return g_strv_contains(BLOCKED, reason) ? SLURM_BLOCKED : SLURM_WAITING;
}

/* "fairslice", "fairslice:restartable" or "fairslice:restartable=USR1", among any other words. */
static void read_comment(SlurmJob *job, const char *comment, bool may_requeue)
{
    static const char RESTARTABLE[] = "fairslice:restartable";
    g_auto(GStrv) words = g_strsplit_set(comment, " ,;", -1);

    for (char **word = words; *word; word++) {
        char *signal = strchr(*word, '=');

        if (signal)
            *signal++ = '\0';
        job->has_opted_in |= g_str_equal(*word, "fairslice") || g_str_equal(*word, RESTARTABLE);
        if (!g_str_equal(*word, RESTARTABLE))
            continue;
        job->is_restartable = may_requeue;
        if (signal && !signal[strspn(signal, G_CSET_A_2_Z G_CSET_DIGITS)])
            g_strlcpy(job->signal, signal, sizeof job->signal);
    }
}

static Gres read_gres(char *const *row, const char *name)
{
    Gres gres = slurm_gres(row[PER_NODE], name);

    gres.count *= (unsigned)MAX(g_ascii_strtoull(row[N_NODES], NULL, 10), 1);
    return gres.count > 0 ? gres : slurm_gres(row[PER_JOB], name);
}

bool slurm_queue_read(SlurmQueue *queue, GError **error)
{
    queue->jobs = g_array_new(FALSE, FALSE, sizeof(SlurmJob));
    queue->cells = slurm_table(
        (const char *[]){"squeue", "--all", "--array", "--states=all", "--sort=i", NULL}, FIELDS,
        error);
    for (char **row = queue->cells; row && *row; row += N_FIELDS) {
        SlurmJob job = {
            .id = row[ID],
            .user = row[USER],
            .name = row[NAME],
            .features = row[FEATURES],
            .nodes = row[NODES],
            .state = read_state(row[STATE], row[REASON]),
            .gpus = read_gres(row, "gpu"),
            .shards = read_gres(row, "shard"),
        };

        read_comment(&job, row[COMMENT], g_str_equal(row[REQUEUE], "1"));
        if (job.gpus.count > 0 || job.shards.count > 0)
            g_array_append_val(queue->jobs, job);
    }
    return queue->cells != NULL;
}

void slurm_queue_clear(SlurmQueue *queue)
{
    g_strfreev(queue->cells);
    g_clear_pointer(&queue->jobs, g_array_unref);
}
