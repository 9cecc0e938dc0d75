/*
 * Wrappers for contexts, and for what takes memory inside one without allocating it.
 *
 * A context is charged what placement expects it to take, before it is made. On most cards it
 * takes more, which NVML then shows, and it is destroyed again if that does not fit.
 */
#include <pthread.h>

#include "interpose/cap.h"
#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/lanes.h"
#include "interpose/ledger.h"
#include "interpose/pools.h"
#include "policy/placement.h"

/* Each device's primary context. The lock is held across the driver's calls that change one. */
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    CUcontext context;
    unsigned n_retains;
} primaries[PAGE_MAX_DEVICES];

static bool has_outgrown_cap(int device)
{
    if (device == NO_DEVICE)
        return false;
    pools_settle();
    budget_measure(device);
    return budget_is_exceeded(device) && !cap_raise(device, 0);
}

static void release_context(CUcontext context, int device)
{
    if (device == NO_DEVICE)
        return;
    ledger_release_context(context);
    pools_settle();
    budget_measure(device);
}

/* Keeps or undoes the context that the driver has just made. */
static CUresult admit(Charge *charge, CUresult result, const CUcontext *context, bool is_primary)
{
    int device = charge ? charge->device : NO_DEVICE;

    lanes_forget_current_context();
    if (result != CUDA_SUCCESS || !charge)
        return ledger_enter(charge, result, LEDGER_CONTEXTS, 0);
    if (!has_outgrown_cap(device)) {
        lanes_note_device(device);
        return ledger_enter(charge, result, LEDGER_CONTEXTS, (uintptr_t)*context);
    }
    if (is_primary)
        CUDA(cuDevicePrimaryCtxRelease_v2, device_ordinal(device));
    else
        CUDA(cuCtxDestroy_v2, *context);
    result = ledger_enter(charge, cap_refuse(), LEDGER_CONTEXTS, 0);
    budget_measure(device);
    return result;
}

#define CREATE(call)                                                                               \
    Charge *charge;                                                                                \
    CUresult result = ledger_charge(device_of_ordinal(ordinal), MEMORY_DEVICE,                     \
                                    PLACEMENT_CONTEXT_BYTES, &charge);                             \
                                                                                                   \
    return admit(charge, result == CUDA_SUCCESS ? (call) : result, context, false)

CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice ordinal)
{
    CREATE(CUDA(cuCtxCreate, context, flags, ordinal));
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice ordinal)
{
    CREATE(CUDA(cuCtxCreate_v2, context, flags, ordinal));
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *params, int n_params,
                        unsigned flags, CUdevice ordinal)
{
    CREATE(CUDA(cuCtxCreate_v3, context, params, n_params, flags, ordinal));
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned flags,
                        CUdevice ordinal)
{
    CREATE(CUDA(cuCtxCreate_v4, context, params, flags, ordinal));
}

#define DEFINE_DESTROY(name)                                                                       \
    CUresult name(CUcontext context)                                                               \
    {                                                                                              \
        int device = job_slot() ? device_of_context(context) : NO_DEVICE;                          \
                                                                                                   \
        if (device != NO_DEVICE)                                                                   \
            lanes_drop_context(context);                                                           \
                                                                                                   \
        CUresult result = CUDA(name, context);                                                     \
                                                                                                   \
        if (result == CUDA_SUCCESS)                                                                \
            release_context(context, device);                                                      \
        return result;                                                                             \
    }

DEFINE_DESTROY(cuCtxDestroy)
DEFINE_DESTROY(cuCtxDestroy_v2)
DEFINE_DESTROY(cuCtxDetach)

static bool is_primary_active(CUdevice ordinal)
{
    unsigned flags;
    int is_active = 0;

    CUDA_RELAXED(cuDevicePrimaryCtxGetState, ordinal, &flags, &is_active);
    return is_active;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal)
{
    int device = device_of_ordinal(ordinal);
    Charge *charge;

    if (device == NO_DEVICE)
        return CUDA(cuDevicePrimaryCtxRetain, context, ordinal);
    pthread_mutex_lock(&primary_lock);

    uint64_t bytes = is_primary_active(ordinal) ? 0 : PLACEMENT_CONTEXT_BYTES;
    CUresult result = ledger_charge(device, MEMORY_DEVICE, bytes, &charge);

    if (result == CUDA_SUCCESS)
        result = admit(charge, CUDA(cuDevicePrimaryCtxRetain, context, ordinal), context, true);
    if (result == CUDA_SUCCESS) {
        primaries[device].context = *context;
        primaries[device].n_retains++;
    }
    pthread_mutex_unlock(&primary_lock);
    return result;
}

