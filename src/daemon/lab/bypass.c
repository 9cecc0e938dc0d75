/*
 * Such a process costs what a job would: the larger of its share of the card's memory and its GPU
 * time. The driver does not say whose that time is, so what the jobs' load leaves of the card's
 * utilisation is divided evenly.
 */
#include "daemon/lab/bypass.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/api/peer.h"
#include "daemon/lab/house.h"
#include "daemon/measure/census.h"
#include "daemon/measure/meters.h"
#include "daemon/moves/proof.h"
#include "daemon/shares/ledger.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/text.h"

/* A job's last process may be seen for a moment after the job has ended. */
#define PATIENCE_S 2.0
#define RETELL_INTERVAL_S 30.0
/* A longer gap between readings is the driver's silence, or a jump of the clock. */
#define MAX_GAP_S 10.0
#define TERMINALS "/dev/pts"

typedef struct {
    uint64_t start_ticks; /* since a pid may be used again */
    double first_seen_at;
    double seen_at;
    double tell_at; /* when next to look for a terminal, or INFINITY */
    bool is_reported;
} Sighting;

struct Bypasses {
    Daemon *daemon;
    GHashTable *sightings; /* by pid */
    double reviewed_at;
};

static double now_s(void)
{
    return (double)clock_now_ns() / NS_PER_S;
}

Bypasses *bypasses_new(Daemon *daemon)
{
    Bypasses *bypasses = g_new(Bypasses, 1);

    *bypasses = (Bypasses){daemon, g_hash_table_new_full(NULL, NULL, NULL, g_free), now_s()};
    return bypasses;
}

void bypasses_free(Bypasses *bypasses)
{
    g_hash_table_unref(bypasses->sightings);
    g_free(bypasses);
}

/* Returns the process's own terminal, or else the one at which its user typed last; or NULL. */
static char *find_terminal(const Tenant *tenant)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", tenant->pid, STDERR_FILENO);
    g_autofree char *own = g_file_read_link(link, NULL);
    g_autoptr(GDir) folder = g_dir_open(TERMINALS, 0, NULL);
    g_autofree char *latest = NULL;
    time_t typed_at = 0;

    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(TERMINALS, name, NULL);
        struct stat status;

        if (!g_ascii_isdigit(*name) || stat(path, &status) < 0 || status.st_uid != tenant->uid)
            continue;
        if (g_strcmp0(path, own) == 0)
            return g_steal_pointer(&path);
        /* Root's terminals belong to whoever has used sudo. */
        if (tenant->uid != 0 && status.st_atime >= typed_at) {
            typed_at = status.st_atime;
            g_free(latest);
            latest = g_steal_pointer(&path);
        }
    }
    return g_steal_pointer(&latest);
}

static bool tell_owner(const Tenant *tenant, unsigned gpu)
{
    g_autofree char *path = find_terminal(tenant), *name = text_safe(tenant->name);
    auto_fd int fd = path ? open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;

    return fd >= 0 &&
           dprintf(fd,
                   "\r\nfairslice: your process %d (%s) uses GPU %u outside the queue. That counts "
                   "against your share;\r\nfairslice: next time, start it with 'fairslice run' or "
                   "in 'fairslice shell'.\r\n",
                   tenant->pid, name, gpu) > 0;
}

static void run_hook(const Config *config, const Tenant *tenant, unsigned gpu)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;

    g_ptr_array_add(argv, g_strdup("/usr/bin/env"));
    g_ptr_array_add(argv, g_strdup_printf("FAIRSLICE_PID=%d", tenant->pid));
    g_ptr_array_add(argv, g_strconcat("FAIRSLICE_USER=", user_name(tenant->uid), NULL));
    g_ptr_array_add(argv, g_strconcat("FAIRSLICE_PROGRAM=", tenant->name, NULL));
    g_ptr_array_add(argv, g_strdup_printf("FAIRSLICE_GPU=%u", gpu));
    g_ptr_array_add(argv,
                    g_strdup_printf("FAIRSLICE_GPU_MEM=%" G_GUINT64_FORMAT, tenant->mem_bytes));
    g_ptr_array_add(argv, g_strdup("timeout"));
    g_ptr_array_add(argv, g_strdup("--signal=KILL"));
    g_ptr_array_add(argv, g_strdup_printf("%.0f", ceil(config->end_command_timeout_s)));
    g_ptr_array_add(argv, g_strdup("/bin/sh"));
    g_ptr_array_add(argv, g_strdup("-c"));
    g_ptr_array_add(argv, g_strdup(config->on_bypass));
    g_ptr_array_add(argv, NULL);
    if (helper_spawn((const char *const *)argv->pdata, NULL, 0, &error) < 0)
        say("cannot run on_bypass: %s", error->message);
}

