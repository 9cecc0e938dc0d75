/* Building graphs and looking into them. */
#include "cuda/graph.h"

#include <stdlib.h>

CUresult node_list_merge(NodeList *list, const NodeList *more)
{
    if (more->n == 0)
        return CUDA_SUCCESS;

    CUgraphNode *items = reallocarray(list->items, list->n + more->n, sizeof(CUgraphNode));

    REQUIRE(items, OUT_OF_MEMORY);
    list->items = items;
    for (size_t i = 0; i < more->n; i++) {
        size_t known = 0;

        while (known < list->n && items[known] != more->items[i])
            known++;
        if (known == list->n)
            items[list->n++] = more->items[i];
    }
    return CUDA_SUCCESS;
}

void node_list_clear(NodeList *list)
{
    free(list->items);
    *list = (NodeList){0};
}

static Node *node_of(CUgraphNode handle)
{
    return handle_get(handle, KIND_GRAPH_NODE);
}

Node *graph_node(const Graph *graph, size_t index)
{
    return node_of(graph->nodes.items[index]);
}

static void node_free(void *object)
{
    Node *node = object;

    if (node->child)
        handle_close(node->child->handle, KIND_GRAPH);
    node_list_clear(&node->after);
    work_unref(node->work);
    free(node);
}

static void graph_free(void *object)
{
    Graph *graph = object;

    for (size_t i = 0; i < graph->nodes.n; i++)
        handle_close(graph->nodes.items[i], KIND_GRAPH_NODE);
    node_list_clear(&graph->nodes);
    free(graph);
}

CUresult graph_new(Graph **out)
{
    Graph *graph = calloc(1, sizeof *graph);
    CUgraph handle = graph ? handle_new(KIND_GRAPH, graph, NULL, graph_free) : NULL;

    REQUIRE(handle, OUT_OF_MEMORY);
    graph->handle = handle;
    *out = graph;
    return CUDA_SUCCESS;
}

CUresult graph_find(CUgraph handle, Graph **graph)
{
    *graph = handle_get(handle, KIND_GRAPH);
    REQUIRE(*graph, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult graph_check_nodes(const Graph *graph, const NodeList *nodes)
{
    REQUIRE(nodes->items || nodes->n == 0, INVALID_VALUE);
    for (size_t i = 0; i < nodes->n; i++) {
        const Node *node = node_of(nodes->items[i]);

        REQUIRE(node && node->graph == graph, INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}

CUresult graph_add(Graph *graph, const NodeList *after, CUgraphNodeType type, Work *work,
                   CUgraphNode *handle)
{
    if (graph->nodes.n == graph->capacity) {
        size_t larger = 2 * graph->capacity + 8;
        CUgraphNode *items = reallocarray(graph->nodes.items, larger, sizeof(CUgraphNode));

        REQUIRE(items, OUT_OF_MEMORY);
        graph->nodes.items = items;
        graph->capacity = larger;
    }

    Node *node = calloc(1, sizeof *node);

    if (!node || node_list_merge(&node->after, after) != CUDA_SUCCESS) {
        free(node);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    node->graph = graph;
    node->type = type;
    node->work = work_ref(work);
    *handle = handle_new(KIND_GRAPH_NODE, node, NULL, node_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    graph->nodes.items[graph->nodes.n++] = *handle;
    return CUDA_SUCCESS;
}

CUresult graph_add_for_caller(CUgraphNode *handle, CUgraph graph_handle, const CUgraphNode *after,
                              size_t n_after, CUgraphNodeType type, Work *work)
{
    const NodeList list = {(CUgraphNode *)after, n_after};
    Graph *graph = handle_get(graph_handle, KIND_GRAPH);
    CUresult result = handle && graph ? graph_check_nodes(graph, &list) : CUDA_ERROR_INVALID_VALUE;

    if (result == CUDA_SUCCESS)
        result = graph_add(graph, &list, type, work, handle);
    work_unref(work);
    return result;
}

static void mark_reached(const NodeList *nodes, bool reached)
{
    for (size_t i = 0; i < nodes->n; i++)
        node_of(nodes->items[i])->reached = reached;
}

bool graph_all_lead_to(const Graph *graph, size_t first, const NodeList *ends)
{
    mark_reached(&graph->nodes, false);
    mark_reached(ends, true);
    for (size_t i = graph->nodes.n; i-- > first;) {
        const Node *node = graph_node(graph, i);

        if (!node->reached)
            return false;
        mark_reached(&node->after, true);
    }
    return true;
}

/* Copies nodes without their edges, which matter only while capturing. */
static CUresult copy_nodes(Graph *to, const Graph *from)
{
    to->in_use = true;
    for (size_t i = 0; i < from->nodes.n; i++) {
        const Node *node = graph_node(from, i);
        CUgraphNode copy;

        /* Memory nodes belong to one graph alone. */
        REQUIRE(!node->work || node->work->kind != WORK_GRAPH_MEM, NOT_SUPPORTED);
        TRY(graph_add(to, &(NodeList){0}, node->type, node->work, &copy));
        if (node->child) {
            TRY(graph_new(&node_of(copy)->child));
            TRY(copy_nodes(node_of(copy)->child, node->child));
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *handle, unsigned flags)
{
    Graph *graph;

    ENTER();
    REQUIRE(handle && flags == 0, INVALID_VALUE);
    TRY(graph_new(&graph));
    *handle = graph->handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle)
{
    Graph *graph;

    ENTER();
    TRY(graph_find(handle, &graph));
    REQUIRE(!graph->in_use, ILLEGAL_STATE);
    return handle_close(handle, KIND_GRAPH);
}

CUresult cuGraphAddEmptyNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after,
                             size_t n_after)
{
    ENTER();
    return graph_add_for_caller(handle, graph, after, n_after, CU_GRAPH_NODE_TYPE_EMPTY, NULL);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after,
                                  size_t n_after, CUgraph child_handle)
{
    Graph *child, *copy;

    ENTER();
    TRY(graph_find(child_handle, &child));
    TRY(graph_new(&copy));

    CUresult result = copy_nodes(copy, child);

    if (result == CUDA_SUCCESS)
        result =
            graph_add_for_caller(handle, graph, after, n_after, CU_GRAPH_NODE_TYPE_GRAPH, NULL);
    if (result == CUDA_SUCCESS)
        node_of(*handle)->child = copy;
    else
        handle_close(copy->handle, KIND_GRAPH);
    return result;
}

CUresult cuGraphAddNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after,
                        size_t n_after, CUgraphNodeParams *params)
{
    REQUIRE(params, INVALID_VALUE);
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return cuGraphAddEmptyNode(handle, graph, after, n_after);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return cuGraphAddMemAllocNode(handle, graph, after, n_after, &params->alloc);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    Graph *graph;

    ENTER();
    REQUIRE(count, INVALID_VALUE);
    TRY(graph_find(handle, &graph));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.n ? graph->nodes.items[i] : NULL;
    if (!nodes || *count > graph->nodes.n)
        *count = graph->nodes.n;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    ENTER();

    const Node *node = node_of(handle);

    REQUIRE(node && type, INVALID_VALUE);
    *type = node->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode handle, CUgraph *graph)
{
    ENTER();

    const Node *node = node_of(handle);

    REQUIRE(node && node->child && graph, INVALID_VALUE);
    *graph = node->child->handle;
    return CUDA_SUCCESS;
}
