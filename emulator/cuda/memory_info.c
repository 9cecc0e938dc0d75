/* Questions about memory: how much is free, and what a pointer points to. */
#include <limits.h>

#include "cuda/memory.h"
#include "machine/account.h"

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    Context *context;

    ENTER();
    TRY(context_current(&context));

    const Device *device = context->device;

    if (free_bytes)
        *free_bytes = accounts_capacity_bytes(devices_machine(), device->gpu) -
                      accounts_used_bytes(devices_machine(), device->gpu);
    if (total_bytes)
        *total_bytes = device->model->mem_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(unsigned *free_bytes, unsigned *total_bytes)
{
    size_t wide_free;

    TRY(cuMemGetInfo_v2(&wide_free, NULL));
    if (free_bytes)
        *free_bytes = wide_free < UINT_MAX ? wide_free : UINT_MAX;
    if (total_bytes)
        *total_bytes = UINT_MAX; /* every model has more */
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    ENTER();

    const Region *region = region_find(address);

    REQUIRE(region, NOT_FOUND);
    if (base)
        *base = region->address;
    if (bytes)
        *bytes = region->bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags)
{
    ENTER();

    const Region *region = region_find((uintptr_t)host);

    REQUIRE(address && flags == 0 && region && !region->device, INVALID_VALUE);
    *address = (uintptr_t)host;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();

    const Region *region = region_find(address);

    REQUIRE(value && region, INVALID_VALUE);

    const Device *device = region->owner ? region->owner->device : region->device;

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = region->owner ? region->owner->handle : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = region->device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)value = address;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        REQUIRE(!(address & DEVICE_ADDRESS_BIT), INVALID_VALUE);
        *(void **)value = as_pointer(address);
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = region->kind == REGION_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = device ? device->ordinal : 0;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)value = region->address;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = region->bytes;
        break;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}
