/* The daemon's end of the probe: one process for each way. probe_trial.c is the other. */
#include "gpu/probe.h"

#include <sys/mman.h>

#include "gpu/errand.h"
#include "util/clock.h"
#include "util/fd.h"

static const char *const WAY_NAMES[N_PROBE_WAYS] = {"suspend", "migrate", "forked"};

typedef struct {
    Probe *probe;
    ProbeWay way;
    Errand *errand;
} Trial;

struct Probe {
    Trial trials[N_PROBE_WAYS];
    unsigned n_running;
    int turn_fd; /* the trials take turns by locking it */
    int64_t started_ns;
    ProbeResult result;
    ProbeFunc *on_done;
    void *data;
};

static void read_verdict(const json_t *json, ProbeVerdict *verdict)
{
    verdict->works = json_is_true(json_object_get(json, "works"));
    verdict->is_settled = json_is_true(json_object_get(json, "settled"));
    g_strlcpy(verdict->why_not, json_get_string(json, "why_not") ?: "", sizeof verdict->why_not);
}

static ProbeCost read_cost(const json_t *json, const char *key)
{
    const json_t *cost = json_object_get(json, key);

    return (ProbeCost){json_get_number(cost, "fixed_s"), json_get_number(cost, "s_per_byte")};
}

static void on_reply(const json_t *reply, const char *problem, void *data)
{
    Trial *trial = data;
    Probe *probe = trial->probe;
    ProbeVerdict *verdict = &probe->result.ways[trial->way];

    if (reply) {
        read_verdict(reply, verdict);
    } else {
        verdict->is_settled = true;
        g_strlcpy(verdict->why_not, problem, sizeof verdict->why_not);
    }
    if (trial->way == PROBE_SUSPEND && verdict->works) {
        probe->result.save = read_cost(reply, "save");
        probe->result.restore = read_cost(reply, "restore");
    }
    g_clear_pointer(&trial->errand, errand_free);
    if (--probe->n_running > 0)
        return;

    ProbeResult result = probe->result;
    result.took_s = (double)(clock_now_ns() - probe->started_ns) / NS_PER_S;
    probe->on_done(&result, probe->data);
}

Probe *probe_start(struct event_base *base, const Inventory *inventory, unsigned gpu, int peer,
                   double deadline_s, ProbeFunc *on_done, void *data)
{
    Probe *probe = g_new(Probe, 1);

    *probe = (Probe){
        .turn_fd = memfd_create("probe-turn", MFD_CLOEXEC),
        .started_ns = clock_now_ns(),
        .on_done = on_done,
        .data = data,
    };
    g_strlcpy(probe->result.driver_version, inventory->driver_version, INVENTORY_VERSION_SIZE);
    for (ProbeWay way = 0; way < N_PROBE_WAYS; way++) {
        Trial *trial = &probe->trials[way];

        if (way == PROBE_MIGRATE && peer < 0) {
            g_strlcpy(probe->result.ways[way].why_not,
                      "there was no second GPU of the same type to try it on", PROBE_TEXT_SIZE);
            continue;
        }
        *trial = (Trial){probe, way, errand_new(base, "fairslice-probe", probe->turn_fd)};
        probe->n_running++;
        errand_ask(trial->errand,
                   json_pack("{s:i, s:s, s:s?}", "way", way, "gpu", inventory->gpus[gpu].uuid,
                             "peer", way == PROBE_MIGRATE ? inventory->gpus[peer].uuid : NULL),
                   deadline_s, on_reply, trial);
    }
    return probe;
}

void probe_free(Probe *probe)
{
    for (ProbeWay way = 0; way < N_PROBE_WAYS; way++)
        g_clear_pointer(&probe->trials[way].errand, errand_free);
    fd_close(&probe->turn_fd);
    g_free(probe);
}

static json_t *cost_to_json(ProbeCost cost)
{
    return json_pack("{s:f, s:f}", "fixed_s", cost.fixed_s, "s_per_byte", cost.s_per_byte);
}

json_t *probe_result_to_json(const ProbeResult *result)
{
    json_t *ways = json_object();

    for (ProbeWay way = 0; way < N_PROBE_WAYS; way++) {
        const ProbeVerdict *verdict = &result->ways[way];
        g_autofree char *why_not = g_utf8_make_valid(verdict->why_not, -1);

        json_object_set_new(ways, WAY_NAMES[way],
                            json_pack("{s:b, s:b, s:s?}", "works", verdict->works, "settled",
                                      verdict->is_settled, "why_not", *why_not ? why_not : NULL));
    }
    return json_pack("{s:s, s:o, s:o, s:o, s:f}", "driver_version", result->driver_version, "ways",
                     ways, "save", cost_to_json(result->save), "restore",
                     cost_to_json(result->restore), "took_s", result->took_s);
}

bool probe_result_from_json(const json_t *json, ProbeResult *result)
{
    const char *version = json_get_string(json, "driver_version");

    *result = (ProbeResult){
        .save = read_cost(json, "save"),
        .restore = read_cost(json, "restore"),
        .took_s = json_get_number(json, "took_s"),
    };
    if (!version)
        return false;
    g_strlcpy(result->driver_version, version, sizeof result->driver_version);
    for (ProbeWay way = 0; way < N_PROBE_WAYS; way++) {
        const json_t *verdict = json_object_get(json_object_get(json, "ways"), WAY_NAMES[way]);

        if (!json_is_object(verdict))
            return false;
        read_verdict(verdict, &result->ways[way]);
    }
    return true;
}
