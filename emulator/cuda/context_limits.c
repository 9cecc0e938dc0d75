/* A context's limits. Raising one takes device memory that no allocation call shows. */
#include <string.h>

#include "cuda/context.h"

#define MAX_THREAD_STACK_BYTES (512 * KIB)
#define THREADS_PER_MULTIPROCESSOR 2048

static const size_t default_limits[N_LIMITS] = {
    [CU_LIMIT_STACK_SIZE] = KIB,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = MIB,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB,
};

void context_reset_limits(Context *context)
{
    memcpy(context->limits, default_limits, sizeof default_limits);
}

/* Returns the memory that a limit takes beyond its default, which the fixed cost covers. */
static uint64_t limit_cost(const Context *context, CUlimit limit, size_t value)
{
    uint64_t bytes = value > default_limits[limit] ? value - default_limits[limit] : 0;

    if (limit == CU_LIMIT_STACK_SIZE)
        bytes *= (uint64_t)context->device->model->n_multiprocessors * THREADS_PER_MULTIPROCESSOR;
    return round_up(bytes, PAGE_BYTES);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    Context *context;

    ENTER();
    TRY(context_current(&context));
    REQUIRE(limit < N_LIMITS, UNSUPPORTED_LIMIT);
    REQUIRE(limit != CU_LIMIT_STACK_SIZE || value <= MAX_THREAD_STACK_BYTES, INVALID_VALUE);
    REQUIRE(value <= MAX_REQUEST_BYTES, OUT_OF_MEMORY);

    uint64_t before = limit_cost(context, limit, context->limits[limit]);
    uint64_t after = limit_cost(context, limit, value);

    if (after > before)
        TRY(device_charge(context->device, after - before));
    else
        device_refund(context->device, before - after);
    context->own_bytes += after - before;
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    Context *context;

    ENTER();
    REQUIRE(value, INVALID_VALUE);
    TRY(context_current(&context));
    REQUIRE(limit < N_LIMITS, UNSUPPORTED_LIMIT);
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}
