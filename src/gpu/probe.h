/*
 * Finds out which ways of moving a job work on this driver, by trying each on a process of the
 * probe's own. The ways are tried side by side, and one that hangs does not spoil the others.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "gpu/inventory.h"
#include "util/json.h"

/* The memory that must be free on the probe's GPU, and on its peer: contexts and buffers. */
#define PROBE_GPU_BYTES (UINT64_C(5) << 29)
#define PROBE_PEER_BYTES (UINT64_C(3) << 28)

#define PROBE_TEXT_SIZE 256

typedef enum {
    PROBE_SUSPEND, /* with a plain mask: NVML shows the memory freed, and the data comes back */
    PROBE_MIGRATE, /* with its GPU first and all others after: UUID and NVML show it on the peer */
    PROBE_FORKED,  /* as PROBE_SUSPEND, beside a child that was forked after cuInit */
    N_PROBE_WAYS,
} ProbeWay;

typedef struct {
    bool works;
    /* Else the trial could not be made (no peer, no room), so a later one may do better. */
    bool is_settled;
    char why_not[PROBE_TEXT_SIZE]; /* for users; empty if it works */
} ProbeVerdict;

/* A call on one process that holds some bytes takes fixed_s + bytes * s_per_byte. */
typedef struct {
    double fixed_s;
    double s_per_byte;
} ProbeCost;

/* Plain data: copy it freely. */
typedef struct {
    char driver_version[INVENTORY_VERSION_SIZE];
    ProbeVerdict ways[N_PROBE_WAYS];
    ProbeCost save, restore; /* zero unless suspending works */
    double took_s;
} ProbeResult;

typedef struct Probe Probe;

/* The function may free the Probe. */
typedef void ProbeFunc(const ProbeResult *result, void *data);

/*
 * Tries the ways on the GPU at index @gpu of @inventory, and migration to the one at @peer, which
 * is of the same type, or -1 to leave migration unsettled. It makes no context on any other GPU.
 * @on_done is called once, from the loop, within @deadline_s; a way that has not finished by then
 * is settled as hanging. With the emulator's full costs it takes 5 s. The caller frees the result.
 */
Probe *probe_start(struct event_base *base, const Inventory *inventory, unsigned gpu, int peer,
                   double deadline_s, ProbeFunc *on_done, void *data);

/* Ends the probe's processes, as the daemon's death does. */
void probe_free(Probe *probe);

/* For keeping a result. Reading returns false if @json is not one. */
json_t *probe_result_to_json(const ProbeResult *result);
bool probe_result_from_json(const json_t *json, ProbeResult *result);
