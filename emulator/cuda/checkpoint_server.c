/*
 * cuCheckpointProcess*, in the process that they are about: the driver's restore thread.
 *
 * Device memory is host memory already, so nothing is copied. A checkpoint waits as long as the
 * copy would take and closes the process's accounts and channels; a restore opens them again.
 * Where reports of the real driver leave room for doubt, the worse outcome is taken.
 */
#include "cuda/checkpoint.h"

#include <unistd.h>

#include "cuda/engine.h"
#include "machine/mailbox.h"

#define LOCK_POLL_NS (200 * NS_PER_US)
#define FORK_POLL_NS (20 * NS_PER_MS)
#define IDLE_WAIT_NS (3600 * NS_PER_S)

static Mailbox *mailbox;
static CUprocessState state;
static int hazards[N_HAZARDS];
static uint64_t saved_bytes[MAX_GPUS]; /* by ordinal */
static bool forks_hold_memory;

void hazard_count(Hazard hazard, int change)
{
    hazards[hazard] += change;
}

/* Blocks. */
static void pause_ns(int64_t ns)
{
    driver_unlock();
    clock_sleep_ns(ns);
    driver_lock();
}

static CUresult break_process(CUresult result)
{
    state = CU_PROCESS_STATE_FAILED;
    driver_set_door(DOOR_BROKEN);
    return result;
}

static CUresult lock(uint32_t timeout_ms)
{
    int64_t deadline_ns = timeout_ms ? clock_now_ns() + timeout_ms * NS_PER_MS : INT64_MAX;

    driver_set_door(DOOR_CLOSED);
    while (driver_n_calls() > 0) {
        if (clock_now_ns() >= deadline_ns) {
            driver_set_door(DOOR_OPEN);
            return CUDA_ERROR_NOT_READY;
        }
        pause_ns(LOCK_POLL_NS);
    }
    state = CU_PROCESS_STATE_LOCKED;
    return CUDA_SUCCESS;
}

/* Blocks. */
static void copy_saved_bytes(void)
{
    int64_t cost_ns = MOVE_FIXED_NS;

    for (int i = 0; i < devices_count(); i++)
        cost_ns += (int64_t)(saved_bytes[i] / MOVE_BYTES_PER_NS);
    pause_ns(cost_ns / 100 * devices_machine()->file->settings.move_cost_percent);
}

static void refund_saved_bytes(void)
{
    for (int i = 0; i < devices_count(); i++)
        device_refund(device_of(i), saved_bytes[i]);
    forks_hold_memory = false;
}

static CUresult checkpoint(void)
{
    const Machine *machine = devices_machine();

    for (const Queue *queue; (queue = engine_busy_queues());)
        engine_drain(queue->head->context, false);
    while (hazards[HAZARD_MULTICAST] || hazards[HAZARD_PEER_ACCESS])
        pause_ns(IDLE_WAIT_NS);
    if (hazards[HAZARD_MANAGED] || hazards[HAZARD_IPC] || hazards[HAZARD_EXPORTED])
        return break_process(CUDA_ERROR_NOT_SUPPORTED);

    for (int i = 0; i < devices_count(); i++)
        saved_bytes[i] = device_of(i)->account ? device_of(i)->account->bytes : 0;
    copy_saved_bytes();
    for (Context *context = contexts_active(); context; context = context->next_active)
        engine_detach(context);
    forks_hold_memory = !machine->file->settings.forks_free && machine_has_forks(machine);
    if (!forks_hold_memory)
        refund_saved_bytes();
    state = CU_PROCESS_STATE_CHECKPOINTED;
    return CUDA_SUCCESS;
}

/* Takes all of the saved memory, or none. */
static bool charge_saved_bytes(void)
{
    for (int i = 0; i < devices_count(); i++) {
        if (device_charge(device_of(i), saved_bytes[i]) == CUDA_SUCCESS)
            continue;
        while (i-- > 0)
            device_refund(device_of(i), saved_bytes[i]);
        return false;
    }
    return true;
}

static CUresult restore(const Call *call)
{
    unsigned n_gpus = devices_machine()->header.n_gpus;

    REQUIRE(!call->has_map || devices_count() == (int)n_gpus, INVALID_VALUE);
    if (forks_hold_memory)
        refund_saved_bytes();
    if (hazards[HAZARD_IMPORTED])
        return break_process(CUDA_ERROR_INVALID_VALUE);
    for (int i = 0; call->has_map && call->fault != FAULT_STAY && i < devices_count(); i++)
        device_move(device_of(i), call->map[device_of(i)->gpu] % n_gpus);
    if (!charge_saved_bytes())
        return break_process(CUDA_ERROR_OUT_OF_MEMORY);
    copy_saved_bytes();
    for (Context *context = contexts_active(); context; context = context->next_active) {
        if (engine_attach(context) != CUDA_SUCCESS)
            return break_process(CUDA_ERROR_OUT_OF_MEMORY);
    }
    state = CU_PROCESS_STATE_LOCKED;
    return CUDA_SUCCESS;
}

static CUresult serve(const Call *call, int32_t *value)
{
    if (call->fault == FAULT_BREAK)
        return break_process(CUDA_ERROR_UNKNOWN);
    switch (call->kind) {
    case CALL_THREAD:
        *value = gettid();
        return CUDA_SUCCESS;
    case CALL_STATE:
        *value = state;
        return CUDA_SUCCESS;
    case CALL_LOCK:
        REQUIRE(state == CU_PROCESS_STATE_RUNNING, ILLEGAL_STATE);
        return lock(call->timeout_ms);
    case CALL_CHECKPOINT:
        REQUIRE(state == CU_PROCESS_STATE_LOCKED, ILLEGAL_STATE);
        return checkpoint();
    case CALL_RESTORE:
        REQUIRE(state == CU_PROCESS_STATE_CHECKPOINTED, ILLEGAL_STATE);
        return restore(call);
    default:
        REQUIRE(state == CU_PROCESS_STATE_LOCKED, ILLEGAL_STATE);
        state = CU_PROCESS_STATE_RUNNING;
        driver_set_door(DOOR_OPEN);
        return CUDA_SUCCESS;
    }
}

static void *run_server(void *unused)
{
    const Machine *machine = devices_machine();

    for (;;) {
        Answer answer = {0};
        Call call;
        bool is_called = mailbox_receive(machine, mailbox,
                                         forks_hold_memory ? FORK_POLL_NS : IDLE_WAIT_NS, &call);

        if (is_called && call.fault == FAULT_STALL)
            checkpoint_hang(call.kind % N_CALL_KINDS, FAULT_STALL);
        driver_lock();
        if (forks_hold_memory && !machine_has_forks(machine))
            refund_saved_bytes();
        if (is_called)
            answer.result = serve(&call, &answer.value);
        driver_unlock();
        if (is_called)
            mailbox_answer(mailbox, answer);
    }
    return NULL;
}

bool checkpoint_server_start(void)
{
    mailbox = mailbox_open(devices_machine());
    return mailbox && driver_start_thread(run_server, "cuda-restore");
}