static CUresult end_primary(CUresult (*end)(CUdevice), CUdevice ordinal, bool is_reset)
{
    int device = device_of_ordinal(ordinal);

    if (device == NO_DEVICE)
        return end(ordinal);
    pthread_mutex_lock(&primary_lock);
    if (is_reset || primaries[device].n_retains <= 1)
        lanes_drop_device(device);

    CUresult result = end(ordinal);

    if (result == CUDA_SUCCESS && !is_reset && primaries[device].n_retains > 0)
        primaries[device].n_retains--;
    if (result == CUDA_SUCCESS && !is_primary_active(ordinal))
        release_context(primaries[device].context, device);
    pthread_mutex_unlock(&primary_lock);
    return result;
}

#define DEFINE_END_PRIMARY(name, is_reset)                                                         \
    static CUresult real_##name(CUdevice ordinal)                                                  \
    {                                                                                              \
        return CUDA(name, ordinal);                                                                \
    }                                                                                              \
                                                                                                   \
    CUresult name(CUdevice ordinal)                                                                \
    {                                                                                              \
        return end_primary(real_##name, ordinal, is_reset);                                        \
    }

DEFINE_END_PRIMARY(cuDevicePrimaryCtxRelease, false)
DEFINE_END_PRIMARY(cuDevicePrimaryCtxRelease_v2, false)
DEFINE_END_PRIMARY(cuDevicePrimaryCtxReset, true)
DEFINE_END_PRIMARY(cuDevicePrimaryCtxReset_v2, true)

/* Its streams go with it, and nothing says which they are. */
CUresult cuGreenCtxDestroy(CUgreenCtx context)
{
    if (job_slot())
        lanes_drop_device(NO_DEVICE);
    budget_mark_stale();
    return CUDA(cuGreenCtxDestroy, context);
}

/* A larger stack or heap is an allocation in all but name. */
CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    int device = device_current();
    size_t old_value;

    if (device == NO_DEVICE || CUDA_RELAXED(cuCtxGetLimit, &old_value, limit) != CUDA_SUCCESS)
        return CUDA(cuCtxSetLimit, limit, value);

    CUresult result = CUDA(cuCtxSetLimit, limit, value);

    if (result == CUDA_SUCCESS && value > old_value && has_outgrown_cap(device)) {
        CUDA(cuCtxSetLimit, limit, old_value);
        budget_measure(device);
        return cap_refuse();
    }
    if (value < old_value)
        budget_mark_stale();
    return result;
}

/* What these take is measured before the next allocation. */
static CUresult loaded(CUresult result)
{
    budget_mark_stale();
    return result;
}

CUresult cuGreenCtxCreate(CUgreenCtx *context, CUdevResourceDesc resources, CUdevice ordinal,
                          unsigned flags)
{
    return loaded(CUDA(cuGreenCtxCreate, context, resources, ordinal, flags));
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    return loaded(CUDA(cuModuleLoad, module, path));
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return loaded(CUDA(cuModuleLoadData, module, image));
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned n_options,
                            CUjit_option *options, void **values)
{
    return loaded(CUDA(cuModuleLoadDataEx, module, image, n_options, options, values));
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return loaded(CUDA(cuModuleLoadFatBinary, module, image));
}

#define DEFINE_LIBRARY_LOAD(name, Source)                                                          \
    CUresult name(CUlibrary *library, Source source, CUjit_option *jit_options, void **jit_values, \
                  unsigned n_jit_options, CUlibraryOption *options, void **values,                 \
                  unsigned n_options)                                                              \
    {                                                                                              \
        return loaded(CUDA(name, library, source, jit_options, jit_values, n_jit_options, options, \
                           values, n_options));                                                    \
    }

DEFINE_LIBRARY_LOAD(cuLibraryLoadData, const void *)
DEFINE_LIBRARY_LOAD(cuLibraryLoadFromFile, const char *)
