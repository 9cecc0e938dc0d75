/* Stream capture. It is as strict as the driver, since an interposer must not disturb it. */
#include "cuda/capture.h"

#include <stdlib.h>

struct Capture {
    Capture *next;
    uint64_t id;
    uint64_t thread;
    CUstreamCaptureMode mode;
    Stream *origin;
    Graph *graph;
    size_t first_node; /* earlier nodes were in the graph already */
    bool owns_graph;
    bool invalid;
};

static Capture *captures;
static __thread CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

uint64_t capture_id(const Capture *capture)
{
    return capture->id;
}

Capture *capture_find(uint64_t id)
{
    Capture *capture = captures;

    while (capture && capture->id != id)
        capture = capture->next;
    return capture;
}

CUresult capture_invalidate(Capture *capture, CUresult error)
{
    if (capture)
        capture->invalid = true;
    return error;
}

static bool forbids_unsafe_calls(const Capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread == driver_thread())
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe(void)
{
    CUresult result = CUDA_SUCCESS;

    for (Capture *capture = captures; capture; capture = capture->next) {
        if (forbids_unsafe_calls(capture))
            result = capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

CUresult capture_refuse(const Stream *stream)
{
    if (!stream->capture)
        return CUDA_SUCCESS;
    return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_check_context(const Context *context)
{
    CUresult result = CUDA_SUCCESS;

    for (const Stream *stream = context->streams; captures && stream; stream = stream->next) {
        if (stream->capture)
            result = capture_refuse(stream);
    }
    return result;
}

/* Fails if @stream is the legacy stream and a blocking one is capturing. */
static CUresult check_implicit(const Stream *stream, bool invalidate)
{
    CUresult result = CUDA_SUCCESS;

    if (!captures || stream != stream->context->legacy_stream)
        return result;
    for (const Stream *other = stream->context->streams; other; other = other->next) {
        if (other->capture && other->queue->blocking) {
            other->capture->invalid |= invalidate;
            result = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        }
    }
    return result;
}

CUresult capture_check_stream(const Stream *stream)
{
    REQUIRE(!stream->capture || !stream->capture->invalid, STREAM_CAPTURE_INVALIDATED);
    return check_implicit(stream, true);
}

CUresult capture_add(Stream *stream, Work *work, CUgraphNodeType type)
{
    CUgraphNode node;

    TRY(graph_add(stream->capture->graph, &stream->frontier, type, work, &node));
    node_list_clear(&stream->frontier);
    return node_list_merge(&stream->frontier, &(NodeList){&node, 1});
}

CUresult capture_join(Stream *stream, uint64_t id, const NodeList *frontier)
{
    Capture *capture = capture_find(id);

    if (!capture)
        return capture_invalidate(stream->capture, CUDA_ERROR_CAPTURED_EVENT);
    if (stream == stream->context->legacy_stream)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture) {
        capture->invalid = true;
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    if (stream->context != capture->origin->context)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    stream->capture = capture;
    return node_list_merge(&stream->frontier, frontier);
}

/* Frees all of the capture's streams, and the graph too unless it is to be kept. */
static void capture_close(Capture *capture, bool keep_graph)
{
    Capture **link = &captures;

    for (Stream *stream = capture->origin->context->streams; stream; stream = stream->next) {
        if (stream->capture == capture) {
            stream->capture = NULL;
            node_list_clear(&stream->frontier);
        }
    }
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    capture->graph->in_use = false;
    if (capture->owns_graph && !keep_graph)
        handle_close(capture->graph->handle, KIND_GRAPH);
    free(capture);
}

void capture_forget_stream(Stream *stream)
{
    if (stream->capture && stream->capture->origin == stream)
        capture_close(stream->capture, false);
    node_list_clear(&stream->frontier);
}

/* Begins a capture into @graph, or into a new one if that is NULL. */
static CUresult begin(CUstream handle, CUstreamCaptureMode mode, Graph *graph, Stream **out)
{
    static uint64_t n_captures;
    Capture wanted = {.next = captures, .mode = mode, .graph = graph, .owns_graph = !graph};

    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
    TRY(stream_find(handle, out));
    wanted.origin = *out;
    REQUIRE(wanted.origin != wanted.origin->context->legacy_stream, STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!wanted.origin->capture, ILLEGAL_STATE);

    Capture *capture = malloc(sizeof *capture);

    if (!capture || (!graph && graph_new(&wanted.graph) != CUDA_SUCCESS)) {
        free(capture);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    wanted.id = ++n_captures;
    wanted.thread = driver_thread();
    wanted.first_node = wanted.graph->nodes.n;
    wanted.graph->in_use = true;
    *capture = wanted;
    captures = wanted.origin->capture = capture;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
    Stream *stream;

    ENTER();
    return begin(handle, mode, NULL, &stream);
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph_handle,
                                     const CUgraphNode *after, const CUgraphEdgeData *edges,
                                     size_t n_after, CUstreamCaptureMode mode)
{
    const NodeList frontier = {(CUgraphNode *)after, n_after};
    Stream *stream;
    Graph *graph;

    ENTER();
    TRY(graph_find(graph_handle, &graph));
    REQUIRE(!graph->in_use, ILLEGAL_STATE);
    TRY(graph_check_nodes(graph, &frontier));
    TRY(begin(handle, mode, graph, &stream));
    return node_list_merge(&stream->frontier, &frontier);
}

static CUresult verdict(const Capture *capture)
{
    REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == driver_thread(),
            STREAM_CAPTURE_WRONG_THREAD);
    REQUIRE(!capture->invalid, STREAM_CAPTURE_INVALIDATED);
    REQUIRE(graph_all_lead_to(capture->graph, capture->first_node, &capture->origin->frontier),
            STREAM_CAPTURE_UNJOINED);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
    Stream *stream;

    ENTER();
    TRY(stream_find(handle, &stream));

    Capture *capture = stream->capture;

    if (graph)
        *graph = NULL;
    REQUIRE(capture, ILLEGAL_STATE);
    if (capture->origin != stream)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);

    CUresult result = verdict(capture);
    bool keep = graph && result == CUDA_SUCCESS;

    if (keep)
        *graph = capture->graph->handle;
    capture_close(capture, keep);
    return result;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **frontier,
                                   const CUgraphEdgeData **edges, size_t *n_frontier)
{
    Stream *stream;

    ENTER();
    REQUIRE(status, INVALID_VALUE);
    TRY(stream_find(handle, &stream));
    TRY(check_implicit(stream, false));

    const Capture *capture = stream->capture;

    if (!capture || capture->invalid) {
        *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph->handle;
    if (frontier)
        *frontier = stream->frontier.items;
    if (edges)
        *edges = NULL;
    if (n_frontier)
        *n_frontier = stream->frontier.n;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo_v3(handle, status, NULL, NULL, NULL, NULL, NULL);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = thread_mode;

    ENTER();
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