/* Returns whether the process has been there for long enough to count. */
static bool follow(Bypasses *bypasses, const Tenant *tenant, unsigned gpu, double now)
{
    Sighting *sighting = g_hash_table_lookup(bypasses->sightings, GINT_TO_POINTER(tenant->pid));

    if (!sighting || sighting->start_ticks != tenant->start_ticks) {
        sighting = g_new(Sighting, 1);
        *sighting = (Sighting){tenant->start_ticks, .first_seen_at = now};
        g_hash_table_insert(bypasses->sightings, GINT_TO_POINTER(tenant->pid), sighting);
    }
    sighting->seen_at = now;
    if (now - sighting->first_seen_at < PATIENCE_S)
        return false;
    /* With a daemon of one's own there is nobody to be unfair to. */
    if (geteuid() == 0 && now >= sighting->tell_at)
        sighting->tell_at = tell_owner(tenant, gpu) ? INFINITY : now + RETELL_INTERVAL_S;
    if (!sighting->is_reported) {
        g_autofree char *name = text_safe(tenant->name);

        say("process %d (%s) of %s uses GPU %u outside the queue", tenant->pid, name,
            user_name(tenant->uid), gpu);
        if (bypasses->daemon->config->on_bypass)
            run_hook(bypasses->daemon->config, tenant, gpu);
    }
    sighting->is_reported = true;
    return true;
}

static bool skips_queue(const Tenant *tenant)
{
    return !tenant->job_id && tenant->is_visible && tenant->is_compute &&
           (geteuid() == 0 || tenant->uid == geteuid());
}

static void review_gpu(Bypasses *bypasses, unsigned index, double now, double elapsed_s)
{
    const Daemon *daemon = bypasses->daemon;
    const Gpu *gpu = &monitor_inventory(daemon->monitor)->gpus[index];
    const GArray *tenants = census_of(daemon->census, index)->tenants;
    double unexplained = MAX(gpu->utilisation - meters_of_gpu(daemon->meters, index).load, 0);
    double usable_bytes = (double)(gpu->total_bytes - gpu->driver_bytes);
    unsigned n_skipping = 0;

    for (unsigned i = 0; i < tenants->len; i++)
        n_skipping += skips_queue(&g_array_index(tenants, Tenant, i));
    for (unsigned i = 0; n_skipping > 0 && i < tenants->len; i++) {
        const Tenant *tenant = &g_array_index(tenants, Tenant, i);

        if (skips_queue(tenant) && follow(bypasses, tenant, index, now))
            ledger_charge_bypass(daemon->ledger, tenant->uid, unexplained / n_skipping,
                                 usable_bytes > 0 ? (double)tenant->mem_bytes / usable_bytes : 0,
                                 elapsed_s);
    }
}

static gboolean is_gone(void *pid, void *sighting, void *now)
{
    return ((const Sighting *)sighting)->seen_at != *(const double *)now;
}

void bypasses_review(Bypasses *bypasses)
{
    const Daemon *daemon = bypasses->daemon;
    double now = now_s(), elapsed_s = CLAMP(now - bypasses->reviewed_at, 0, MAX_GAP_S);

    bypasses->reviewed_at = now;
    /* A cluster's own jobs need not come through the daemon, and the probe's processes do not. */
    if (daemon->config->cluster || monitor_problem(daemon->monitor) ||
        proof_is_probing(daemon->proof))
        return;
    FOR_EACH_GPU (i, house_managed_gpus(daemon))
        review_gpu(bypasses, i, now, elapsed_s);
    g_hash_table_foreach_remove(bypasses->sightings, is_gone, &now);
}
