/* The daemon's end of checkpoint calls; checkpoint_worker.c is the other. */
#include "gpu/checkpoint.h"

#include "gpu/errand.h"
#include "util/clock.h"

struct Checkpointer {
    Errand *errand;
    unsigned n_processes;
    int64_t started_ns;
    CheckpointFunc *on_done;
    void *data;
};

Checkpointer *checkpointer_new(struct event_base *base)
{
    Checkpointer *checkpointer = g_new0(Checkpointer, 1);

    checkpointer->errand = errand_new(base, "fairslice-checkpoint", -1);
    return checkpointer;
}

void checkpointer_free(Checkpointer *checkpointer)
{
    errand_free(checkpointer->errand);
    g_free(checkpointer);
}

static void on_reply(const json_t *reply, const char *problem, void *data)
{
    const Checkpointer *checkpointer = data;
    const json_t *told = json_object_get(reply, "states");
    g_autofree ProcessState *states = g_new(ProcessState, checkpointer->n_processes);
    CheckpointResult result = {
        .outcome = reply ? (CheckpointOutcome)json_get_int(reply, "outcome") : CHECKPOINT_HUNG,
        .problem = reply ? json_get_string(reply, "problem") : problem,
        .states = states,
        .n_processes = checkpointer->n_processes,
        .took_s = (double)(clock_now_ns() - checkpointer->started_ns) / NS_PER_S,
    };

    for (unsigned i = 0; i < result.n_processes; i++)
        states[i] = (ProcessState)json_integer_value(json_array_get(told, i));
    checkpointer->on_done(&result, checkpointer->data);
}

void checkpointer_call(Checkpointer *checkpointer, const CheckpointRequest *request,
                       CheckpointFunc *on_done, void *data)
{
    json_t *processes = json_array(), *moves = json_array();

    for (unsigned i = 0; i < request->n_processes; i++) {
        const CheckpointProcess *process = &request->processes[i];

        json_array_append_new(processes, json_pack("{s:i, s:I}", "pid", process->pid, "start_ticks",
                                                   (json_int_t)process->start_ticks));
    }
    for (unsigned i = 0; i < request->n_moves; i++) {
        const CheckpointMove *move = &request->moves[i];

        json_array_append_new(moves, json_pack("{s:s, s:s}", "from", move->from, "to", move->to));
    }
    checkpointer->n_processes = request->n_processes;
    checkpointer->started_ns = clock_now_ns();
    checkpointer->on_done = on_done;
    checkpointer->data = data;
    errand_ask(checkpointer->errand,
               json_pack("{s:i, s:o, s:o, s:f}", "action", request->action, "processes", processes,
                         "moves", moves, "lock_timeout_s", request->lock_timeout_s),
               request->deadline_s, on_reply, checkpointer);
}

const char *process_state_name(ProcessState state)
{
    static const char *const NAMES[] = {
        [PROCESS_UNKNOWN] = "unknown", [PROCESS_RUNNING] = "running",
        [PROCESS_LOCKED] = "locked",   [PROCESS_SAVED] = "saved",
        [PROCESS_BROKEN] = "broken",   [PROCESS_NO_CUDA] = "without CUDA",
        [PROCESS_GONE] = "gone",
    };

    return NAMES[state < G_N_ELEMENTS(NAMES) ? state : PROCESS_UNKNOWN];
}
