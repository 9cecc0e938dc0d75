/* Events: a marker in a stream's queue or, within a capture, a set of nodes. */
#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/memory.h"

#define ALL_FLAGS (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)

typedef struct {
    Context *context;
    bool timed;
    Op *marker;          /* its last record outside a capture, or NULL */
    uint64_t capture_id; /* the capture of its last record, or 0 */
    NodeList frontier;
} Event;

static void forget_record(Event *event)
{
    op_unref(event->marker);
    event->marker = NULL;
    event->capture_id = 0;
    node_list_clear(&event->frontier);
}

static void event_free(void *event)
{
    forget_record(event);
    free(event);
}

static CUresult event_find(CUevent handle, Event **event)
{
    *event = handle_get(handle, KIND_EVENT);
    REQUIRE(*event, INVALID_HANDLE);
    return (*event)->context->fault;
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    Context *context;

    ENTER();
    REQUIRE(handle && !(flags & ~ALL_FLAGS), INVALID_VALUE);
    TRY(context_current(&context));

    Event *event = malloc(sizeof *event);

    REQUIRE(event, OUT_OF_MEMORY);
    *event = (Event){.context = context, .timed = !(flags & CU_EVENT_DISABLE_TIMING)};
    *handle = handle_new(KIND_EVENT, event, context, event_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle)
{
    ENTER();
    return handle_close(handle, KIND_EVENT);
}

static CUresult record(Event *event, Queue *queue)
{
    TRY(engine_append(event->context, queue, NULL, NULL));
    forget_record(event);
    event->marker = op_ref(queue->tail);
    event->marker->timed = event->timed;
    engine_progress();
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle)
{
    Stream *stream;
    Event *event;

    ENTER();
    TRY(stream_for_work(stream_handle, &stream));
    TRY(event_find(handle, &event));
    REQUIRE(event->context == stream->context, INVALID_HANDLE);
    if (stream->capture) {
        forget_record(event);
        event->capture_id = capture_id(stream->capture);
        return node_list_merge(&event->frontier, &stream->frontier);
    }
    TRY(stream_join_implicitly(stream));
    return record(event, stream->queue);
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream, unsigned flags)
{
    REQUIRE(flags == 0, NOT_SUPPORTED); /* external events would be graph nodes */
    return cuEventRecord(handle, stream);
}

CUresult cuCtxRecordEvent(CUcontext context_handle, CUevent handle)
{
    Context *context;
    Event *event;

    ENTER();
    TRY(context_find(context_handle, &context));
    TRY(event_find(handle, &event));
    REQUIRE(event->context == context, INVALID_HANDLE);
    TRY(capture_check_context(context));

    /* A queue of its own waits for all the others. It goes in front of those still to be seen. */
    Queue *others = engine_busy_queues();
    Queue *queue = calloc(1, sizeof *queue);
    CUresult result = CUDA_SUCCESS;

    REQUIRE(queue, OUT_OF_MEMORY);
    for (; others && result == CUDA_SUCCESS; others = others->next_busy) {
        if (others->tail->context == context)
            result = engine_append(context, queue, NULL, others->tail);
    }
    if (result == CUDA_SUCCESS)
        result = record(event, queue);
    queue_abandon(queue);
    return result;
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags)
{
    Stream *stream;
    Event *event;

    ENTER();
    REQUIRE(flags == 0, NOT_SUPPORTED);
    TRY(stream_for_work(stream_handle, &stream));
    TRY(event_find(handle, &event));
    if (event->capture_id)
        return capture_join(stream, event->capture_id, &event->frontier);
    if (!event->marker)
        return CUDA_SUCCESS;
    if (stream->capture)
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    TRY(stream_join_implicitly(stream));
    TRY(engine_append(stream->context, stream->queue, NULL, event->marker));
    engine_progress();
    return CUDA_SUCCESS;
}

/* Finds an event whose progress the caller may ask about. */
static CUresult find_observable(CUevent handle, Event **event)
{
    TRY(event_find(handle, event));
    if ((*event)->capture_id)
        return capture_invalidate(capture_find((*event)->capture_id), CUDA_ERROR_CAPTURED_EVENT);
    return capture_check_unsafe();
}

static CUresult check_done(const Event *event)
{
    if (event->marker && event->marker->state != OP_DONE)
        engine_progress();
    TRY(event->context->fault);
    REQUIRE(!event->marker || event->marker->state == OP_DONE, NOT_READY);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle)
{
    Event *event;

    ENTER();
    TRY(find_observable(handle, &event));
    return check_done(event);
}

CUresult cuEventSynchronize(CUevent handle)
{
    Event *event;

    ENTER();
    TRY(find_observable(handle, &event));

    Context *context = event->context;

    if (event->marker)
        engine_wait(event->marker);
    pools_release_spare();
    return context->fault;
}

CUresult cuEventElapsedTime_v2(float *ms, CUevent start_handle, CUevent end_handle)
{
    Event *start, *end;

    ENTER();
    REQUIRE(ms, INVALID_VALUE);
    TRY(find_observable(start_handle, &start));
    TRY(find_observable(end_handle, &end));
    REQUIRE(start->timed && start->marker && end->timed && end->marker, INVALID_HANDLE);
    REQUIRE(start->context == end->context, INVALID_HANDLE);
    TRY(check_done(start));
    TRY(check_done(end));
    *ms = (float)((double)(end->marker->done_at_ns - start->marker->done_at_ns) / NS_PER_MS);
    return CUDA_SUCCESS;
}
