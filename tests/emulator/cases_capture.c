/* Stream capture and its rules. */
#include "harness.h"

static CUstream capturing(unsigned flags, CUstreamCaptureMode mode)
{
    CUstream stream = new_stream(flags);

    OK(cuStreamBeginCapture_v2(stream, mode));
    OK(spin(stream, 1));
    return stream;
}

static CUresult end(void *stream)
{
    CUgraph graph;

    return cuStreamEndCapture(stream, &graph);
}

static CUevent recorded_in(CUstream stream)
{
    CUevent event = new_event();

    OK(cuEventRecord(event, stream));
    return event;
}

static CUstream forked_from(CUstream origin)
{
    CUstream stream = new_stream(0);

    OK(cuStreamWaitEvent(stream, recorded_in(origin), 0));
    return stream;
}

static void captured_work_runs_only_when_its_graph_is_launched(void **state)
{
    CUgraph graph, parent;
    CUgraphNode node;
    CUgraphExec exec;
    size_t n_nodes;

    new_context(0);

    CUdeviceptr word = new_buffer(4);
    CUstream origin = capturing(0, CU_STREAM_CAPTURE_MODE_GLOBAL), side = forked_from(origin);

    OK(add(side, word, 5));
    OK(cuStreamWaitEvent(origin, recorded_in(side), 0));
    OK(cuStreamEndCapture(origin, &graph));
    OK(cuGraphGetNodes(graph, NULL, &n_nodes));
    assert_int_equal(n_nodes, 2);
    assert_int_equal(read_word(word), 0);
    OK(cuGraphCreate(&parent, 0));
    OK(cuGraphAddChildGraphNode(&node, parent, NULL, 0, graph));
    OK(cuGraphDestroy(graph));
    OK(cuGraphInstantiateWithFlags(&exec, parent, 0));
    OK(cuGraphLaunch(exec, side));
    OK(cuGraphLaunch(exec, side));
    assert_int_equal(read_word(word), 10);
}

static CUresult query_event(void *event)
{
    return cuEventQuery(event);
}

static CUresult query_stream(void *stream)
{
    return cuStreamQuery(stream);
}

static CUresult allocate(void *unused)
{
    CUdeviceptr address;

    return cuMemAlloc_v2(&address, 1);
}

static void unsafe_call_in_another_thread_spoils_only_a_global_capture(void **state)
{
    new_context(0);

    CUresult (*calls[])(void *) = {query_event, query_stream, allocate};
    void *arguments[] = {recorded_in(NULL), new_stream(0), NULL};

    for (int i = 0; i < 3; i++) {
        CUstream stream = capturing(0, CU_STREAM_CAPTURE_MODE_GLOBAL);

        FAILS(in_thread(calls[i], arguments[i]), STREAM_CAPTURE_UNSUPPORTED);
        FAILS(spin(stream, 1), STREAM_CAPTURE_INVALIDATED);
        FAILS(end(stream), STREAM_CAPTURE_INVALIDATED);
        stream = capturing(0, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
        OK(in_thread(calls[i], arguments[i]));
        OK(end(stream));
    }
}

static void relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;

    OK(cuThreadExchangeStreamCaptureMode(&mode));
    assert_int_equal(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void relaxed_thread_may_make_unsafe_calls(void **state)
{
    new_context(0);

    CUstream stream = capturing(0, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);

    FAILS(allocate(NULL), STREAM_CAPTURE_UNSUPPORTED);
    FAILS(end(stream), STREAM_CAPTURE_INVALIDATED);
    stream = capturing(0, CU_STREAM_CAPTURE_MODE_GLOBAL);
    relax();
    OK(allocate(NULL));
    OK(end(stream));
}

static void some_calls_are_illegal_in_every_mode(void **state)
{
    CUcontext context = new_context(0);
    CUstream streams[4];

    relax();
    for (int i = 0; i < 4; i++) {
        streams[i] = capturing(CU_STREAM_NON_BLOCKING, CU_STREAM_CAPTURE_MODE_RELAXED);
        if (i == 0)
            FAILS(cuStreamQuery(streams[i]), STREAM_CAPTURE_UNSUPPORTED);
        if (i == 1)
            FAILS(cuEventQuery(recorded_in(streams[i])), CAPTURED_EVENT);
        if (i == 2)
            FAILS(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
        if (i == 3)
            FAILS(cuCtxRecordEvent(context, new_event()), STREAM_CAPTURE_UNSUPPORTED);
        FAILS(end(streams[i]), STREAM_CAPTURE_INVALIDATED);
    }
}

static void legacy_stream_is_barred_while_a_blocking_stream_captures(void **state)
{
    CUstreamCaptureStatus status;

    new_context(0);
    FAILS(cuStreamBeginCapture_v2(NULL, CU_STREAM_CAPTURE_MODE_RELAXED),
          STREAM_CAPTURE_UNSUPPORTED);
    capturing(CU_STREAM_NON_BLOCKING, CU_STREAM_CAPTURE_MODE_RELAXED);
    OK(spin(NULL, 1));

    CUstream stream = capturing(0, CU_STREAM_CAPTURE_MODE_RELAXED);

    FAILS(cuStreamIsCapturing(NULL, &status), STREAM_CAPTURE_IMPLICIT);
    OK(cuStreamIsCapturing(stream, &status));
    assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    FAILS(cuStreamQuery(NULL), STREAM_CAPTURE_IMPLICIT);
    OK(cuStreamIsCapturing(stream, &status));
    assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
}

static void capture_must_end_as_it_began(void **state)
{
    new_context(0);

    CUstream origin = capturing(0, CU_STREAM_CAPTURE_MODE_GLOBAL);

    OK(spin(forked_from(origin), 1));
    FAILS(end(origin), STREAM_CAPTURE_UNJOINED);
    FAILS(end(origin), ILLEGAL_STATE);
    FAILS(in_thread(end, capturing(0, CU_STREAM_CAPTURE_MODE_GLOBAL)), STREAM_CAPTURE_WRONG_THREAD);
    OK(in_thread(end, capturing(0, CU_STREAM_CAPTURE_MODE_RELAXED)));
    FAILS(end(forked_from(capturing(0, CU_STREAM_CAPTURE_MODE_GLOBAL))), STREAM_CAPTURE_UNMATCHED);
}

static void capture_cannot_wait_for_outside_work(void **state)
{
    new_context(0);

    CUevent outside = recorded_in(NULL);
    CUstream streams[3];

    for (int i = 0; i < 3; i++)
        streams[i] = capturing(0, CU_STREAM_CAPTURE_MODE_GLOBAL);
    FAILS(cuStreamWaitEvent(streams[0], outside, 0), STREAM_CAPTURE_ISOLATION);
    FAILS(cuStreamWaitEvent(streams[1], recorded_in(streams[2]), 0), STREAM_CAPTURE_MERGE);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(captured_work_runs_only_when_its_graph_is_launched),
        cmocka_unit_test(unsafe_call_in_another_thread_spoils_only_a_global_capture),
        cmocka_unit_test(relaxed_thread_may_make_unsafe_calls),
        cmocka_unit_test(some_calls_are_illegal_in_every_mode),
        cmocka_unit_test(legacy_stream_is_barred_while_a_blocking_stream_captures),
        cmocka_unit_test(capture_must_end_as_it_began),
        cmocka_unit_test(capture_cannot_wait_for_outside_work),
    };

    return run_cases(cases, sizeof cases / sizeof cases[0], argc, argv);
}
