/*
 * The probe waits for the first GPU job, so a daemon that nobody asks for a GPU touches none. A
 * trial that could not be made, as for want of a second GPU with room, is tried again now and then.
 */
#include "daemon/moves/proof.h"

#include <string.h>

#include "daemon/moves/move_room.h"
#include "daemon/queue/queue.h"
#include "daemon/schedule/schedule.h"
#include "util/clock.h"
#include "util/error.h"

#define PROBE_DEADLINE_S 60.0
#define PROBE_REST_NS (600 * NS_PER_S)
/* The weight of the latest measurement in a running mean. */
#define LATEST_PART 0.3
/* One move on a busy machine should not end all balancing. */
#define MAX_SURPRISE 4.0

static const char *const MIGRATIONS[] = {
    "CREATE TABLE proofs (driver_version TEXT PRIMARY KEY, evidence TEXT NOT NULL)",
};

struct Proof {
    Daemon *daemon;
    GHashTable *evidence; /* by driver version */
    bool is_unsaved;
    Probe *probe;            /* while it runs */
    unsigned n_readings_due; /* after it, until its processes no longer pass for strangers */
    bool has_peer;
    int64_t probe_due_ns;
};

static void evidence_free(void *data)
{
    Evidence *evidence = data;

    g_free(evidence->harm);
    g_free(evidence);
}

static Evidence *add_evidence(Proof *proof, const char *version)
{
    Evidence *evidence = g_new(Evidence, 1);

    *evidence = (Evidence){.cost_scale = 1};
    g_hash_table_replace(proof->evidence, g_strdup(version), evidence);
    return evidence;
}

static const char *driver_version(const Proof *proof)
{
    return monitor_inventory(proof->daemon->monitor)->driver_version;
}

static Evidence *present(Proof *proof)
{
    Evidence *evidence = g_hash_table_lookup(proof->evidence, driver_version(proof));

    return evidence ? evidence : add_evidence(proof, driver_version(proof));
}

const Evidence *proof_evidence(Proof *proof)
{
    return present(proof);
}

static Evidence *change(Proof *proof)
{
    proof->is_unsaved = true;
    queue_save_tables(proof->daemon->queue);
    return present(proof);
}

static bool load(Proof *proof, Store *store, GError **error)
{
    g_autoptr(Query) query = store_query(store, "SELECT * FROM proofs", error);
    int result;

    if (!query)
        return false;
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        g_autoptr(json_t) row = json_loads((const char *)sqlite3_column_text(query, 1), 0, NULL);

        if (!row)
            continue;

        Evidence *evidence = add_evidence(proof, (const char *)sqlite3_column_text(query, 0));
        evidence->is_probed =
            probe_result_from_json(json_object_get(row, "probe"), &evidence->probe);
        evidence->n_good = (unsigned)json_get_int(row, "n_good");
        evidence->harm = g_strdup(json_get_string(row, "harm"));
        evidence->cost_scale = json_get_number(row, "cost_scale");
        evidence->stop_s = json_get_number(row, "stop_s");
    }
    return result == SQLITE_DONE || store_fail(store, "read", error);
}

static bool save(Store *store, const char *version, const Evidence *evidence, GError **error)
{
    Query *query = store_query(store, "REPLACE INTO proofs VALUES (?,?)", error);
    g_autoptr(json_t) row =
        json_pack("{s:o* s:i s:s* s:f s:f}", "probe",
                  evidence->is_probed ? probe_result_to_json(&evidence->probe) : NULL, "n_good",
                  evidence->n_good, "harm", evidence->harm, "cost_scale", evidence->cost_scale,
                  "stop_s", evidence->stop_s);

    if (!query)
        return false;
    sqlite3_bind_text(query, 1, version, -1, SQLITE_STATIC);
    sqlite3_bind_text(query, 2, json_to_text(row, false), -1, g_free);
    return store_run(store, query, error);
}

static bool on_save(Store *store, void *data, GError **error)
{
    const Proof *proof = data;
    GHashTableIter each;
    void *version, *evidence;

    g_hash_table_iter_init(&each, proof->evidence);
    while (proof->is_unsaved && g_hash_table_iter_next(&each, &version, &evidence)) {
        if (!save(store, version, evidence, error))
            return false;
    }
    return true;
}

static void on_saved(void *data)
{
    ((Proof *)data)->is_unsaved = false;
}

Proof *proof_new(Daemon *daemon, GError **error)
{
    Proof *proof = g_new(Proof, 1);

    *proof = (Proof){
        .daemon = daemon,
        .evidence = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, evidence_free),
    };
    if (!store_add_tables(daemon->store, "proofs", MIGRATIONS, G_N_ELEMENTS(MIGRATIONS), error) ||
        !load(proof, daemon->store, error)) {
        proof_free(proof);
        return NULL;
    }
    queue_add_observer(daemon->queue,
                       &(QueueObserver){.on_save = on_save, .on_saved = on_saved, .data = proof});
    return proof;
}

void proof_free(Proof *proof)
{
    g_clear_pointer(&proof->probe, probe_free);
    g_hash_table_unref(proof->evidence);
    g_free(proof);
}

static const char *tell(const ProbeVerdict *verdict)
{
    if (verdict->works)
        return "works";
    return verdict->is_settled ? "does not work" : "could not be tried";
}

