/* GET /v1/doctor and POST /v1/doctor/reset. To add a check, add a function to CHECKS. */
#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/api/api_common.h"
#include "daemon/lab/drains.h"
#include "daemon/lab/house.h"
#include "daemon/lab/slips.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/job_files.h"
#include "daemon/queue/queue.h"
#include "util/environment.h"
#include "util/error.h"
#include "util/finding.h"
#include "util/install.h"
#include "util/text.h"
#include "util/units.h"

typedef void Check(Daemon *daemon, json_t *findings);

static void check_driver(Daemon *daemon, json_t *findings)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    const char *problem = monitor_problem(daemon->monitor);

    if (problem || inventory->n_gpus == 0)
        finding_add(
            findings, "driver", FINDING_PROBLEM,
            "see whether nvidia-smi works; without a GPU, start the daemon with --emulate a100:2",
            "%s", problem ? problem : "the driver lists no GPU");
    else
        finding_add(findings, "driver", FINDING_OK, NULL, "version %s, with %u GPU%s%s%s",
                    inventory->driver_version, inventory->n_gpus, text_plural(inventory->n_gpus),
                    daemon->config->note ? "; " : "",
                    daemon->config->note ? daemon->config->note : "");
    FOR_EACH_GPU (i, house_managed_gpus(daemon)) {
        const Drain *drain = drains_find(daemon->drains, inventory->gpus[i].uuid);

        if (inventory->gpus[i].problem)
            finding_add(findings, "gpu", drain_is_fault(drain) ? FINDING_PROBLEM : FINDING_LIMITED,
                        "see 'fairslice gpus' and 'fairslice undrain'", "GPU %u takes no jobs: %s",
                        i, inventory->gpus[i].problem);
    }
}

static void check_folders(Daemon *daemon, json_t *findings)
{
    g_auto(GStrv) barriers = job_files_find_barriers(daemon->config);

    for (char **barrier = barriers; *barrier; barrier++)
        finding_add(findings, "permissions", FINDING_PROBLEM,
                    "run chmod o+x on it, or choose another place",
                    "other users cannot pass through %s, so their jobs will fail", *barrier);
    if (!*barriers)
        finding_add(findings, "permissions", FINDING_OK, NULL, "%s can reach their jobs' files",
                    geteuid() == 0 ? "all users" : "the daemon serves only its own user, who");
    if (!daemon->interposer)
        finding_add(
            findings, "interposer", FINDING_PROBLEM, "install elsewhere, or set another page_dir",
            "its path and page_dir both have a space or a colon, so LD_PRELOAD cannot name it");
}

static void check_parts(Daemon *daemon, json_t *findings)
{
    static const char *const PARTS[] = {"fairslice-keeper", "fairslice-reader", "fairslice-driver",
                                        INTERPOSER_NAME};

    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        g_autofree char *path = install_private_path(PARTS[i]);
        bool is_library = g_str_equal(PARTS[i], INTERPOSER_NAME);
        struct stat status;

        if (access(path, is_library ? R_OK : X_OK) < 0 || stat(path, &status) < 0)
            finding_add(findings, "install", FINDING_PROBLEM, "install fairslice again",
                        "cannot use %s: %s", path, g_strerror(errno));
        else if (geteuid() == 0 && !(status.st_mode & (is_library ? S_IROTH : S_IXOTH)))
            finding_add(findings, "install", FINDING_PROBLEM, "run chmod o+rX on it",
                        "other users cannot use %s", path);
    }
}

static void check_disk(Daemon *daemon, json_t *findings)
{
    static const char REMEDY[] = "make room, as with 'fairslice clean --logs --all-users'";
    const char *hindrance = queue_hindrance(daemon->queue), *folder = daemon->config->state_dir;
    struct statvfs disk = {0};

    statvfs(folder, &disk);

    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    bool is_short = free_bytes < 2 * daemon->config->min_free_bytes;
    if (hindrance)
        finding_add(findings, is_short ? "disk" : "queue", FINDING_PROBLEM,
                    is_short ? REMEDY : "mend that; the daemon keeps trying, and its log says more",
                    "no job starts: %s", hindrance);
    else
        finding_add(findings, "disk", is_short ? FINDING_LIMITED : FINDING_OK,
                    is_short ? REMEDY : NULL, "%s are free in %s%s", size_format(free_bytes).text,
                    folder, is_short ? ", so logs may soon lose output" : "");
}

static void check_config(Daemon *daemon, json_t *findings)
{
    g_auto(GStrv) slips = slips_find(daemon);

    for (char **slip = slips; *slip; slip++)
        finding_add(findings, "config", FINDING_PROBLEM, "mend it, and run 'fairslice reload'",
                    "%s", *slip);
}

