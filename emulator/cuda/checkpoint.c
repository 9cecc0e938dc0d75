/* cuCheckpointProcess*, on the caller's side: checks the arguments and posts the call. */
#include "cuda/checkpoint.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>

#include "machine/mailbox.h"

/* Whether @args is NULL, or all zeros from @member on. */
#define IS_ZERO_FROM(args, member)                                                                 \
    (!(args) || is_zero(args, offsetof(__typeof__(*(args)), member), sizeof *(args)))

static bool is_zero(const void *bytes, size_t start, size_t end)
{
    while (start < end && ((const char *)bytes)[start] == 0)
        start++;
    return start == end;
}

void checkpoint_hang(CallKind kind, Fault fault)
{
    while (devices_machine()->file->faults[kind].fault == fault)
        clock_sleep_ns(10 * NS_PER_MS);
}

static Fault take_fault(CallKind kind)
{
    InjectedFault *injected = &devices_machine()->file->faults[kind];
    Fault fault = injected->fault;
    uint32_t n_left = injected->n_left;

    while (n_left != 0 && n_left != EVERY_CALL &&
           !atomic_compare_exchange_weak(&injected->n_left, &n_left, n_left - 1))
        continue;
    return n_left != 0 ? fault : FAULT_NONE;
}

/* These calls do not take the lock: a locked process may still make them, about itself too. */
static CUresult check_caller(void)
{
    TRY(driver_check());
    REQUIRE(machine_driver(devices_machine())->can_checkpoint, NOT_SUPPORTED);
    return CUDA_SUCCESS;
}

static CUresult post(int pid, Call call, int *value)
{
    Answer answer;

    TRY(check_caller());
    REQUIRE(pid > 0, INVALID_VALUE);
    if (kill(pid, 0) != 0)
        return errno == EPERM ? CUDA_ERROR_NOT_PERMITTED : CUDA_ERROR_INVALID_VALUE;
    call.fault = take_fault(call.kind);
    if (call.fault == FAULT_HANG)
        checkpoint_hang(call.kind, FAULT_HANG);
    REQUIRE(call.fault != FAULT_FAIL, OPERATING_SYSTEM);
    REQUIRE(mailbox_send(devices_machine(), pid, call, &answer), NOT_INITIALIZED);
    if (value && answer.result == CUDA_SUCCESS)
        *value = answer.value;
    return answer.result;
}

CUresult cuCheckpointProcessGetRestoreThreadId(int pid, int *tid)
{
    REQUIRE(tid, INVALID_VALUE);
    return post(pid, (Call){.kind = CALL_THREAD}, tid);
}

CUresult cuCheckpointProcessGetState(int pid, CUprocessState *state)
{
    int value = 0;

    REQUIRE(state, INVALID_VALUE);
    TRY(post(pid, (Call){.kind = CALL_STATE}, &value));
    *state = value;
    return CUDA_SUCCESS;
}

CUresult cuCheckpointProcessLock(int pid, CUcheckpointLockArgs *args)
{
    REQUIRE(IS_ZERO_FROM(args, reserved0), INVALID_VALUE);
    return post(pid, (Call){.kind = CALL_LOCK, .timeout_ms = args ? args->timeoutMs : 0}, NULL);
}

CUresult cuCheckpointProcessCheckpoint(int pid, CUcheckpointCheckpointArgs *args)
{
    REQUIRE(IS_ZERO_FROM(args, reserved), INVALID_VALUE);
    return post(pid, (Call){.kind = CALL_CHECKPOINT}, NULL);
}

static CUresult find_gpu(const CUuuid *uuid, unsigned *gpu)
{
    const MachineHeader *header = &devices_machine()->header;

    for (*gpu = 0; *gpu < header->n_gpus; ++*gpu) {
        if (memcmp(header->gpus[*gpu].uuid, uuid->bytes, sizeof uuid->bytes) == 0)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

/* A map is a permutation of all of the machine's GPUs, used or not, that keeps their types. */
static CUresult read_map(const CUcheckpointRestoreArgs *args, Call *call)
{
    const Machine *machine = devices_machine();
    bool is_source[MAX_GPUS] = {0}, is_target[MAX_GPUS] = {0};

    REQUIRE(machine_driver(machine)->can_migrate, INVALID_VALUE);
    REQUIRE(args->gpuPairs && args->gpuPairsCount == machine->header.n_gpus, INVALID_VALUE);
    for (unsigned i = 0; i < args->gpuPairsCount; i++) {
        unsigned from = 0, to = 0;

        TRY(find_gpu(&args->gpuPairs[i].oldUuid, &from));
        TRY(find_gpu(&args->gpuPairs[i].newUuid, &to));
        REQUIRE(!is_source[from] && !is_target[to], INVALID_VALUE);
        REQUIRE(machine_model(machine, from) == machine_model(machine, to), INVALID_VALUE);
        is_source[from] = is_target[to] = true;
        call->map[from] = (uint8_t)to;
    }
    call->has_map = true;
    return CUDA_SUCCESS;
}

CUresult cuCheckpointProcessRestore(int pid, CUcheckpointRestoreArgs *args)
{
    Call call = {.kind = CALL_RESTORE};

    TRY(check_caller());
    REQUIRE(IS_ZERO_FROM(args, reserved), INVALID_VALUE);
    if (args && args->gpuPairsCount > 0)
        TRY(read_map(args, &call));
    return post(pid, call, NULL);
}

CUresult cuCheckpointProcessUnlock(int pid, CUcheckpointUnlockArgs *args)
{
    REQUIRE(IS_ZERO_FROM(args, reserved), INVALID_VALUE);
    return post(pid, (Call){.kind = CALL_UNLOCK}, NULL);
}
