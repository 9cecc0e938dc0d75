/* The order of work in streams, events, host functions and kernels. */
#include <pthread.h>

#include "harness.h"

static float elapsed_ms(CUevent start, CUevent end)
{
    float ms;

    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime_v2(&ms, start, end));
    return ms;
}

/* Returns the GPU time of what @enqueue launches. The gate makes it all start at one instant. */
static float time_on_gpu(CUresult (*enqueue)(CUstream), int64_t look_after_ns)
{
    CUstream stream = new_stream(0);
    CUevent start = new_event(), end = new_event();
    Gate *gate = close_gate(stream);

    OK(spin(stream, 50 * NS_PER_MS));
    OK(cuEventRecord(start, stream));
    OK(enqueue(stream));
    OK(cuEventRecord(end, stream));
    gate->open = 1;
    clock_sleep_ns(look_after_ns);
    return elapsed_ms(start, end);
}

static CUresult spin_10_ms_in_pieces(CUstream stream)
{
    for (int i = 0; i < 500; i++)
        OK(spin(stream, 20 * NS_PER_US));
    return CUDA_SUCCESS;
}

static void queued_kernels_run_without_gaps_however_late_one_looks(void **state)
{
    new_context(0);
    assert_float_equal(time_on_gpu(spin_10_ms_in_pieces, 0), 10, 0.001);
    assert_float_equal(time_on_gpu(spin_10_ms_in_pieces, 80 * NS_PER_MS), 10, 0.001);
}

static void busy_neighbour_doubles_the_time(void **state)
{
    new_context(0);
    OK(spin(NULL, 1000 * NS_PER_S));
    new_context(0);
    assert_float_equal(time_on_gpu(spin_10_ms_in_pieces, 0), 5 * 2 * 2.025, 0.001);
}

static CUresult add_once(CUstream stream)
{
    return add(stream, new_buffer(4), 1);
}

static void twin_takes_longer_on_a_slower_type(void **state)
{
    new_context(0);
    assert_float_equal(time_on_gpu(add_once, 0), 0.2, 0.001);
    new_context(2);
    assert_float_equal(time_on_gpu(add_once, 0), 0.8, 0.001);
}

