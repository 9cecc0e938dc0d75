/* The life of contexts, and each thread's stack of them. */
#include "cuda/context.h"

#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/memory.h"
#include "cuda/stream.h"

#define MAX_STACK_DEPTH 256

static Context *primaries[MAX_GPUS];
static Context *actives;
static __thread Context *stack[MAX_STACK_DEPTH];
static __thread unsigned depth;

static CUresult check_usable(Context *candidate, Context **context)
{
    REQUIRE(candidate, INVALID_CONTEXT);
    REQUIRE(candidate->active, CONTEXT_IS_DESTROYED);
    *context = candidate;
    return candidate->fault;
}

CUresult context_current(Context **context)
{
    return check_usable(depth ? stack[depth - 1] : NULL, context);
}

CUresult context_find(CUcontext handle, Context **context)
{
    return check_usable(handle_get(handle, KIND_CONTEXT), context);
}

Context *contexts_active(void)
{
    return actives;
}

static CUresult find_or_current(CUcontext handle, Context **context)
{
    return handle ? context_find(handle, context) : context_current(context);
}

static bool is_primary(const Context *context)
{
    return primaries[context->device->ordinal] == context;
}

static CUresult context_new(Device *device, Context **out)
{
    Context *context = calloc(1, sizeof *context);

    REQUIRE(context, OUT_OF_MEMORY);
    context->device = device;
    context->handle = handle_new(KIND_CONTEXT, context, NULL, free);
    REQUIRE(context->handle, OUT_OF_MEMORY);
    *out = context;
    return CUDA_SUCCESS;
}

static CUresult activate(Context *context)
{
    TRY(device_charge(context->device, CONTEXT_BYTES));

    CUresult result = engine_attach(context);

    if (result != CUDA_SUCCESS) {
        device_refund(context->device, CONTEXT_BYTES);
        return result;
    }
    context_reset_limits(context);
    context->own_bytes = CONTEXT_BYTES;
    context->fault = CUDA_SUCCESS;
    context->active = true;
    context->next_active = actives;
    actives = context;
    return CUDA_SUCCESS;
}

/* Lets the context's work finish, then frees all that it owns. May block. */
static void deactivate(Context *context)
{
    while (context->n_queued > 0)
        engine_drain(context, false);
    if (!context->active)
        return;

    Context **link = &actives;

    while (*link != context)
        link = &(*link)->next_active;
    *link = context->next_active;
    context->active = false;
    context_end_peer_access(context);
    handles_close_owned(context);
    regions_free_owned(context);
    engine_detach(context);
    device_refund(context->device, context->own_bytes);
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice ordinal)
{
    Device *device;
    Context *context;

    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    TRY(device_find(ordinal, &device));
    REQUIRE(depth < MAX_STACK_DEPTH, OUT_OF_MEMORY);
    TRY(context_new(device, &context));
    context->flags = flags;

    CUresult result = activate(context);

    if (result != CUDA_SUCCESS) {
        handle_close(context->handle, KIND_CONTEXT);
        return result;
    }
    stack[depth++] = context;
    *handle = context->handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinities, int n_affinities,
                        unsigned flags, CUdevice ordinal)
{
    return cuCtxCreate_v2(handle, flags, ordinal);
}

CUresult cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *params, unsigned flags,
                        CUdevice ordinal)
{
    return cuCtxCreate_v2(handle, flags, ordinal);
}

CUresult cuCtxDestroy_v2(CUcontext handle)
{
    ENTER();
    REQUIRE(handle, INVALID_VALUE);

    Context *context = handle_get(handle, KIND_CONTEXT);

    REQUIRE(context && context->active && !is_primary(context), INVALID_CONTEXT);
    deactivate(context);
    if (depth && stack[depth - 1] == context)
        depth--;
    return CUDA_SUCCESS;
}

static CUresult find_primary(CUdevice ordinal, Context **context)
{
    Device *device;

    TRY(device_find(ordinal, &device));
    if (!primaries[ordinal])
        TRY(context_new(device, &primaries[ordinal]));
    *context = primaries[ordinal];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice ordinal)
{
    Context *context;

    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    TRY(find_primary(ordinal, &context));
    if (!context->active)
        TRY(activate(context));
    context->n_retains++;
    *handle = context->handle;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal)
{
    Context *context;

    ENTER();
    TRY(find_primary(ordinal, &context));

    /* Wait first: another thread may retain it meanwhile. */
    while (context->n_retains == 1 && context->n_queued > 0)
        engine_drain(context, false);
    REQUIRE(context->n_retains > 0, INVALID_CONTEXT);
    if (--context->n_retains == 0)
        deactivate(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice ordinal)
{
    Context *context;

    ENTER();
    TRY(find_primary(ordinal, &context));
    deactivate(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice ordinal, unsigned flags)
{
    Context *context;

    ENTER();
    TRY(find_primary(ordinal, &context));
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned *flags, int *active)
{
    Context *context;

    ENTER();
    REQUIRE(flags && active, INVALID_VALUE);
    TRY(find_primary(ordinal, &context));
    *flags = context->flags;
    *active = context->active;
    return CUDA_SUCCESS;
}

/* An inactive primary context may be made current, and used once it is retained again. */
static CUresult place_on_stack(CUcontext handle, unsigned position)
{
    Context *context = handle_get(handle, KIND_CONTEXT);

    REQUIRE(context && (context->active || is_primary(context)), INVALID_CONTEXT);
    REQUIRE(position < MAX_STACK_DEPTH, OUT_OF_MEMORY);
    stack[position] = context;
    depth = position + 1;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
    ENTER();

    unsigned top = depth ? depth - 1 : 0;

    if (handle)
        return place_on_stack(handle, top);
    depth = top;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle)
{
    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    *handle = depth ? stack[depth - 1]->handle : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle)
{
    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    return place_on_stack(handle, depth);
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle)
{
    ENTER();
    REQUIRE(depth > 0, INVALID_CONTEXT);
    depth--;
    if (handle)
        *handle = stack[depth]->handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *ordinal, CUcontext handle)
{
    Context *context;

    ENTER();
    REQUIRE(ordinal, INVALID_VALUE);
    TRY(find_or_current(handle, &context));
    *ordinal = context->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    Context *context;

    ENTER();
    REQUIRE(flags, INVALID_VALUE);
    TRY(context_current(&context));
    *flags = context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned *version)
{
    Context *context;

    ENTER();
    REQUIRE(version, INVALID_VALUE);
    TRY(find_or_current(handle, &context));
    *version = 3020;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext handle)
{
    Context *context;

    ENTER();
    TRY(find_or_current(handle, &context));
    TRY(capture_check_context(context));
    engine_drain(context, false);
    pools_release_spare();
    return context->fault;
}
