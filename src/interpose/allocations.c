/* Wrappers for memory that one call allocates and one frees: plain, pitched, managed and arrays. */
#include "interpose/cap.h"
#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/ledger.h"
#include "interpose/pools.h"
#include "interpose/sizes.h"

/* The body of a wrapper that charges @bytes for the handle that @call leaves in *@out. */
#define ALLOCATE(ledger, kind, bytes, out, call)                                                   \
    Charge *charge;                                                                                \
    CUresult result = ledger_charge(device_current(), kind, bytes, &charge);                       \
                                                                                                   \
    if (result == CUDA_SUCCESS)                                                                    \
        result = (call);                                                                           \
    return ledger_enter(charge, result, ledger, result == CUDA_SUCCESS ? (uintptr_t) * (out) : 0)

#define FREE(ledger, handle, call)                                                                 \
    Charge *charge = ledger_take(ledger, (uintptr_t)(handle));                                     \
                                                                                                   \
    return ledger_release(charge, call)

/*
 * The body of a wrapper whose @call allocates at least @least_bytes of plain memory, and in fact
 * @bytes. What does not fit is freed again, and tried once more after making room, and
 * whenever the cap has been raised for it.
 */
#define ALLOCATE_PLAIN(least_bytes, bytes, call, free_name)                                        \
    int device = device_current();                                                                 \
    uint64_t known_bytes = (least_bytes) > SIZE_MAX_PACKED_BYTES ? (least_bytes) : 0;              \
                                                                                                   \
    for (int attempt = 0; attempt < 2 || cap_raise(device, (bytes) + SIZE_PAGE_BYTES);             \
         attempt++) {                                                                              \
        Charge *charge;                                                                            \
        CUresult result = ledger_charge(device, MEMORY_DEVICE, known_bytes, &charge);              \
                                                                                                   \
        if (result == CUDA_SUCCESS)                                                                \
            result = (call);                                                                       \
        if (result != CUDA_SUCCESS)                                                                \
            return ledger_enter(charge, result, LEDGER_POINTERS, 0);                               \
        if (ledger_enter_pointer(charge, device, *address, bytes) == CUDA_SUCCESS)                 \
            return result;                                                                         \
        CUDA(free_name, *address);                                                                 \
        cap_make_room(device, NULL);                                                               \
    }                                                                                              \
    return cap_refuse()

#define DEFINE_PLAIN(suffix, Address, Size)                                                        \
    CUresult cuMemAlloc##suffix(__typeof__(Address) *address, Size bytes)                          \
    {                                                                                              \
        ALLOCATE_PLAIN(size_of_allocation(bytes), size_of_allocation(bytes),                       \
                       CUDA(cuMemAlloc##suffix, address, bytes), cuMemFree##suffix);               \
    }                                                                                              \
                                                                                                   \
    CUresult cuMemAllocPitch##suffix(__typeof__(Address) *address, __typeof__(Size) *pitch,        \
                                     Size width, Size height, unsigned element_bytes)              \
    {                                                                                              \
        ALLOCATE_PLAIN(                                                                            \
            size_of_rows(width, height), size_of_rows(*pitch, height),                             \
            CUDA(cuMemAllocPitch##suffix, address, pitch, width, height, element_bytes),           \
            cuMemFree##suffix);                                                                    \
    }

DEFINE_PLAIN(, CUdeviceptr_v1, unsigned)
DEFINE_PLAIN(_v2, CUdeviceptr, size_t)

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    ALLOCATE(LEDGER_POINTERS, MEMORY_MANAGED, size_of_allocation(bytes), address,
             CUDA(cuMemAllocManaged, address, bytes, flags));
}

CUresult cuMemFree(CUdeviceptr_v1 address)
{
    FREE(LEDGER_POINTERS, address, CUDA(cuMemFree, address));
}

/* Either free takes the other's pointers, so this one can shrink a pool. */
CUresult cuMemFree_v2(CUdeviceptr address)
{
    FREE(LEDGER_POINTERS, address, pools_settled(CUDA(cuMemFree_v2, address)));
}

#define DEFINE_FREE_ASYNC(name, default_stream)                                                    \
    CUresult name(CUdeviceptr address, CUstream stream)                                            \
    {                                                                                              \
        FREE(LEDGER_POINTERS, address, CUDA(name, address, stream));                               \
    }

DEFINE_WITH_PTSZ(DEFINE_FREE_ASYNC, cuMemFreeAsync)

static uint64_t array_bytes(size_t width, size_t height, size_t depth, CUarray_format format,
                            unsigned n_channels, unsigned flags)
{
    return size_of_array(
        &(CUDA_ARRAY3D_DESCRIPTOR){width, height, depth, format, n_channels, flags}, 1);
}

#define BYTES_2D(shape)                                                                            \
    array_bytes((shape)->Width, (shape)->Height, 0, (shape)->Format, (shape)->NumChannels, 0)
#define BYTES_3D(shape)                                                                            \
    array_bytes((shape)->Width, (shape)->Height, (shape)->Depth, (shape)->Format,                  \
                (shape)->NumChannels, (shape)->Flags)

#define DEFINE_ARRAY_CREATE(name, Shape, bytes_of)                                                 \
    CUresult name(CUarray *array, const Shape *shape)                                              \
    {                                                                                              \
        ALLOCATE(LEDGER_ARRAYS, MEMORY_DEVICE, shape ? bytes_of(shape) : 0, array,                 \
                 CUDA(name, array, shape));                                                        \
    }

DEFINE_ARRAY_CREATE(cuArrayCreate, CUDA_ARRAY_DESCRIPTOR_v1, BYTES_2D)
DEFINE_ARRAY_CREATE(cuArrayCreate_v2, CUDA_ARRAY_DESCRIPTOR, BYTES_2D)
DEFINE_ARRAY_CREATE(cuArray3DCreate, CUDA_ARRAY3D_DESCRIPTOR_v1, BYTES_3D)
DEFINE_ARRAY_CREATE(cuArray3DCreate_v2, CUDA_ARRAY3D_DESCRIPTOR, BYTES_3D)

CUresult cuArrayDestroy(CUarray array)
{
    FREE(LEDGER_ARRAYS, array, CUDA(cuArrayDestroy, array));
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned n_levels)
{
    ALLOCATE(LEDGER_ARRAYS, MEMORY_DEVICE, shape ? size_of_array(shape, n_levels) : 0, array,
             CUDA(cuMipmappedArrayCreate, array, shape, n_levels));
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    FREE(LEDGER_ARRAYS, array, CUDA(cuMipmappedArrayDestroy, array));
}
