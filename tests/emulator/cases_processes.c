/* Several processes on one GPU, their deaths, and what NVML shows of them. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

/* Shared with the children. */
static _Atomic uint32_t *words;

enum {
    N_READY,
    PARENT_WORD,
    CHILD_WORD,
};

/* Runs @job in a process with a context, and returns once it calls ready(). Call before cuInit. */
static pid_t spawn(void (*job)(void))
{
    if (!words)
        words = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    uint32_t n_ready = words[N_READY];
    pid_t pid = fork();

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        new_context(0);
        job();
        for (;;)
            pause();
    }
    assert_true(pid > 0);
    AWAIT(words[N_READY] > n_ready);
    return pid;
}

static void ready(void)
{
    words[N_READY]++;
}

static void signal_child(pid_t pid, int signal)
{
    assert_true(pid > 0);
    OK(kill(pid, signal));
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
}

static nvmlDevice_t nvml_gpu(void)
{
    nvmlDevice_t gpu;

    OK(nvmlInit_v2());
    OK(nvmlDeviceGetHandleByIndex_v2(0, &gpu));
    return gpu;
}

static void hog(void)
{
    CUdeviceptr managed;

    new_buffer(10 * GIB);
    OK(cuMemAllocManaged(&managed, GIB, CU_MEM_ATTACH_GLOBAL));
    OK(spin(NULL, 1000 * NS_PER_S));
    ready();
}

static void killed_process_returns_its_memory_at_once(void **state)
{
    pid_t child = spawn(hog);
    CUdeviceptr address;

    new_context(0);
    FAILS(cuMemAlloc_v2(&address, 10 * GIB), OUT_OF_MEMORY);
    signal_child(child, SIGKILL);
    assert_int_equal(used_bytes(), 0);
    OK(cuMemAlloc_v2(&address, 10 * GIB));
}

static void killed_process_leaves_the_gpu(void **state)
{
    pid_t child = spawn(hog);
    float ms;

    new_context(0);

    CUevent start = new_event(), end = new_event();
    Gate *gate = close_gate(NULL);

    signal_child(child, SIGKILL);
    OK(spin(NULL, 30 * NS_PER_MS));
    OK(cuEventRecord(start, NULL));
    OK(spin(NULL, 10 * NS_PER_MS));
    OK(cuEventRecord(end, NULL));
    gate->open = 1;
    OK(cuCtxSynchronize());
    OK(cuEventElapsedTime_v2(&ms, start, end));
    assert_float_equal(ms, 10, 0.001);
}

static void nvml_shows_processes_without_their_managed_memory(void **state)
{
    pid_t child = spawn(hog);
    nvmlDevice_t gpu = nvml_gpu();
    nvmlMemory_v2_t apart = {.version = nvmlMemory_v2};
    nvmlMemory_t together;
    nvmlProcessInfo_t processes[2];
    unsigned count = 0;

    new_context(0);
    assert_int_equal(nvmlDeviceGetComputeRunningProcesses_v3(gpu, &count, NULL),
                     NVML_ERROR_INSUFFICIENT_SIZE);
    assert_int_equal(count, 2);
    OK(nvmlDeviceGetComputeRunningProcesses_v3(gpu, &count, processes));
    assert_int_equal(processes[0].pid, child);
    assert_int_equal(processes[0].usedGpuMemory, 10 * GIB + CONTEXT_BYTES);
    assert_int_equal(processes[1].pid, getpid());
    OK(nvmlDeviceGetMemoryInfo_v2(gpu, &apart));
    OK(nvmlDeviceGetMemoryInfo(gpu, &together));
    assert_int_equal(apart.used, 11 * GIB + 2 * CONTEXT_BYTES);
    assert_int_equal(together.used, apart.used + apart.reserved);
    assert_int_equal(together.free, apart.free);
}

static unsigned utilisation(nvmlDevice_t gpu)
{
    nvmlUtilization_t rates;

    OK(nvmlDeviceGetUtilizationRates(gpu, &rates));
    return rates.gpu;
}

static void utilisation_and_power_follow_the_work_of_a_stopped_process(void **state)
{
    pid_t child = spawn(hog);
    nvmlDevice_t gpu = nvml_gpu();
    unsigned milliwatts;

    signal_child(child, SIGSTOP);
    AWAIT(utilisation(gpu) == 100);
    OK(nvmlDeviceGetPowerUsage(gpu, &milliwatts));
    assert_in_range(milliwatts, 298000, 300000);
    signal_child(child, SIGKILL);
    AWAIT(utilisation(gpu) == 0);
    OK(nvmlDeviceGetPowerUsage(gpu, &milliwatts));
    assert_in_range(milliwatts, 60000, 62000);
}

static void churn(void)
{
    CUfunction spinner = kernel("spin_ns");
    void *params[] = {&(uint64_t){1}};

    ready();
    for (;;) {
        OK(cuLaunchKernel(spinner, 1, 1, 1, 1, 1, 1, 0, NULL, params, NULL));
        OK(cuMemFree_v2(new_buffer(GIB)));
    }
}

static void stopping_a_process_at_any_point_stalls_nobody(void **state)
{
    pid_t child = spawn(churn);

    new_context(0);
    for (int i = 0; i < 200; i++) {
        signal_child(child, SIGSTOP);
        OK(spin(NULL, NS_PER_US));
        OK(cuMemFree_v2(new_buffer(GIB)));
        OK(kill(child, SIGCONT));
        clock_sleep_ns(i * NS_PER_US);
    }
    signal_child(child, SIGKILL);
    assert_int_equal(used_bytes(), 0);
}

static void meet_ten_times(int mine, int theirs)
{
    OK(cuMemHostRegister_v2((void *)words, 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
    for (uint32_t round = 1; round <= 10; round++)
        OK(meet(NULL, &words[mine], &words[theirs], round));
    ready();
}

static void meet_parent(void)
{
    meet_ten_times(CHILD_WORD, PARENT_WORD);
}

static void kernels_of_two_processes_meet_on_one_gpu(void **state)
{
    spawn(meet_parent);
    AWAIT(words[CHILD_WORD] > 0);
    assert_int_equal(words[CHILD_WORD], 1);
    new_context(0);
    meet_ten_times(PARENT_WORD, CHILD_WORD);
    OK(cuCtxSynchronize());
    assert_int_equal(words[CHILD_WORD], 10);
}

static void child_forked_after_init_cannot_use_cuda(void **state)
{
    int status;

    new_context(0);

    pid_t child = fork();

    if (child == 0)
        _exit(cuInit(0) == cuCtxSynchronize() ? cuInit(0) : 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    FAILS(WEXITSTATUS(status), NOT_INITIALIZED);
    assert_int_equal(used_bytes(), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(killed_process_returns_its_memory_at_once),
        cmocka_unit_test(killed_process_leaves_the_gpu),
        cmocka_unit_test(nvml_shows_processes_without_their_managed_memory),
        cmocka_unit_test(utilisation_and_power_follow_the_work_of_a_stopped_process),
        cmocka_unit_test(stopping_a_process_at_any_point_stalls_nobody),
        cmocka_unit_test(kernels_of_two_processes_meet_on_one_gpu),
        cmocka_unit_test(child_forked_after_init_cannot_use_cuda),
    };

    return run_cases(cases, sizeof cases / sizeof cases[0], argc, argv);
}