static void check_ways(Daemon *daemon, json_t *findings)
{
    static const struct {
        const char *check, *works, *remedy;
    } WAYS[N_PROBE_WAYS] = {
        [PROBE_SUSPEND] = {"suspend", "jobs can be suspended to host RAM",
                           "it takes driver 570 or later, and no MIG"},
        [PROBE_MIGRATE] = {"migrate", "jobs can migrate between GPUs of one type",
                           "it takes driver 580 or later and two GPUs of one type; "
                           "--restartable jobs move without it"},
        [PROBE_FORKED] = {"forked", "so can jobs with children that were forked after CUDA started",
                          "start such children by spawn, as with PyTorch's DataLoader("
                          "multiprocessing_context='spawn'), or make the job --restartable"},
    };
    const char *turn_on = daemon->config->moves == MOVES_OFF ? "set moves = earned" : NULL;
    Proof *proof = daemon->proof;

    for (ProbeWay way = 0; way < N_PROBE_WAYS; way++) {
        const char *obstacle = proof_obstacle(proof, way), *remedy = WAYS[way].remedy;

        if (!proof_evidence(proof)->is_probed)
            remedy = monitor_problem(daemon->monitor) ? "mend the driver first"
                                                      : "ask again when a GPU is idle";
        if (obstacle)
            finding_add(findings, WAYS[way].check, FINDING_LIMITED, turn_on ? turn_on : remedy,
                        "%s", obstacle);
        else if (way == PROBE_SUSPEND)
            finding_add(findings, WAYS[way].check, FINDING_OK, NULL,
                        "%s; 8 GiB take about %.1f s out and %.1f s back", WAYS[way].works,
                        proof_save_s(proof, 1, 8 * GIB), proof_restore_s(proof, 1, 8 * GIB));
        else
            finding_add(findings, WAYS[way].check, FINDING_OK, NULL, "%s", WAYS[way].works);
    }
    if (turn_on)
        finding_add(findings, "restart", FINDING_LIMITED, turn_on, "%s",
                    proof_obstacle(proof, PROBE_SUSPEND));
    else
        finding_add(findings, "restart", FINDING_OK, NULL,
                    "--restartable jobs can start again on any GPU, and have %g s to save",
                    daemon->config->restart_grace_s);
}

static void check_runtime(Daemon *daemon, json_t *findings)
{
    if (proof_obstacle(daemon->proof, PROBE_MIGRATE))
        return;
    if (g_ptr_array_find_with_equal_func(daemon->config->job_env, "FAIRSLICE_WIDEN=1", g_str_equal,
                                         NULL))
        finding_add(findings, "runtime", FINDING_OK, NULL,
                    "programs on the CUDA runtime, such as PyTorch, are prepared for migration");
    else
        finding_add(
            findings, "runtime", FINDING_LIMITED,
            "if gpu-check's torch-migrate passes here, set job_env = FAIRSLICE_WIDEN=1",
            "programs on the CUDA runtime, such as PyTorch, can be suspended but not migrated");
}

static void check_trust(Daemon *daemon, json_t *findings)
{
    const Evidence *evidence = proof_evidence(daemon->proof);
    MovesSetting setting = daemon->config->moves;

    if (evidence->harm)
        finding_add(findings, "automatic", FINDING_PROBLEM,
                    "once the cause is mended, an administrator runs 'fairslice doctor --reset'",
                    "automatic moves are off, since %s", evidence->harm);
    else if (setting < MOVES_EARNED)
        finding_add(findings, "automatic", FINDING_LIMITED, "set moves = earned",
                    "automatic moves are off in the daemon's settings");
    else if (setting == MOVES_TRUSTED || evidence->n_good >= PROOF_GOOD_MOVES)
        finding_add(findings, "automatic", FINDING_OK, NULL,
                    "any job may be moved; %u good move%s so far", evidence->n_good,
                    text_plural(evidence->n_good));
    else
        finding_add(
            findings, "automatic", FINDING_LIMITED, "wait, or set moves = trusted",
            "only restartable jobs, and those under ten minutes old, are moved until this driver "
            "has made %d good moves; it has made %u",
            PROOF_GOOD_MOVES, evidence->n_good);
}

bool api_examine(const Call *call, GError **error)
{
    static Check *const CHECKS[] = {check_folders, check_parts, check_disk,    check_config,
                                    check_driver,  check_ways,  check_runtime, check_trust};
    bool is_probing = proof_probe(call->daemon->proof);
    json_t *findings = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS); i++)
        CHECKS[i](call->daemon, findings);
    call_reply(call, json_pack("{s:b s:s s:o s:o}", "is_probing", is_probing, "version",
                               FAIRSLICE_VERSION, "interposer",
                               json_from_bytes(call->daemon->interposer), "findings", findings));
    return true;
}

bool api_reset_proof(const Call *call, GError **error)
{
    if (!api_check_is_admin(call, "make the daemon forget what moves have shown", error))
        return false;
    proof_reset(call->daemon->proof);
    return api_examine(call, error);
}
