/* This process's line in NVML's process list. */
#include "interpose/measure.h"

#include <stdlib.h>
#include <unistd.h>

#include "interpose/driver.h"
#include "interpose/job.h"

#define MAX_PROCESSES 1024

static bool start_nvml(void)
{
    static _Atomic enum {
        UNTRIED,
        WORKING,
        BROKEN
    } state;

    /* NVML counts its users, so the program's own nvmlShutdown leaves it running. */
    if (state == UNTRIED)
        state = NVML(nvmlInit_v2) == NVML_SUCCESS ? WORKING : BROKEN;
    return state == WORKING;
}

uint64_t measure_own_memory(int device)
{
    nvmlDevice_t gpu;

    if (!start_nvml() ||
        NVML(nvmlDeviceGetHandleByUUID, job_page()->devices[device].uuid, &gpu) != NVML_SUCCESS)
        return 0;

    unsigned n_processes = MAX_PROCESSES, pid = (unsigned)getpid();
    nvmlProcessInfo_t *processes = calloc(n_processes, sizeof *processes);
    uint64_t bytes = 0;

    if (processes &&
        NVML(nvmlDeviceGetComputeRunningProcesses_v3, gpu, &n_processes, processes) == NVML_SUCCESS)
        for (unsigned i = 0; i < n_processes; i++)
            if (processes[i].pid == pid &&
                processes[i].usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
                bytes = processes[i].usedGpuMemory;
    free(processes);
    return bytes;
}
