/* Sizes of allocations and arrays. */
#include "interpose/sizes.h"

#include <stdbool.h>

#define ALIGNMENT_BYTES 512
#define MAX_BYTES (UINT64_C(1) << 50)

static uint64_t times(uint64_t a, uint64_t b)
{
    uint64_t product;

    return __builtin_mul_overflow(a, b, &product) || product > MAX_BYTES ? MAX_BYTES : product;
}

uint64_t size_of_allocation(uint64_t bytes)
{
    uint64_t unit = bytes > SIZE_MAX_PACKED_BYTES ? SIZE_PAGE_BYTES : ALIGNMENT_BYTES;

    return bytes > MAX_BYTES ? MAX_BYTES : (bytes + unit - 1) / unit * unit;
}

uint64_t size_of_rows(uint64_t row_bytes, uint64_t n_rows)
{
    return size_of_allocation(times(row_bytes, n_rows));
}

static uint64_t element_bits(CUarray_format format, uint64_t n_channels)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 32 * n_channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4:
        return 16 * n_channels;
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT8X4:
        return 8 * n_channels;
    case CU_AD_FORMAT_BC1_UNORM ... CU_AD_FORMAT_BC7_UNORM_SRGB:
        return 4;
    default: /* video formats, of which 8-bit 4:2:0 is the smallest */
        return 12;
    }
}

static uint64_t extent(uint64_t size, unsigned level)
{
    return size >> level ? size >> level : 1;
}

uint64_t size_of_array(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned n_levels)
{
    bool depth_shrinks = !(array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP));
    uint64_t bits = 0;

    /* Their memory comes from cuMemCreate, and is charged there. */
    if (array->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    for (unsigned level = 0; level == 0 || (level < n_levels && level < 64); level++) {
        uint64_t area = times(extent(array->Width, level), extent(array->Height, level));
        uint64_t volume = times(area, extent(array->Depth, depth_shrinks ? level : 0));

        bits += times(volume, element_bits(array->Format, array->NumChannels));
    }
    return size_of_allocation(bits / 8);
}
