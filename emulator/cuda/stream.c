/*
 * Streams and host functions.
 *
 * The legacy stream waits for earlier work in every blocking stream of its context, and they wait
 * for its. A thread's default stream is an ordinary blocking stream.
 */
#include "cuda/stream.h"

#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/memory.h"

#define GREATEST_PRIORITY (-5)

typedef struct {
    Work work;
    CUhostFn function;
    CUstreamCallback callback;
    CUstream stream;
    void *data;
} HostCall;

static void stream_free(void *object)
{
    Stream *stream = object;
    Stream **link = &stream->context->streams;

    capture_forget_stream(stream);
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    if (stream == stream->context->legacy_stream)
        stream->context->legacy_stream = NULL;
    queue_abandon(stream->queue);
    free(stream);
}

static CUresult stream_new(Context *context, bool blocking, Stream **out, CUstream *handle)
{
    Stream *stream = calloc(1, sizeof *stream);
    Queue *queue = calloc(1, sizeof *queue);

    if (!stream || !queue) {
        free(stream);
        free(queue);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    queue->blocking = blocking;
    *stream = (Stream){.next = context->streams, .context = context, .queue = queue};
    context->streams = stream;
    *handle = handle_new(KIND_STREAM, stream, context, stream_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    *out = stream;
    return CUDA_SUCCESS;
}

static CUresult find_default(bool per_thread, Stream **stream)
{
    Context *context;
    CUstream unseen;

    TRY(context_current(&context));
    if (!per_thread) {
        if (!context->legacy_stream)
            TRY(stream_new(context, true, &context->legacy_stream, &unseen));
        *stream = context->legacy_stream;
        return CUDA_SUCCESS;
    }

    uint64_t thread = driver_thread();

    for (*stream = context->streams; *stream; *stream = (*stream)->next) {
        if ((*stream)->thread == thread)
            return CUDA_SUCCESS;
    }
    TRY(stream_new(context, true, stream, &unseen));
    (*stream)->thread = thread;
    return CUDA_SUCCESS;
}

CUresult stream_find(CUstream handle, Stream **stream)
{
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        return find_default(handle == CU_STREAM_PER_THREAD, stream);
    *stream = handle_get(handle, KIND_STREAM);
    REQUIRE(*stream, INVALID_HANDLE);
    return (*stream)->context->fault;
}

CUresult stream_for_work(CUstream handle, Stream **stream)
{
    TRY(stream_find(handle, stream));
    while (!(*stream)->capture && (*stream)->context->n_queued >= MAX_QUEUED) {
        engine_wait_for_room((*stream)->context);
        TRY(stream_find(handle, stream));
    }
    return capture_check_stream(*stream);
}

static bool is_legacy(const Stream *stream)
{
    return stream == stream->context->legacy_stream;
}

static CUresult join(Stream *stream, const Queue *other)
{
    if (other == stream->queue || !other->tail || other->tail->context != stream->context ||
        !other->blocking || other->tail->serial <= stream->joined_serial)
        return CUDA_SUCCESS;
    return engine_append(stream->context, stream->queue, NULL, other->tail);
}

CUresult stream_join_implicitly(Stream *stream)
{
    if (is_legacy(stream)) {
        for (Queue *other = engine_busy_queues(); other; other = other->next_busy)
            TRY(join(stream, other));
    } else if (stream->queue->blocking && stream->context->legacy_stream) {
        TRY(join(stream, stream->context->legacy_stream->queue));
    }
    stream->joined_serial = engine_serial();
    return CUDA_SUCCESS;
}

static CUresult enqueue(Stream *stream, Work *work)
{
    TRY(stream_join_implicitly(stream));
    TRY(engine_append(stream->context, stream->queue, work, NULL));
    engine_progress();
    return CUDA_SUCCESS;
}

CUresult stream_submit(Stream *stream, Work *work, CUgraphNodeType type)
{
    REQUIRE(work, OUT_OF_MEMORY);

    CUresult result = stream->capture ? capture_add(stream, work, type) : enqueue(stream, work);

    work_unref(work);
    return result;
}

CUresult stream_wait(Stream *stream)
{
    Context *context = stream->context;

    if (is_legacy(stream))
        engine_drain(context, true);
    else if (stream->queue->tail)
        engine_wait(stream->queue->tail);
    return context->fault;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    Context *context;
    Stream *stream;

    ENTER();
    REQUIRE(handle && flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    TRY(context_current(&context));
    return stream_new(context, flags != CU_STREAM_NON_BLOCKING, &stream, handle);
}

/* Priorities are accepted, and change nothing. */
CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    return cuStreamCreate(handle, flags);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    Context *context;

    ENTER();
    TRY(context_current(&context));
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream handle)
{
    ENTER();
    return handle_close(handle, KIND_STREAM);
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    Stream *stream;

    ENTER();
    REQUIRE(context, INVALID_VALUE);
    TRY(stream_find(handle, &stream));
    *context = stream->context->handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    Stream *stream;

    ENTER();
    REQUIRE(flags, INVALID_VALUE);
    TRY(stream_find(handle, &stream));
    *flags = stream->queue->blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

/* Finds a stream whose progress the caller may ask about. */
static CUresult find_observable(CUstream handle, Stream **stream)
{
    TRY(stream_find(handle, stream));
    TRY(capture_refuse(*stream));
    TRY(capture_check_stream(*stream));
    return capture_check_unsafe();
}

CUresult cuStreamQuery(CUstream handle)
{
    Stream *stream;

    ENTER();
    TRY(find_observable(handle, &stream));
    engine_progress();
    TRY(stream->context->fault);
    REQUIRE(!stream->queue->head, NOT_READY);
    if (is_legacy(stream)) {
        for (Queue *queue = engine_busy_queues(); queue; queue = queue->next_busy)
            REQUIRE(!queue->blocking || queue->head->context != stream->context, NOT_READY);
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle)
{
    Stream *stream;

    ENTER();
    TRY(find_observable(handle, &stream));
    TRY(stream_wait(stream));
    pools_release_spare();
    return CUDA_SUCCESS;
}

static CUresult call_host(Work *work, Context *context)
{
    const HostCall *call = (HostCall *)work;

    driver_lock();

    CUresult fault = context->fault;

    driver_unlock();
    if (call->callback)
        call->callback(call->stream, fault, call->data);
    else if (!fault)
        call->function(call->data);
    return CUDA_SUCCESS;
}

static CUresult submit_host_call(HostCall wanted)
{
    Stream *stream;

    ENTER();
    REQUIRE(wanted.function || wanted.callback, INVALID_VALUE);
    TRY(stream_for_work(wanted.stream, &stream));
    if (wanted.callback)
        TRY(capture_refuse(stream));

    HostCall *call = work_new(WORK_HOST, sizeof *call);

    REQUIRE(call, OUT_OF_MEMORY);
    wanted.work = call->work;
    wanted.work.effect = call_host;
    *call = wanted;
    return stream_submit(stream, &call->work, CU_GRAPH_NODE_TYPE_HOST);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data)
{
    return submit_host_call((HostCall){.function = function, .stream = handle, .data = data});
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data, unsigned flags)
{
    REQUIRE(flags == 0, INVALID_VALUE);
    return submit_host_call((HostCall){.callback = callback, .stream = handle, .data = data});
}
