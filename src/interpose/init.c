/*
 * cuInit, where a process joins its job.
 *
 * The job's environment names its GPUs by index, which is what launchers understand. Indices can
 * mislead the driver, and scripts overwrite them, so for the length of the real cuInit the
 * variable holds the UUIDs of the GPUs that were meant.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/mask.h"

#define MASK_ENV "CUDA_VISIBLE_DEVICES"

static CUresult init_with_job_gpus(const Page *page, unsigned flags)
{
    const char *mask = getenv(MASK_ENV);
    char *saved = mask ? strdup(mask) : NULL;
    char uuids[MASK_SIZE];

    if (mask && !saved)
        return CUDA_ERROR_OUT_OF_MEMORY;
    mask_translate(page, saved, uuids);
    setenv(MASK_ENV, uuids, 1);

    CUresult result = CUDA(cuInit, flags);

    if (saved)
        setenv(MASK_ENV, saved, 1);
    else
        unsetenv(MASK_ENV);
    free(saved);
    return result;
}

/* The driver may have read the mask before now, behind the interposer's back. */
static void check_gpus(void)
{
    int n_ordinals = 0;

    CUDA(cuDeviceGetCount, &n_ordinals);
    for (CUdevice ordinal = 0; ordinal < n_ordinals; ordinal++)
        if (device_of_ordinal(ordinal) == NO_DEVICE)
            job_warn("CUDA's device %d is not one of this job's GPUs; do not use it", ordinal);
}

CUresult cuInit(unsigned flags)
{
    /* Recursive, since a profiler that the driver loads calls cuInit from inside cuInit. */
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static atomic_bool has_joined;
    const Page *page = job_page();

    if (!page || has_joined)
        return CUDA(cuInit, flags);
    pthread_mutex_lock(&lock);

    CUresult result = has_joined ? CUDA(cuInit, flags) : init_with_job_gpus(page, flags);

    if (result == CUDA_SUCCESS && !has_joined) {
        has_joined = job_join();
        if (has_joined)
            check_gpus();
        else
            result = CUDA_ERROR_OPERATING_SYSTEM;
    }
    pthread_mutex_unlock(&lock);
    return result;
}
