/* A process that checkpoints itself: states, maps, costs, and what a checkpoint cannot survive. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define N_GPUS 3

static CUprocessState state(void)
{
    CUprocessState found;

    OK(cuCheckpointProcessGetState(getpid(), &found));
    return found;
}

static void suspend(void)
{
    OK(cuCheckpointProcessLock(getpid(), NULL));
    OK(cuCheckpointProcessCheckpoint(getpid(), NULL));
}

static void resume(void)
{
    OK(cuCheckpointProcessRestore(getpid(), NULL));
    OK(cuCheckpointProcessUnlock(getpid(), NULL));
}

static uint64_t nvml_used_bytes(unsigned index)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlDevice_t gpu;

    OK(nvmlInit_v2());
    OK(nvmlDeviceGetHandleByIndex_v2(index, &gpu));
    OK(nvmlDeviceGetMemoryInfo_v2(gpu, &memory));
    return memory.used;
}

static void read_uuids(CUuuid *uuids)
{
    for (int i = 0; i < N_GPUS; i++)
        OK(cuDeviceGetUuid_v2(&uuids[i], i));
}

/* Restores with a pair for each digit of @targets: the GPU at its index goes to that digit's. */
static CUresult restore_to(const CUuuid *uuids, const char *targets)
{
    CUcheckpointGpuPair pairs[N_GPUS];
    CUcheckpointRestoreArgs args = {.gpuPairs = pairs, .gpuPairsCount = strlen(targets)};

    for (unsigned i = 0; i < args.gpuPairsCount; i++)
        pairs[i] = (CUcheckpointGpuPair){uuids[i], uuids[targets[i] - '0']};
    return cuCheckpointProcessRestore(getpid(), &args);
}

static void each_call_needs_its_state(void **unused)
{
    FAILS(cuCheckpointProcessLock(getpid(), NULL), NOT_INITIALIZED);
    new_context(0);
    FAILS(cuCheckpointProcessLock(getppid(), NULL), NOT_INITIALIZED);
    FAILS(cuCheckpointProcessLock(0, NULL), INVALID_VALUE);
    FAILS(cuCheckpointProcessLock(getpid(), &(CUcheckpointLockArgs){.reserved1[6] = 1}),
          INVALID_VALUE);

    for (int step = 0; step < 4; step++) {
        CUprocessState before = state();

        assert_int_equal(before, step == 3 ? CU_PROCESS_STATE_LOCKED : step);
        if (before != CU_PROCESS_STATE_RUNNING)
            FAILS(cuCheckpointProcessLock(getpid(), NULL), ILLEGAL_STATE);
        if (before != CU_PROCESS_STATE_CHECKPOINTED)
            FAILS(cuCheckpointProcessRestore(getpid(), NULL), ILLEGAL_STATE);
        if (before != CU_PROCESS_STATE_LOCKED) {
            FAILS(cuCheckpointProcessCheckpoint(getpid(), NULL), ILLEGAL_STATE);
            FAILS(cuCheckpointProcessUnlock(getpid(), NULL), ILLEGAL_STATE);
        }
        OK(step == 0   ? cuCheckpointProcessLock(getpid(), NULL)
           : step == 1 ? cuCheckpointProcessCheckpoint(getpid(), NULL)
           : step == 2 ? cuCheckpointProcessRestore(getpid(), NULL)
                       : cuCheckpointProcessUnlock(getpid(), NULL));
    }
    assert_int_equal(state(), CU_PROCESS_STATE_RUNNING);
}

static void checkpoint_finishes_work_and_frees_every_gpu(void **unused)
{
    CUdeviceptr pooled;

    new_context(2);
    new_context(0);
    OK(cuMemAllocAsync(&pooled, GIB, NULL));

    CUdeviceptr word = new_buffer(4);
    CUevent before = new_event(), after = new_event();
    _Atomic uint32_t *on_host = new_pinned(4);
    uint64_t held_bytes = nvml_used_bytes(0);
    float elapsed_ms;

    OK(cuEventRecord(before, NULL));
    OK(spin(NULL, 100 * NS_PER_MS));
    OK(add(NULL, word, 3));
    OK(add(NULL, (uintptr_t)on_host, 1));
    suspend();
    assert_int_equal(*on_host, 1);
    assert_int_equal(nvml_used_bytes(0) + nvml_used_bytes(2), 0);
    resume();
    assert_int_equal(nvml_used_bytes(0), held_bytes);
    assert_int_equal(nvml_used_bytes(2), CONTEXT_BYTES);
    OK(add(NULL, word, 4));
    OK(cuEventRecord(after, NULL));
    assert_int_equal(read_word(word), 7);
    OK(cuEventElapsedTime(&elapsed_ms, before, after));
    assert_true(elapsed_ms >= 100);
}

