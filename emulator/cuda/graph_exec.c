/* Instantiating and launching graphs. The nodes run one after another in the launch's stream. */
#include <stdlib.h>

#include "cuda/capture.h"

typedef struct {
    Context *context;
    WorkList works;
    bool auto_free;
} GraphExec;

static void exec_free(void *object)
{
    GraphExec *exec = object;

    for (size_t i = 0; i < exec->works.n; i++)
        work_unref(exec->works.items[i]);
    free(exec->works.items);
    free(exec);
}

static CUresult collect_work(WorkList *works, const Graph *graph)
{
    for (size_t i = 0; i < graph->nodes.n; i++) {
        const Node *node = graph_node(graph, i);

        if (node->child)
            TRY(collect_work(works, node->child));
        if (!node->work)
            continue;

        /* The capacity is the next power of two. */
        if ((works->n & (works->n - 1)) == 0) {
            Work **items = reallocarray(works->items, works->n ? 2 * works->n : 1, sizeof(Work *));

            REQUIRE(items, OUT_OF_MEMORY);
            works->items = items;
        }
        works->items[works->n++] = work_ref(node->work);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph_handle,
                                     unsigned long long flags)
{
    Context *context;
    Graph *graph;

    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    TRY(context_current(&context));
    TRY(graph_find(graph_handle, &graph));

    GraphExec *exec = calloc(1, sizeof *exec);

    REQUIRE(exec, OUT_OF_MEMORY);
    exec->context = context;
    exec->auto_free = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    if (collect_work(&exec->works, graph) != CUDA_SUCCESS) {
        exec_free(exec);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = handle_new(KIND_GRAPH_EXEC, exec, context, exec_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *handle, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    REQUIRE(params, INVALID_VALUE);
    params->hErrNode_out = NULL;
    params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    TRY(cuGraphInstantiateWithFlags(handle, graph, params->flags));
    if (params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) {
        CUresult result = cuGraphUpload(*handle, params->hUploadStream);

        if (result != CUDA_SUCCESS) {
            cuGraphExecDestroy(*handle);
            return result;
        }
    }
    params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle)
{
    ENTER();
    REQUIRE(handle_close(handle, KIND_GRAPH_EXEC) == CUDA_SUCCESS, INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* Finds both, and takes the memory that the graph needs. May block. */
static CUresult upload(CUgraphExec handle, CUstream stream_handle, bool launching, GraphExec **exec,
                       Stream **stream)
{
    TRY(stream_for_work(stream_handle, stream));
    TRY(capture_refuse(*stream));
    *exec = handle_get(handle, KIND_GRAPH_EXEC);
    REQUIRE(*exec && (*exec)->context == (*stream)->context, INVALID_VALUE);
    return graph_memory_reserve(&(*exec)->works, (*exec)->auto_free || !launching);
}

CUresult cuGraphUpload(CUgraphExec handle, CUstream stream_handle)
{
    GraphExec *exec;
    Stream *stream;

    ENTER();
    return upload(handle, stream_handle, false, &exec, &stream);
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle)
{
    GraphExec *exec;
    Stream *stream;

    ENTER();
    TRY(upload(handle, stream_handle, true, &exec, &stream));
    TRY(stream_join_implicitly(stream));
    for (size_t i = 0; i < exec->works.n; i++)
        TRY(engine_append(exec->context, stream->queue, exec->works.items[i], NULL));
    graph_memory_commit(&exec->works, stream->queue->tail);
    engine_progress();
    return CUDA_SUCCESS;
}
