/* Arrays and mipmapped arrays, stored row by row; and textures, which no emulated kernel reads. */
#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/memory.h"

#define MAX_EXTENT 131072
#define MAX_LEVELS 18
#define UNBACKED (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)

typedef struct {
    Region region;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    uint64_t charged_bytes;
    bool is_level;
} Array;

typedef struct {
    Device *device;
    uint64_t charged_bytes;
    unsigned n_levels;
    CUarray levels[MAX_LEVELS];
} Mipmap;

/* Returns 0 for the formats that are not emulated. */
static size_t channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

static size_t row_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return shape->Width * shape->NumChannels * channel_bytes(shape->Format);
}

static size_t shape_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return row_bytes(shape) * (shape->Height ?: 1) * (shape->Depth ?: 1);
}

static CUresult check_request(const void *out, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                              Context **context)
{
    TRY(context_current(context));
    REQUIRE(out && shape && shape->Width > 0, INVALID_VALUE);
    REQUIRE(shape->Width <= MAX_EXTENT && shape->Height <= MAX_EXTENT && shape->Depth <= MAX_EXTENT,
            INVALID_VALUE);
    REQUIRE(channel_bytes(shape->Format) > 0, NOT_SUPPORTED);
    REQUIRE(shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4,
            INVALID_VALUE);
    return capture_check_unsafe();
}

static void array_free(void *object)
{
    Array *array = object;

    region_remove(&array->region);
    pages_unmap(region_host(&array->region), array->region.bytes);
    device_refund(array->region.device, array->charged_bytes);
    free(array);
}

/* A mipmap pays for its levels, and closes them. */
static CUresult array_new(Context *context, const CUDA_ARRAY3D_DESCRIPTOR *shape, bool is_level,
                          CUarray *handle)
{
    size_t bytes = shape_bytes(shape);
    uint64_t charge = is_level || shape->Flags & UNBACKED ? 0 : round_up(bytes, PAGE_BYTES);

    TRY(device_charge(context->device, charge));

    Array *array = malloc(sizeof *array);

    if (array)
        *array = (Array){
            {REGION_ARRAY, .bytes = bytes, .device = context->device}, *shape, charge, is_level};
    if (!array || region_map(&array->region) != CUDA_SUCCESS) {
        free(array);
        device_refund(context->device, charge);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = handle_new(KIND_ARRAY, array, is_level ? NULL : context, array_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult array_storage(CUarray handle, CUdeviceptr *address, size_t *pitch)
{
    const Array *array = handle_get(handle, KIND_ARRAY);

    REQUIRE(array, INVALID_HANDLE);
    *address = array->region.address;
    *pitch = row_bytes(&array->shape);
    return CUDA_SUCCESS;
}

CUresult cuArray3DCreate_v2(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    Context *context;

    ENTER();
    TRY(check_request(handle, shape, &context));
    return array_new(context, shape, false, handle);
}

CUresult cuArray3DCreate(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR_v1 *old)
{
    REQUIRE(old, INVALID_VALUE);

    const CUDA_ARRAY3D_DESCRIPTOR shape = {old->Width,  old->Height,      old->Depth,
                                           old->Format, old->NumChannels, old->Flags};

    return cuArray3DCreate_v2(handle, &shape);
}

CUresult cuArrayCreate_v2(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    REQUIRE(flat, INVALID_VALUE);

    const CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                           flat->Format, flat->NumChannels, 0};

    return cuArray3DCreate_v2(handle, &shape);
}

CUresult cuArrayCreate(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR_v1 *old)
{
    REQUIRE(old, INVALID_VALUE);

    const CUDA_ARRAY_DESCRIPTOR flat = {old->Width, old->Height, old->Format, old->NumChannels};

    return cuArrayCreate_v2(handle, &flat);
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray handle)
{
    ENTER();

    const Array *array = handle_get(handle, KIND_ARRAY);

    REQUIRE(shape, INVALID_VALUE);
    REQUIRE(array, INVALID_HANDLE);
    *shape = array->shape;
    return CUDA_SUCCESS;
}

/* Waits for the work that may be using an array, as freeing any memory does. */
static CUresult wait_until_idle(void)
{
    Context *context;

    TRY(capture_check_unsafe());
    if (context_current(&context) == CUDA_SUCCESS)
        engine_drain(context, false);
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray handle)
{
    ENTER();
    TRY(wait_until_idle());

    const Array *array = handle_get(handle, KIND_ARRAY);

    REQUIRE(array && !array->is_level, INVALID_HANDLE);
    return handle_close(handle, KIND_ARRAY);
}

static void mipmap_free(void *object)
{
    Mipmap *mipmap = object;

    for (unsigned i = 0; i < mipmap->n_levels; i++)
        handle_close(mipmap->levels[i], KIND_ARRAY);
    device_refund(mipmap->device, mipmap->charged_bytes);
    free(mipmap);
}

/* Halves each extent. Returns false if the shape is the smallest already. */
static bool shrink(CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    size_t *extents[] = {&shape->Width, &shape->Height, &shape->Depth};
    int n_extents = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) ? 2 : 3;
    bool shrunk = false;

    for (int i = 0; i < n_extents; i++) {
        if (*extents[i] > 1) {
            *extents[i] /= 2;
            shrunk = true;
        }
    }
    return shrunk;
}

static CUresult add_levels(Mipmap *mipmap, Context *context, CUDA_ARRAY3D_DESCRIPTOR shape,
                           unsigned n_levels)
{
    uint64_t bytes = 0;

    do {
        TRY(array_new(context, &shape, true, &mipmap->levels[mipmap->n_levels]));
        bytes += shape_bytes(&shape);
    } while (++mipmap->n_levels < n_levels && shrink(&shape));
    bytes = shape.Flags & UNBACKED ? 0 : round_up(bytes, PAGE_BYTES);
    TRY(device_charge(context->device, bytes));
    mipmap->charged_bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned n_levels)
{
    Context *context;

    ENTER();
    TRY(check_request(handle, shape, &context));

    Mipmap *mipmap = calloc(1, sizeof *mipmap);

    REQUIRE(mipmap, OUT_OF_MEMORY);
    mipmap->device = context->device;
    if (add_levels(mipmap, context, *shape, n_levels) != CUDA_SUCCESS) {
        mipmap_free(mipmap);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = handle_new(KIND_MIPMAP, mipmap, context, mipmap_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray handle, unsigned level)
{
    ENTER();

    const Mipmap *mipmap = handle_get(handle, KIND_MIPMAP);

    REQUIRE(mipmap, INVALID_HANDLE);
    REQUIRE(array && level < mipmap->n_levels, INVALID_VALUE);
    *array = mipmap->levels[level];
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle)
{
    ENTER();
    TRY(wait_until_idle());
    return handle_close(handle, KIND_MIPMAP);
}

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view)
{
    Context *context;

    ENTER();
    REQUIRE(texture && resource && sampling, INVALID_VALUE);
    TRY(context_current(&context));
    *texture = (uintptr_t)handle_new(KIND_TEXTURE, NULL, context, NULL);
    REQUIRE(*texture, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuTexObjectDestroy(CUtexObject texture)
{
    ENTER();
    return handle_close(as_pointer(texture), KIND_TEXTURE);
}