typedef struct {
    CUcontext context;
    _Atomic unsigned n_syncs;
} Syncer;

static void *keep_syncing(void *data)
{
    Syncer *syncer = data;

    while (cuCtxSynchronize_v2(syncer->context) == CUDA_SUCCESS) {
        syncer->n_syncs++;
        clock_sleep_ns(100 * NS_PER_US);
    }
    return NULL;
}

static void lock_waits_for_calls_and_then_blocks_them(void **unused)
{
    static Syncer syncer;
    CUcheckpointLockArgs briefly = {.timeoutMs = 20};
    pthread_t thread;

    syncer.context = new_context(0);

    Gate *gate = close_gate(NULL);

    OK(pthread_create(&thread, NULL, keep_syncing, &syncer));
    while (cuCheckpointProcessLock(getpid(), &briefly) != CUDA_ERROR_NOT_READY)
        OK(cuCheckpointProcessUnlock(getpid(), NULL));
    assert_int_equal(state(), CU_PROCESS_STATE_RUNNING);
    new_buffer(4);

    gate->open = 1;
    suspend();

    unsigned n_syncs = syncer.n_syncs;

    OK(cuCheckpointProcessRestore(getpid(), NULL));
    clock_sleep_ns(20 * NS_PER_MS);
    assert_in_range(syncer.n_syncs, n_syncs, n_syncs + 1);
    OK(cuCheckpointProcessUnlock(getpid(), NULL));
    AWAIT(syncer.n_syncs > n_syncs + 1);
    OK(cuCtxDestroy_v2(syncer.context));
    OK(pthread_join(thread, NULL));
}

static void migration_needs_a_whole_map_and_moves_the_ordinal(void **unused)
{
    CUuuid uuids[N_GPUS], moved[N_GPUS];
    nvmlUtilization_t busy;
    nvmlDevice_t gpu;

    new_context(0);
    read_uuids(uuids);

    CUdeviceptr word = new_buffer(GIB);

    OK(add(NULL, word, 5));
    suspend();
    FAILS(restore_to(uuids, "1"), INVALID_VALUE);
    FAILS(restore_to(uuids, "10"), INVALID_VALUE);
    FAILS(restore_to(uuids, "112"), INVALID_VALUE);
    FAILS(restore_to(uuids, "210"), INVALID_VALUE);
    OK(restore_to(uuids, "102"));
    OK(cuCheckpointProcessUnlock(getpid(), NULL));

    read_uuids(moved);
    assert_memory_equal(&moved[0], &uuids[1], sizeof(CUuuid));
    assert_memory_equal(&moved[1], &uuids[0], sizeof(CUuuid));
    assert_int_equal(read_word(word), 5);
    OK(cuMemFree_v2(word));
    assert_int_equal(nvml_used_bytes(0), 0);
    assert_int_equal(nvml_used_bytes(1), CONTEXT_BYTES);

    close_gate(NULL);
    OK(nvmlDeviceGetHandleByIndex_v2(1, &gpu));
    AWAIT(nvmlDeviceGetUtilizationRates(gpu, &busy) == NVML_SUCCESS && busy.gpu > 0);
}