static void on_probed(const ProbeResult *result, void *data)
{
    Proof *proof = data;
    Evidence *evidence = change(proof);

    evidence->probe = *result;
    evidence->is_probed = true;
    say("probed driver %s in %.1f s: suspending %s, and migration %s; see 'fairslice doctor'",
        result->driver_version, result->took_s, tell(&result->ways[PROBE_SUSPEND]),
        tell(&result->ways[PROBE_MIGRATE]));
    /* A trial that lacked only a second GPU is made as soon as there is one. */
    if (proof->has_peer || !result->ways[PROBE_SUSPEND].is_settled)
        proof->probe_due_ns = clock_now_ns() + PROBE_REST_NS;
    g_clear_pointer(&proof->probe, probe_free);
    /* The first may have been taken already. */
    proof->n_readings_due = 2;
    monitor_refresh(proof->daemon->monitor);
}

void proof_note_reading(Proof *proof)
{
    if (proof->n_readings_due == 0)
        return;
    if (--proof->n_readings_due > 0)
        monitor_refresh(proof->daemon->monitor);
    else
        schedule_note_change(proof->daemon);
}

/* Returns the GPU to probe, or -1. It is one that has a *@peer, if any has. */
static int choose_gpus(const Daemon *daemon, int *peer)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    int alone = -1;

    for (unsigned gpu = 0; gpu < inventory->n_gpus; gpu++) {
        if (room_to_share(daemon, gpu) < PROBE_GPU_BYTES)
            continue;
        alone = alone < 0 ? (int)gpu : alone;
        for (unsigned other = 0; other < inventory->n_gpus; other++) {
            if (other != gpu &&
                strcmp(inventory->gpus[gpu].type, inventory->gpus[other].type) == 0 &&
                room_to_share(daemon, other) >= PROBE_PEER_BYTES) {
                *peer = (int)other;
                return (int)gpu;
            }
        }
    }
    return alone;
}

bool proof_probe(Proof *proof)
{
    Daemon *daemon = proof->daemon;

    if (proof_is_probing(proof) || daemon->config->moves == MOVES_OFF || daemon->config->cluster ||
        monitor_problem(daemon->monitor))
        return proof_is_probing(proof);

    const Evidence *evidence = present(proof);
    const ProbeVerdict *ways = evidence->probe.ways;
    bool lacks_all = !evidence->is_probed || !ways[PROBE_SUSPEND].is_settled;
    bool lacks_migration = ways[PROBE_SUSPEND].works && !ways[PROBE_MIGRATE].is_settled;
    if ((!lacks_all && !lacks_migration) ||
        (evidence->is_probed && clock_now_ns() < proof->probe_due_ns))
        return false;

    int peer = -1, gpu = choose_gpus(daemon, &peer);
    if (gpu < 0 || (!lacks_all && peer < 0))
        return false;
    proof->has_peer = peer >= 0;
    proof->probe = probe_start(daemon->base, monitor_inventory(daemon->monitor), (unsigned)gpu,
                               peer, PROBE_DEADLINE_S, on_probed, proof);
    return true;
}

bool proof_is_probing(const Proof *proof)
{
    return proof->probe || proof->n_readings_due > 0;
}

const char *proof_obstacle(Proof *proof, ProbeWay way)
{
    const Evidence *evidence = present(proof);

    if (proof->daemon->config->moves == MOVES_OFF)
        return "moves are off in the daemon's settings";
    if (!evidence->is_probed)
        return proof->probe ? "the probe of this driver is still running"
                            : "this driver has not been probed, which takes room on a shared GPU";
    if (!evidence->probe.ways[PROBE_SUSPEND].works)
        way = PROBE_SUSPEND;
    return evidence->probe.ways[way].works ? NULL : evidence->probe.ways[way].why_not;
}

static double cost_s(const Evidence *evidence, ProbeCost cost, unsigned n_processes, uint64_t bytes)
{
    return evidence->cost_scale * (n_processes * cost.fixed_s + (double)bytes * cost.s_per_byte);
}

double proof_save_s(Proof *proof, unsigned n_processes, uint64_t bytes)
{
    return cost_s(present(proof), present(proof)->probe.save, n_processes, bytes);
}

double proof_restore_s(Proof *proof, unsigned n_processes, uint64_t bytes)
{
    return cost_s(present(proof), present(proof)->probe.restore, n_processes, bytes);
}

void proof_note_cost(Proof *proof, double expected_s, double took_s)
{
    if (expected_s > 0)
        change(proof)->cost_scale *= 1 + LATEST_PART * (MIN(took_s / expected_s, MAX_SURPRISE) - 1);
}

void proof_note_stop(Proof *proof, double took_s)
{
    Evidence *evidence = change(proof);

    evidence->stop_s += (evidence->stop_s > 0 ? LATEST_PART : 1) * (took_s - evidence->stop_s);
}

void proof_note_good(Proof *proof)
{
    change(proof)->n_good++;
}

void proof_take_back_good(Proof *proof)
{
    if (present(proof)->n_good > 0)
        change(proof)->n_good--;
}

void proof_note_harm(Proof *proof, const Job *job, const char *what)
{
    if (present(proof)->harm)
        return;
    change(proof)->harm = g_strdup_printf("a move harmed job %s: %s", job_label(job).text, what);
    say("automatic moves are off, since %s", present(proof)->harm);
}

void proof_reset(Proof *proof)
{
    add_evidence(proof, driver_version(proof));
    change(proof);
}
