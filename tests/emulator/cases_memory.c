/* What each allocator costs, and that memory holds real bytes. */
#include <sys/resource.h>

#include "harness.h"

static const CUmemAllocationProp on_device = {
    .type = CU_MEM_ALLOCATION_TYPE_PINNED,
    .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
};

static void small_allocations_share_a_page(void **state)
{
    new_context(0);

    CUdeviceptr first = new_buffer(MIB), second = new_buffer(100), third = new_buffer(MIB / 2);

    assert_int_equal(used_bytes(), 2 * MIB);
    OK(cuMemFree_v2(second));
    assert_int_equal(new_buffer(200), second);
    new_buffer(2 * MIB + 1);
    assert_int_equal(used_bytes(), 6 * MIB);
    OK(cuMemFree_v2(first));
    OK(cuMemFree_v2(second));
    OK(cuMemFree_v2(third));
    assert_int_equal(used_bytes(), 4 * MIB);
    FAILS(cuMemFree_v2(third), INVALID_VALUE);
}

static void card_fills_to_the_byte_and_stays_sparse(void **state)
{
    const size_t room = 16 * GIB - DRIVER_RESERVE_BYTES - CONTEXT_BYTES;
    struct rusage usage;
    CUdeviceptr all;
    CUcontext second;

    new_context(0);
    FAILS(cuMemAlloc_v2(&all, room + 1), OUT_OF_MEMORY);
    FAILS(cuMemAlloc_v2(&all, SIZE_MAX), OUT_OF_MEMORY);
    all = new_buffer(room);
    FAILS(cuCtxCreate_v2(&second, 0, 0), OUT_OF_MEMORY);
    OK(cuMemsetD32_v2(all + room - 4, 7, 1));
    assert_int_equal(read_word(all + room - 4), 7);
    OK(cuMemsetD8_v2(all, 0, room));
    assert_int_equal(read_word(all + room - 4), 0);
    OK(getrusage(RUSAGE_SELF, &usage));
    assert_true((uint64_t)usage.ru_maxrss * KIB < GIB);
}

static void copies_keep_bytes_and_check_bounds(void **state)
{
    char text[] = "eleven char", back[sizeof text] = "";

    new_context(0);

    CUdeviceptr from = new_buffer(sizeof text), to = new_buffer(sizeof text);

    OK(cuMemcpyHtoD_v2(from, text, sizeof text));
    OK(cuMemsetD16_v2(from + 2, 0x2d2d, 3));
    OK(cuMemcpyDtoD_v2(to, from, sizeof text));
    OK(cuMemcpy((uintptr_t)back, to, sizeof text));
    assert_string_equal(back, "el------har");
    FAILS(cuMemcpyHtoD_v2(from + 1, text, sizeof text), INVALID_VALUE);
    FAILS(cuMemsetD8_v2(to, 0, sizeof text + 1), INVALID_VALUE);
}

static void kernel_out_of_bounds_faults_the_context(void **state)
{
    CUcontext context = new_context(0);
    CUdeviceptr word = new_buffer(4);

    OK(add(NULL, word + 4, 1));
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    FAILS(cuMemAlloc_v2(&word, 4), ILLEGAL_ADDRESS);
    OK(cuCtxDestroy_v2(context));
}

static void managed_memory_is_on_the_host_and_oversubscribes(void **state)
{
    CUdeviceptr managed;

    new_context(0);
    OK(cuMemAllocManaged(&managed, 20 * GIB, CU_MEM_ATTACH_GLOBAL));
    *(uint32_t *)(uintptr_t)managed = 40;
    OK(add(NULL, managed, 2));
    OK(cuCtxSynchronize());
    assert_int_equal(*(uint32_t *)(uintptr_t)managed, 42);
    new_buffer(GIB);
    OK(cuMemFree_v2(managed));
    assert_int_equal(used_bytes(), GIB);
}

static void destroying_a_context_frees_what_it_owns(void **state)
{
    const CUDA_ARRAY_DESCRIPTOR shape = {1024, 1024, CU_AD_FORMAT_FLOAT, 4};
    CUarray array;

    new_context(0);

    CUcontext inner = new_context(0);

    new_buffer(GIB);
    OK(cuArrayCreate_v2(&array, &shape));
    OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 108 * MIB));
    assert_int_equal(used_bytes(), CONTEXT_BYTES + GIB + 16 * MIB + 100 * MIB);
    OK(cuCtxDestroy_v2(inner));
    assert_int_equal(used_bytes(), 0);
}

static void primary_context_lives_while_retained(void **state)
{
    CUcontext primary, again;

    new_context(0);
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    assert_ptr_equal(primary, again);
    OK(cuDevicePrimaryCtxRelease_v2(0));
    assert_int_equal(used_bytes(), CONTEXT_BYTES);
    OK(cuDevicePrimaryCtxRelease_v2(0));
    assert_int_equal(used_bytes(), 0);
    FAILS(cuDevicePrimaryCtxRelease_v2(0), INVALID_CONTEXT);
}

static void pool_keeps_memory_until_a_synchronisation(void **state)
{
    cuuint64_t bytes = 64 * MIB;
    CUmemoryPool pool;
    CUdeviceptr address;

    new_context(0);
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
    OK(cuMemAllocAsync(&address, 100 * MIB, NULL));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes));
    assert_int_equal(bytes, 100 * MIB);
    OK(add(NULL, address, 1));
    OK(cuMemFreeAsync(address, NULL));
    assert_int_equal(used_bytes(), 128 * MIB);
    OK(cuStreamSynchronize(NULL));
    assert_int_equal(used_bytes(), 64 * MIB);
    OK(cuMemPoolTrimTo(pool, 0));
    assert_int_equal(used_bytes(), 0);
}

