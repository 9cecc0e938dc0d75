/*
 * A way is open by hand if the probe has proved it and nothing about the job forbids it. It is open
 * to automatic moves if, besides, the machine has earned the trust or the job has little to lose.
 */
#include <math.h>

#include "daemon/measure/census.h"
#include "daemon/moves/move_room.h"
#include "daemon/moves/mover_parts.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/queue.h"
#include "daemon/run/runner.h"
#include "daemon/schedule/predict.h"
#include "util/proc.h"

/* Before trust is earned, automatic moves risk no more work than this. */
#define MAX_RISKED_S 600.0

static const char *tell(const Daemon *daemon, TripKind kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static const char *tell(const Daemon *daemon, TripKind kind, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_vsnprintf(daemon->mover->why_not[kind], WHY_NOT_SIZE, format, args);
    va_end(args);
    return daemon->mover->why_not[kind];
}

const char *mobility_hazard(const Daemon *daemon, const GArray *processes, TripKind kind)
{
    uint32_t hazards = 0, passing = PAGE_HAZARD_STARTING | PAGE_HAZARD_WORKING | PAGE_HAZARD_FORKED;
    const char *fork_obstacle = proof_obstacle(daemon->proof, PROBE_FORKED);

    for (unsigned i = 0; i < processes->len; i++)
        hazards |= g_array_index(processes, PageProcess, i).hazards;
    if (kind != TRIP_MIGRATE)
        passing |= PAGE_HAZARD_MASKED;
    if ((hazards & ~passing) == PAGE_HAZARD_MASKED)
        return tell(daemon, kind,
                    "it %s, as PyTorch and other users of the CUDA runtime do unless "
                    "FAIRSLICE_WIDEN is 1",
                    page_hazard_text(PAGE_HAZARD_MASKED));
    if (hazards & ~passing)
        return tell(daemon, kind, "it %s", page_hazard_text(hazards & ~passing));
    if (hazards & PAGE_HAZARD_FORKED && fork_obstacle)
        return tell(daemon, kind, "it %s, and the probe of that failed: %s",
                    page_hazard_text(PAGE_HAZARD_FORKED), fork_obstacle);
    return NULL;
}

/* The driver works on a process from within it, so every call on a stopped one would hang. */
static bool has_stopped_process(const GArray *processes)
{
    Proc proc;

    for (unsigned i = 0; i < processes->len; i++) {
        if (proc_read(g_array_index(processes, PageProcess, i).pid, &proc) && proc.is_stopped)
            return true;
    }
    return false;
}

static bool has_loose_process(const Daemon *daemon, const Job *job)
{
    for (unsigned gpu = 0; gpu < monitor_inventory(daemon->monitor)->n_gpus; gpu++) {
        const GArray *tenants = census_of(daemon->census, gpu)->tenants;

        for (unsigned i = 0; i < tenants->len; i++) {
            const Tenant *tenant = &g_array_index(tenants, Tenant, i);

            if (tenant->job_id == job->id && (tenant->is_stray || tenant->has_escaped))
                return true;
        }
    }
    return false;
}

static const char *common_obstacle(const Daemon *daemon, const Job *job)
{
    if (job->request.demand.n_gpus == 0 || job_is_on_standby(job))
        return "it has no GPU";
    if (job->guest)
        return "Slurm or Kubernetes runs it";
    if (daemon->config->moves == MOVES_OFF)
        return "moves are off in the daemon's settings";
    if (job->state == JOB_RUNNING && !job->run)
        return "it is just starting";
    /* A shell's page shows its GPUs only once the store has them. */
    if (runner_page(job) && job_page_terms(runner_page(job))->is_vacant)
        return "it is just getting its GPU";
    if (job->moves.trip)
        return "it is being moved";
    if (job->is_unwanted)
        return "it is being cancelled";
    return proof_is_probing(daemon->proof) ? "the probe of this driver is still running" : NULL;
}

/* @processes is NULL if the job has no page. */
static const char *checkpoint_obstacle(const Daemon *daemon, const Job *job,
                                       const GArray *processes, TripKind kind)
{
    const char *obstacle =
        proof_obstacle(daemon->proof, kind == TRIP_MIGRATE ? PROBE_MIGRATE : PROBE_SUSPEND);

    if (obstacle)
        return obstacle;
    if (job_is_waiting(job))
        return NULL;
    if (!processes)
        return "its page is lost";
    if (has_loose_process(daemon, job))
        return "it has a process on a GPU that is out of fairslice's reach";
    if (has_stopped_process(processes))
        return "it has a process that is stopped, by a signal or a debugger";
    return mobility_hazard(daemon, processes, kind);
}

/* The work that a move would risk: now, or for a job that is not running, by the end. */
static double work_at_risk_s(const Daemon *daemon, const Job *job)
{
    double ahead_s = job->state == JOB_RUNNING ? 0 : predict_remaining(daemon, job);

    return ahead_s < 0 ? INFINITY : job_run_time_s(job) + ahead_s;
}

bool mover_is_trusted_with(const Daemon *daemon, const Job *job)
{
    return daemon->config->moves == MOVES_TRUSTED || job->request.restartable ||
           proof_evidence(daemon->proof)->n_good >= PROOF_GOOD_MOVES;
}

static const char *automatic_obstacle(const Daemon *daemon, const Job *job, TripKind kind)
{
    const Evidence *evidence = proof_evidence(daemon->proof);

    if (job->request.no_move)
        return "it has --no-move";
    if (daemon->config->moves == MOVES_MANUAL)
        return "the daemon's settings allow only moves by hand";
    if (evidence->harm)
        return evidence->harm;
    if (mover_is_trusted_with(daemon, job) || work_at_risk_s(daemon, job) < MAX_RISKED_S)
        return NULL;
    return tell(daemon, kind,
                "it has over %g minutes of work to lose, and this machine has made %u of the %d "
                "good moves that earn trust",
                MAX_RISKED_S / 60, evidence->n_good, PROOF_GOOD_MOVES);
}

static Ability ability(const Daemon *daemon, const Job *job, TripKind kind, const char *obstacle,
                       double cost_s)
{
    const char *why_not = obstacle ? obstacle : automatic_obstacle(daemon, job, kind);

    return (Ability){!obstacle, !why_not, why_not, cost_s};
}

/* A job that has not started is taken to fill its cap, or else the machine's first GPU. */
static uint64_t size_of(const Daemon *daemon, const Job *job)
{
    const Demand *demand = &job->request.demand;
    double card_bytes = (double)monitor_inventory(daemon->monitor)->gpus[0].total_bytes;
    uint64_t bytes = 0;

    if (job_is_waiting(job) && demand->mem_bytes)
        return demand->n_gpus * demand->mem_bytes;
    if (job_is_waiting(job))
        return demand->n_gpus *
               (uint64_t)(card_bytes * (demand->mem_fraction > 0 ? demand->mem_fraction : 1));
    for (unsigned i = 0; i < job->n_grants; i++)
        bytes += MAX(job->grants[i].image_bytes, grant_used_bytes(&job->grants[i]));
    return bytes;
}

static void judge_checkpoints(const Daemon *daemon, const Job *job, Mobility *mobility)
{
    g_autoptr(GArray) processes = runner_page(job) ? job_page_processes(runner_page(job)) : NULL;
    const char *suspend = checkpoint_obstacle(daemon, job, processes, TRIP_SUSPEND);
    const char *migrate = checkpoint_obstacle(daemon, job, processes, TRIP_MIGRATE);
    unsigned n_processes = processes ? processes->len : 0;
    g_autoptr(GError) error = NULL;
    uint64_t bytes = size_of(daemon, job);

    if (!suspend && job->state == JOB_RUNNING && !room_check_host(daemon, job, bytes, &error))
        suspend = migrate = tell(daemon, TRIP_SUSPEND, "%s", error->message);

    /* A job that has yet to use its GPU will have a process by the time that it matters. */
    double cost_s = proof_save_s(daemon->proof, MAX(n_processes, 1), bytes) +
                    proof_restore_s(daemon->proof, MAX(n_processes, 1), bytes);
    mobility->suspend = ability(daemon, job, TRIP_SUSPEND, suspend, cost_s);
    mobility->migrate = ability(daemon, job, TRIP_MIGRATE, migrate, cost_s);
}

Mobility mover_mobility(const Daemon *daemon, const Job *job)
{
    const char *obstacle = common_obstacle(daemon, job);
    Mobility mobility = {
        .suspend.why_not = obstacle,
        .migrate.why_not = obstacle,
        .is_moving = job->moves.trip != NULL,
        .placed_s = MAX(job_clock() - MAX(job->started_at, job->moves.placed_at), 0),
    };

    if (!obstacle)
        judge_checkpoints(daemon, job, &mobility);
    if (!obstacle && !job->request.restartable)
        obstacle = "it is not --restartable";
    mobility.restart =
        ability(daemon, job, TRIP_RESTART, obstacle,
                proof_evidence(daemon->proof)->stop_s + daemon->config->restart_cost_s);
    return mobility;
}