static void twin_gets_parameters_from_a_packed_buffer(void **state)
{
    new_context(0);

    struct {
        uint8_t amount;
        CUdeviceptr word;
    } packed = {9, new_buffer(4)};
    size_t bytes = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};

    OK(cuLaunchKernel(kernel("add"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    assert_int_equal(read_word(packed.word), 9);
    bytes--;
    FAILS(cuLaunchKernel(kernel("add"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra), INVALID_VALUE);
}

static void work_happens_without_further_calls(void **state)
{
    new_context(0);

    _Atomic uint32_t *result = new_pinned(4);
    CUdeviceptr word = new_buffer(4);

    OK(spin(NULL, NS_PER_MS));
    OK(add(NULL, word, 3));
    OK(cuMemcpyDtoHAsync_v2((void *)result, word, 4, NULL));
    AWAIT(*result != 0);
    assert_int_equal(*result, 3);
}

static void legacy_stream_covers_blocking_streams_only(void **state)
{
    new_context(0);

    Gate *apart = close_gate(new_stream(CU_STREAM_NON_BLOCKING));

    OK(cuStreamQuery(NULL));

    Gate *gate = close_gate(CU_STREAM_PER_THREAD);
    CUstream later = new_stream(0);

    FAILS(cuStreamQuery(NULL), NOT_READY);
    FAILS(cuStreamQuery_ptsz(NULL), NOT_READY);
    OK(spin(later, 1));
    OK(cuStreamSynchronize(later));

    /* Work in the legacy stream now ties the two together. */
    OK(spin(NULL, 1));
    OK(spin(later, 1));
    AWAIT(gate->reached);
    FAILS(cuStreamQuery(later), NOT_READY);
    gate->open = 1;
    OK(cuStreamSynchronize(NULL));
    OK(cuStreamQuery(later));
    apart->open = 1;
    OK(cuCtxSynchronize());
}

static CUresult query_own_stream(void *unused)
{
    return cuStreamQuery_ptsz(NULL);
}

static void each_thread_has_its_own_default_stream(void **state)
{
    new_context(0);
    close_gate(CU_STREAM_PER_THREAD);
    OK(in_thread(query_own_stream, NULL));
    FAILS(query_own_stream(NULL), NOT_READY);
}

static void stream_waits_for_an_event_on_another_gpu(void **state)
{
    new_context(0);

    CUevent event = new_event();
    Gate *gate = close_gate(NULL);

    OK(spin(NULL, NS_PER_MS));
    OK(cuEventRecord(event, NULL));
    new_context(1);

    Gate *after = new_pinned(sizeof *after);

    OK(cuStreamWaitEvent(NULL, event, 0));
    OK(meet(NULL, &after->reached, &after->reached, 1));
    AWAIT(gate->reached);
    assert_false(after->reached);
    gate->open = 1;
    AWAIT(after->reached);
    OK(cuEventQuery(event));
}

static void one_thread_drives_a_meeting_of_two_gpus(void **state)
{
    CUcontext contexts[] = {new_context(0), new_context(1)};
    _Atomic uint32_t *words = new_pinned(8);

    for (uint32_t round = 1; round <= 20; round++) {
        for (int rank = 0; rank < 2; rank++) {
            OK(cuCtxSetCurrent(contexts[rank]));
            OK(meet(NULL, &words[rank], &words[!rank], round));
        }
    }
    OK(cuCtxSynchronize_v2(contexts[0]));
    assert_int_equal(words[1], 20);
}

static void context_event_waits_for_every_stream(void **state)
{
    CUcontext context = new_context(0);
    CUevent event = new_event();
    Gate *gate = close_gate(new_stream(CU_STREAM_NON_BLOCKING));

    OK(cuCtxRecordEvent(context, event));
    FAILS(cuEventQuery(event), NOT_READY);
    gate->open = 1;
    OK(cuEventSynchronize(event));
}

static void hold_on_host(void *data)
{
    Gate *gate = data;

    gate->reached = cuCtxSynchronize();
    AWAIT(gate->open);
}

static void host_function_holds_its_stream_and_may_not_call_the_driver(void **state)
{
    new_context(0);

    CUstream held = new_stream(0), other = new_stream(0);
    CUdeviceptr word = new_buffer(4);
    Gate gate = {0};

    OK(cuLaunchHostFunc(held, hold_on_host, &gate));
    OK(add(held, word, 1));
    AWAIT(gate.reached);
    FAILS(gate.reached, NOT_PERMITTED);
    OK(cuMemsetD32Async(word, 10, 1, other));
    OK(cuStreamSynchronize(other));
    gate.open = 1;
    assert_int_equal(read_word(word), 11);
}

typedef struct {
    CUfunction function;
    CUstream stream;
    _Atomic int n_launched;
} Flood;

static void *flood(void *data)
{
    Flood *work = data;
    void *params[] = {&(uint64_t){1}};

    while (work->n_launched < 2000 &&
           !cuLaunchKernel(work->function, 1, 1, 1, 1, 1, 1, 0, work->stream, params, NULL))
        work->n_launched++;
    return NULL;
}

static void full_queue_blocks_only_the_launching_thread(void **state)
{
    new_context(0);

    Flood work = {kernel("spin_ns"), new_stream(0), 0};
    Gate *gate = close_gate(work.stream);
    pthread_t thread;

    OK(pthread_create(&thread, NULL, flood, &work));
    AWAIT(work.n_launched >= 1023);
    FAILS(cuStreamQuery(work.stream), NOT_READY);
    assert_int_equal(work.n_launched, 1023);
    gate->open = 1;
    OK(pthread_join(thread, NULL));
    assert_int_equal(work.n_launched, 2000);
}

static void destroyed_stream_finishes_its_work(void **state)
{
    new_context(0);

    CUstream stream = new_stream(0);
    CUdeviceptr word = new_buffer(4);
    Gate *gate = close_gate(stream);

    OK(add(stream, word, 4));
    OK(cuStreamDestroy_v2(stream));
    gate->open = 1;
    assert_int_equal(read_word(word), 4);
}

static void stale_handles_give_errors(void **state)
{
    CUcontext context = new_context(0);
    CUstream stream = new_stream(0);
    CUevent event = new_event();

    OK(cuCtxPushCurrent_v2(context));
    OK(cuCtxDestroy_v2(context));
    FAILS(cuStreamQuery(NULL), CONTEXT_IS_DESTROYED);
    FAILS(cuCtxSetCurrent(context), INVALID_CONTEXT);
    new_context(0);
    new_stream(0);
    new_event();
    FAILS(cuStreamQuery(stream), INVALID_HANDLE);
    FAILS(cuEventRecord(event, NULL), INVALID_HANDLE);
    FAILS(cuEventQuery((CUevent)&event), INVALID_HANDLE);
}

static void library_kernel_runs_in_any_context(void **state)
{
    void *params[] = {&(uint64_t){1000 * NS_PER_S}};
    CUlibrary library;
    CUkernel spinner;

    OK(cuInit(0));
    OK(cuLibraryLoadData(&library, "\177ELF", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&spinner, library, "spin_ns"));
    new_context(0);

    CUfunction foreign = kernel("spin_ns");

    new_context(1);
    FAILS(cuLaunchKernel(foreign, 1, 1, 1, 1, 1, 1, 0, NULL, params, NULL), INVALID_HANDLE);
    OK(cuLaunchCooperativeKernel((CUfunction)spinner, 1, 1, 1, 1, 1, 1, 0, NULL, params));
    FAILS(cuStreamQuery(NULL), NOT_READY);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(queued_kernels_run_without_gaps_however_late_one_looks),
        cmocka_unit_test(busy_neighbour_doubles_the_time),
        cmocka_unit_test(twin_takes_longer_on_a_slower_type),
        cmocka_unit_test(twin_gets_parameters_from_a_packed_buffer),
        cmocka_unit_test(work_happens_without_further_calls),
        cmocka_unit_test(legacy_stream_covers_blocking_streams_only),
        cmocka_unit_test(each_thread_has_its_own_default_stream),
        cmocka_unit_test(stream_waits_for_an_event_on_another_gpu),
        cmocka_unit_test(one_thread_drives_a_meeting_of_two_gpus),
        cmocka_unit_test(context_event_waits_for_every_stream),
        cmocka_unit_test(host_function_holds_its_stream_and_may_not_call_the_driver),
        cmocka_unit_test(full_queue_blocks_only_the_launching_thread),
        cmocka_unit_test(destroyed_stream_finishes_its_work),
        cmocka_unit_test(stale_handles_give_errors),
        cmocka_unit_test(library_kernel_runs_in_any_context),
    };

    return run_cases(cases, sizeof cases / sizeof cases[0], argc, argv);
}