static void destroyed_pool_lasts_until_its_memory_is_freed(void **state)
{
    const CUmemPoolProps props = {.allocType = on_device.type, .location = on_device.location};
    CUmemoryPool pool;
    CUdeviceptr address;

    new_context(0);
    OK(cuMemPoolCreate(&pool, &props));
    OK(cuMemAllocFromPoolAsync(&address, 1, pool, NULL));
    OK(cuMemPoolDestroy(pool));
    assert_int_equal(used_bytes(), 32 * MIB);
    OK(cuMemFree_v2(address));
    assert_int_equal(used_bytes(), 0);
}

static void mapped_memory_outlives_its_handle(void **state)
{
    const CUmemAccessDesc access = {on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr base;

    new_context(0);
    OK(cuMemAddressReserve(&base, 4 * MIB, 0, 0, 0));
    OK(cuMemCreate(&handle, 2 * MIB, &on_device, 0));
    OK(cuMemMap(base, 2 * MIB, 0, handle, 0));
    OK(cuMemMap(base + 2 * MIB, 2 * MIB, 0, handle, 0));
    OK(cuMemRelease(handle));
    FAILS(cuMemsetD32_v2(base, 5, 1), INVALID_VALUE);
    OK(cuMemSetAccess(base, 4 * MIB, &access, 1));
    OK(cuMemsetD32_v2(base + 2 * MIB - 4, 5, 2));
    assert_int_equal(read_word(base), 5);
    OK(cuMemRetainAllocationHandle(&handle, (void *)(uintptr_t)base));
    OK(cuMemUnmap(base, 4 * MIB));
    assert_int_equal(used_bytes(), 2 * MIB);
    OK(cuMemRelease(handle));
    assert_int_equal(used_bytes(), 0);
    OK(cuMemAddressFree(base, 4 * MIB));
}

static void host_located_memory_needs_no_context_or_device(void **state)
{
    const CUmemAllocationProp on_host = {on_device.type,
                                         .location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA};
    CUmemGenericAllocationHandle handle;

    OK(cuInit(0));
    OK(cuMemCreate(&handle, 64 * MIB, &on_host, 0));
    new_context(0);
    assert_int_equal(used_bytes(), 0);
}

static void mipmap_levels_hold_bytes(void **state)
{
    const CUDA_ARRAY3D_DESCRIPTOR shape = {2048, 2048, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    char rows[] = "abcdefgh", back[5] = "";
    CUmipmappedArray mipmap;
    CUarray level;

    new_context(0);
    OK(cuMipmappedArrayCreate(&mipmap, &shape, 2));
    assert_int_equal(used_bytes(), 20 * MIB);
    OK(cuMipmappedArrayGetLevel(&level, mipmap, 1));
    OK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                      .srcHost = rows,
                                      .srcPitch = 4,
                                      .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                      .dstArray = level,
                                      .WidthInBytes = 4,
                                      .Height = 2}));
    OK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                      .srcArray = level,
                                      .srcXInBytes = 1,
                                      .dstMemoryType = CU_MEMORYTYPE_HOST,
                                      .dstHost = back,
                                      .dstPitch = 2,
                                      .WidthInBytes = 2,
                                      .Height = 2}));
    assert_string_equal(back, "bcfg");
    OK(cuMipmappedArrayDestroy(mipmap));
    assert_int_equal(used_bytes(), 0);
}

static void graph_takes_memory_at_launch_and_keeps_it_until_trimmed(void **state)
{
    CUdeviceptr address;
    CUgraph graph;
    CUgraphExec exec;

    new_context(0);

    CUstream stream = new_stream(0);

    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 2; i++) {
        OK(cuMemAllocAsync(&address, GIB, stream));
        OK(add(stream, address, 1));
        OK(cuMemFreeAsync(address, stream));
    }
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    assert_int_equal(used_bytes(), 0);
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
    OK(cuStreamSynchronize(stream));
    assert_int_equal(used_bytes(), GIB);
    OK(cuDeviceGraphMemTrim(0));
    assert_int_equal(used_bytes(), 0);
}

static void graph_allocation_must_be_freed_before_the_next_launch(void **state)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {
        .poolProps = {on_device.type, .location = on_device.location}, .bytesize = GIB};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;

    new_context(0);
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cuGraphLaunch(exec, NULL));
    FAILS(cuGraphLaunch(exec, NULL), INVALID_VALUE);
    OK(cuDeviceGraphMemTrim(0));
    assert_int_equal(used_bytes(), GIB);
    OK(cuMemFree_v2(params.dptr));
    OK(cuGraphLaunch(exec, NULL));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(small_allocations_share_a_page),
        cmocka_unit_test(card_fills_to_the_byte_and_stays_sparse),
        cmocka_unit_test(copies_keep_bytes_and_check_bounds),
        cmocka_unit_test(kernel_out_of_bounds_faults_the_context),
        cmocka_unit_test(managed_memory_is_on_the_host_and_oversubscribes),
        cmocka_unit_test(destroying_a_context_frees_what_it_owns),
        cmocka_unit_test(primary_context_lives_while_retained),
        cmocka_unit_test(pool_keeps_memory_until_a_synchronisation),
        cmocka_unit_test(destroyed_pool_lasts_until_its_memory_is_freed),
        cmocka_unit_test(mapped_memory_outlives_its_handle),
        cmocka_unit_test(host_located_memory_needs_no_context_or_device),
        cmocka_unit_test(mipmap_levels_hold_bytes),
        cmocka_unit_test(graph_takes_memory_at_launch_and_keeps_it_until_trimmed),
        cmocka_unit_test(graph_allocation_must_be_freed_before_the_next_launch),
    };

    return run_cases(cases, sizeof cases / sizeof cases[0], argc, argv);
}