static void managed_memory_breaks_a_checkpoint_until_it_is_freed(void **unused)
{
    CUdeviceptr managed;

    new_context(0);
    OK(cuMemAllocManaged(&managed, MIB, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemFree_v2(managed));
    suspend();
    resume();
    OK(cuMemAllocManaged(&managed, MIB, CU_MEM_ATTACH_GLOBAL));
    OK(cuCheckpointProcessLock(getpid(), NULL));
    FAILS(cuCheckpointProcessCheckpoint(getpid(), NULL), NOT_SUPPORTED);
    assert_int_equal(state(), CU_PROCESS_STATE_FAILED);
    FAILS(cuCheckpointProcessUnlock(getpid(), NULL), ILLEGAL_STATE);
    FAILS(cuCtxSynchronize(), UNKNOWN);
}

static void assert_checkpoint_fails(void)
{
    OK(cuCheckpointProcessLock(getpid(), NULL));
    FAILS(cuCheckpointProcessCheckpoint(getpid(), NULL), NOT_SUPPORTED);
}

static void ipc_shares_data_and_breaks_both_sides(void **unused)
{
    CUipcMemHandle handle;
    CUdeviceptr word;
    int pipe_fds[2], status;

    OK(pipe(pipe_fds));

    pid_t child = fork();

    new_context(0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        assert_int_equal(read(pipe_fds[0], &handle, sizeof handle), sizeof handle);
        OK(cuIpcOpenMemHandle_v2(&word, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        OK(add(NULL, word, 2));
        OK(cuIpcCloseMemHandle(word));
        suspend();
        resume();
        OK(cuIpcOpenMemHandle_v2(&word, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        assert_checkpoint_fails();
        _exit(0);
    }
    new_buffer(4);
    word = new_buffer(4);
    OK(add(NULL, word, 1));
    OK(cuIpcGetMemHandle(&handle, word));
    assert_int_equal(write(pipe_fds[1], &handle, sizeof handle), sizeof handle);
    assert_int_equal(waitpid(child, &status, 0), child);
    OK(status);
    assert_int_equal(read_word(word), 3);
    assert_checkpoint_fails();
}

static CUdeviceptr map_page(CUmemGenericAllocationHandle handle)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr address;

    OK(cuMemAddressReserve(&address, 2 * MIB, 0, 0, 0));
    OK(cuMemMap(address, 2 * MIB, 0, handle, 0));
    OK(cuMemSetAccess(address, 2 * MIB, &access, 1));
    return address;
}

static void imported_memory_is_shared_and_fails_at_restore(void **unused)
{
    CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = type,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle original, imported;
    int fd;

    new_context(0);
    OK(cuMemCreate(&original, 2 * MIB, &properties, 0));
    suspend();
    resume();
    OK(cuMemExportToShareableHandle(&fd, original, type, 0));
    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, type));

    CUdeviceptr address = map_page(original);

    OK(add(NULL, address, 9));
    assert_int_equal(read_word(map_page(imported)), 9);
    OK(cuMemUnmap(address, 2 * MIB));
    OK(cuMemRelease(original));
    suspend();
    FAILS(cuCheckpointProcessRestore(getpid(), NULL), INVALID_VALUE);
    assert_int_equal(state(), CU_PROCESS_STATE_FAILED);
}

static void peer_access_ends_when_disabled_or_with_either_context(void **unused)
{
    CUcontext peer = new_context(1);

    new_context(0);
    FAILS(cuCtxDisablePeerAccess(peer), PEER_ACCESS_NOT_ENABLED);
    OK(cuCtxEnablePeerAccess(peer, 0));
    FAILS(cuCtxEnablePeerAccess(peer, 0), PEER_ACCESS_ALREADY_ENABLED);
    OK(cuCtxDisablePeerAccess(peer));
    OK(cuCtxEnablePeerAccess(peer, 0));
    OK(cuCtxDestroy_v2(peer));
    suspend();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(each_call_needs_its_state),
        cmocka_unit_test(checkpoint_finishes_work_and_frees_every_gpu),
        cmocka_unit_test(lock_waits_for_calls_and_then_blocks_them),
        cmocka_unit_test(migration_needs_a_whole_map_and_moves_the_ordinal),
        cmocka_unit_test(managed_memory_breaks_a_checkpoint_until_it_is_freed),
        cmocka_unit_test(ipc_shares_data_and_breaks_both_sides),
        cmocka_unit_test(imported_memory_is_shared_and_fails_at_restore),
        cmocka_unit_test(peer_access_ends_when_disabled_or_with_either_context),
    };

    return run_cases(cases, sizeof cases / sizeof cases[0], argc, argv);
}
