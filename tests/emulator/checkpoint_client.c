/*
 * Drives checkpoint.h and probe.h as the daemon does, and prints each result as a line of JSON.
 * It finds the helpers as the daemon does too, so it must be run from a prefix's bin.
 *
 *   checkpoint_client probe DEADLINE_S GPU [PEER]
 *   checkpoint_client ACTION[,ACTION...] DEADLINE_S [PID:START_TICKS | FROM=TO]...
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/checkpoint.h"
#include "gpu/probe.h"

#define MAX_ITEMS 16
#define LOCK_TIMEOUT_S 0.2

static struct event_base *base;

/* Takes @value. */
static void report(json_t *value)
{
    json_dumpf(value, stdout, 0);
    json_decref(value);
    putchar('\n');
    fflush(stdout);
    event_base_loopbreak(base);
}

static void on_probed(const ProbeResult *result, void *data)
{
    g_autoptr(json_t) kept = probe_result_to_json(result);
    ProbeResult read_back;

    report(probe_result_from_json(kept, &read_back) ? probe_result_to_json(&read_back)
                                                    : json_object());
}

static void probe(double deadline_s, char **uuids)
{
    Inventory inventory = {.driver_version = "1.2",
                           .gpus = {{.uuid = uuids[0]}, {.uuid = uuids[1]}}};
    Probe *running =
        probe_start(base, &inventory, 0, uuids[1] ? 1 : -1, deadline_s, on_probed, NULL);

    event_base_dispatch(base);
    probe_free(running);
}

static void on_called(const CheckpointResult *result, void *data)
{
    static const char *const OUTCOMES[] = {"done",    "busy",   "unsupported",
                                           "no room", "failed", "hung"};
    json_t *states = json_array();

    for (unsigned i = 0; i < result->n_processes; i++)
        json_array_append_new(states, json_string(process_state_name(result->states[i])));
    report(json_pack("{s:s, s:s?, s:o}", "outcome", OUTCOMES[result->outcome], "problem",
                     result->problem, "states", states));
}

static void call(char *actions, double deadline_s, char **items)
{
    static const char *const ACTIONS[] = {"state", "lock", "save", "restore", "unlock"};
    g_autoptr(Checkpointer) checkpointer = checkpointer_new(base);
    CheckpointProcess processes[MAX_ITEMS];
    CheckpointMove moves[MAX_ITEMS];
    CheckpointRequest request = {0, processes, 0, moves, 0, LOCK_TIMEOUT_S, deadline_s};

    for (int i = 0; i < MAX_ITEMS && items[i]; i++) {
        bool is_move = strchr(items[i], '=');
        const char *first = strsep(&items[i], ":=");

        if (is_move)
            moves[request.n_moves++] = (CheckpointMove){first, items[i]};
        else
            processes[request.n_processes++] =
                (CheckpointProcess){(pid_t)strtol(first, NULL, 10), strtoull(items[i], NULL, 10)};
    }
    for (const char *name; (name = strsep(&actions, ","));) {
        for (request.action = 0; request.action < CHECKPOINT_UNLOCK; request.action++) {
            if (strcmp(name, ACTIONS[request.action]) == 0)
                break;
        }
        checkpointer_call(checkpointer, &request, on_called, NULL);
        event_base_dispatch(base);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    base = event_base_new();
    if (strcmp(argv[1], "probe") == 0)
        probe(strtod(argv[2], NULL), argv + 3);
    else
        call(argv[1], strtod(argv[2], NULL), argv + 3);
    event_base_free(base);
    return 0;
}
