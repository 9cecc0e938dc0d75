/*
 * Copies and fills. They happen in stream order and take none of the GPU's time, as on a copy
 * engine. As with the driver, whether a call waits depends on its memory as well as on its name.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/capture.h"
#include "cuda/memory.h"

/* An asynchronous copy from pageable memory is staged up to this size, and waits beyond it. */
#define MAX_STAGED_BYTES (64 * KIB)

typedef struct {
    CUdeviceptr address;
    size_t pitch;
    bool pageable; /* host memory that the driver does not know, and cannot check */
} Side;

typedef struct {
    Work work;
    Side to, from;
    size_t width, height;
    char staged[];
} Copy;

typedef struct {
    Work work;
    CUdeviceptr address;
    size_t bytes;
    uint32_t pattern; /* repeated to four bytes */
} Fill;

static char *reach(const Context *context, const Side *side, size_t width, size_t height,
                   bool write)
{
    size_t bytes;

    if (side->pageable)
        return as_pointer(side->address);
    if (__builtin_mul_overflow(side->pitch, height - 1, &bytes) ||
        __builtin_add_overflow(bytes, width, &bytes))
        return NULL;
    return region_reach(context, side->address, bytes, write);
}

static CUresult run_copy(Work *work, Context *context)
{
    const Copy *copy = (Copy *)work;

    driver_lock();

    char *to = reach(context, &copy->to, copy->width, copy->height, true);
    const char *from = reach(context, &copy->from, copy->width, copy->height, false);

    driver_unlock();
    REQUIRE(to && from, ILLEGAL_ADDRESS);
    for (size_t row = 0; row < copy->height; row++)
        memmove(to + row * copy->to.pitch, from + row * copy->from.pitch, copy->width);
    return CUDA_SUCCESS;
}

/* Works out one side of a copy from the fields that describe it. */
static CUresult resolve(Side *side, CUmemorytype type, const void *host, CUarray array, size_t x,
                        size_t y)
{
    REQUIRE(type >= CU_MEMORYTYPE_HOST && type <= CU_MEMORYTYPE_UNIFIED, INVALID_VALUE);
    if (type == CU_MEMORYTYPE_ARRAY)
        TRY(array_storage(array, &side->address, &side->pitch));
    if (type == CU_MEMORYTYPE_HOST)
        side->address = (uintptr_t)host;
    REQUIRE(side->address, INVALID_VALUE);
    side->address += y * side->pitch + x;
    side->pageable = type != CU_MEMORYTYPE_DEVICE && side->address < DEVICE_ADDRESS_BIT &&
                     !region_find(side->address);
    return CUDA_SUCCESS;
}

static CUresult submit_copy(const CUDA_MEMCPY2D *request, CUstream handle, bool asynchronous)
{
    Stream *stream;

    ENTER();
    REQUIRE(request, INVALID_VALUE);
    TRY(stream_for_work(handle, &stream));

    size_t width = request->WidthInBytes, height = request->Height;
    Side to = {request->dstDevice, request->dstPitch, false};
    Side from = {request->srcDevice, request->srcPitch, false};

    if (width == 0 || height == 0)
        return CUDA_SUCCESS;
    TRY(resolve(&to, request->dstMemoryType, request->dstHost, request->dstArray,
                request->dstXInBytes, request->dstY));
    TRY(resolve(&from, request->srcMemoryType, request->srcHost, request->srcArray,
                request->srcXInBytes, request->srcY));
    REQUIRE(height == 1 || (to.pitch >= width && from.pitch >= width), INVALID_VALUE);
    REQUIRE(reach(stream->context, &to, width, height, true) &&
                reach(stream->context, &from, width, height, false),
            INVALID_VALUE);
    if (!asynchronous)
        TRY(capture_refuse(stream));

    bool staged = asynchronous && !stream->capture && from.pageable && !to.pageable &&
                  height == 1 && width <= MAX_STAGED_BYTES;
    bool waits = asynchronous ? !stream->capture && !staged && (to.pageable || from.pageable)
                              : !(to.address & from.address & DEVICE_ADDRESS_BIT);
    Copy *copy = work_new(WORK_TRANSFER, sizeof *copy + (staged ? width : 0));

    REQUIRE(copy, OUT_OF_MEMORY);
    if (staged)
        from.address = (uintptr_t)memcpy(copy->staged, as_pointer(from.address), width);
    copy->work.effect = run_copy;
    copy->to = to;
    copy->from = from;
    copy->width = width;
    copy->height = height;
    TRY(stream_submit(stream, &copy->work, CU_GRAPH_NODE_TYPE_MEMCPY));
    return waits ? stream_wait(stream) : CUDA_SUCCESS;
}

static CUresult copy_linear(CUmemorytype to_type, CUdeviceptr to, CUmemorytype from_type,
                            CUdeviceptr from, size_t bytes, CUstream stream, bool asynchronous)
{
    const CUDA_MEMCPY2D request = {
        .dstMemoryType = to_type,
        .dstDevice = to,
        .dstHost = as_pointer(to),
        .srcMemoryType = from_type,
        .srcDevice = from,
        .srcHost = as_pointer(from),
        .WidthInBytes = bytes,
        .Height = 1,
    };

    return submit_copy(&request, stream, asynchronous);
}

/* Zeroes private pages by dropping them, so that clearing a large buffer keeps it sparse. */
static void clear_sparsely(char *start, size_t bytes)
{
    size_t page = getpagesize();
    size_t lead = round_up((uintptr_t)start, page) - (uintptr_t)start;
    size_t whole = (bytes - lead) / page * page;

    memset(start, 0, lead);
    if (madvise(start + lead, whole, MADV_DONTNEED) != 0)
        memset(start + lead, 0, whole);
    memset(start + lead + whole, 0, bytes - lead - whole);
}

static CUresult run_fill(Work *work, Context *context)
{
    const Fill *fill = (Fill *)work;

    driver_lock();

    char *start = region_reach(context, fill->address, fill->bytes, true);
    RegionKind kind = start ? region_find(fill->address)->kind : REGION_PLAIN;

    driver_unlock();
    REQUIRE(start, ILLEGAL_ADDRESS);
    if (fill->pattern == 0 && fill->bytes >= PAGE_BYTES && kind != REGION_MAPPED &&
        kind != REGION_REGISTERED) {
        clear_sparsely(start, fill->bytes);
        return CUDA_SUCCESS;
    }

    size_t done = fill->bytes < sizeof fill->pattern ? fill->bytes : sizeof fill->pattern;

    memcpy(start, &fill->pattern, done);
    for (; done < fill->bytes; done *= 2)
        memcpy(start + done, start, done < fill->bytes - done ? done : fill->bytes - done);
    return CUDA_SUCCESS;
}

static CUresult fill_linear(CUdeviceptr address, uint32_t value, size_t value_bytes, size_t count,
                            CUstream handle, bool asynchronous)
{
    Stream *stream;

    ENTER();
    TRY(stream_for_work(handle, &stream));
    if (count == 0)
        return CUDA_SUCCESS;
    REQUIRE(count <= MAX_REQUEST_BYTES && address % value_bytes == 0, INVALID_VALUE);
    REQUIRE(region_reach(stream->context, address, count * value_bytes, true), INVALID_VALUE);
    if (!asynchronous)
        TRY(capture_refuse(stream));

    Fill *fill = work_new(WORK_TRANSFER, sizeof *fill);

    REQUIRE(fill, OUT_OF_MEMORY);
    fill->work.effect = run_fill;
    fill->address = address;
    fill->bytes = count * value_bytes;
    fill->pattern = value * (value_bytes == 1 ? 0x01010101 : value_bytes == 2 ? 0x00010001 : 1);
    TRY(stream_submit(stream, &fill->work, CU_GRAPH_NODE_TYPE_MEMSET));
    return asynchronous || address & DEVICE_ADDRESS_BIT ? CUDA_SUCCESS : stream_wait(stream);
}

/* Defines a transfer's four entry points. @call uses the variables stream and asynchronous. */
#define UNPACK(...) __VA_ARGS__
#define FORM(name, params, call, in, is_asynchronous)                                              \
    CUresult name params                                                                           \
    {                                                                                              \
        CUstream stream = in;                                                                      \
        const bool asynchronous = is_asynchronous;                                                 \
                                                                                                   \
        return call;                                                                               \
    }
#define TRANSFER(name, async_name, params, call)                                                   \
    FORM(name, params, call, CU_STREAM_LEGACY, false)                                              \
    FORM(name##_ptds, params, call, CU_STREAM_PER_THREAD, false)                                   \
    FORM(async_name, (UNPACK params, CUstream given), call, given, true)                           \
    FORM(async_name##_ptsz, (UNPACK params, CUstream given), call, given ?: CU_STREAM_PER_THREAD,  \
         true)
#define LINEAR(to_type, from_type)                                                                 \
    copy_linear(CU_MEMORYTYPE_##to_type, (uintptr_t)to, CU_MEMORYTYPE_##from_type,                 \
                (uintptr_t)from, bytes, stream, asynchronous)

// clang-format off
TRANSFER(cuMemcpy, cuMemcpyAsync,
         (CUdeviceptr to, CUdeviceptr from, size_t bytes), LINEAR(UNIFIED, UNIFIED))
TRANSFER(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2,
         (CUdeviceptr to, const void *from, size_t bytes), LINEAR(DEVICE, HOST))
TRANSFER(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2,
         (void *to, CUdeviceptr from, size_t bytes), LINEAR(HOST, DEVICE))
TRANSFER(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2,
         (CUdeviceptr to, CUdeviceptr from, size_t bytes), LINEAR(DEVICE, DEVICE))
TRANSFER(cuMemcpyPeer, cuMemcpyPeerAsync,
         (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
          size_t bytes), LINEAR(DEVICE, DEVICE))
TRANSFER(cuMemcpy2D_v2, cuMemcpy2DAsync_v2,
         (const CUDA_MEMCPY2D *request), submit_copy(request, stream, asynchronous))
TRANSFER(cuMemsetD8_v2, cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t count),
         fill_linear(to, value, sizeof value, count, stream, asynchronous))
TRANSFER(cuMemsetD16_v2, cuMemsetD16Async, (CUdeviceptr to, unsigned short value, size_t count),
         fill_linear(to, value, sizeof value, count, stream, asynchronous))
TRANSFER(cuMemsetD32_v2, cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count),
         fill_linear(to, value, sizeof value, count, stream, asynchronous))
// clang-format on
